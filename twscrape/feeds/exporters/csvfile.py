"""Reads a CSV file that is already there, which a person or a spreadsheet may have saved."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from twscrape.feeds.exporters.records import State

Record = tuple[list[str], str]

_DELIMITERS = ",;\t|"
_DELIMITER_LINE = re.compile(r"\ufeff?sep=(.)[\r\n]")
_MAX_CELL_SIZE = 2**31 - 1


class CsvFile:
    """Reads one file's rows, and owns the choice of its delimiter."""

    def __init__(self, content: IO[bytes], encoding: str, dialect: Any, delimiter: str | None) -> None:
        self._content = content
        self._encoding = encoding
        self._dialect = dialect
        self._delimiter: str = delimiter or dialect.delimiter

    def records(self, *, strict: bool = True) -> Iterator[Record]:
        """Each row's cells, with its text exactly as it stands in the file."""
        taken: list[str] = []
        with self._text() as text:
            options: dict[str, Any] = {"delimiter": self._delimiter, "strict": strict}
            if self._dialect.quoting == csv.QUOTE_NONNUMERIC:
                options["quoting"] = csv.QUOTE_MINIMAL
            reader = csv.reader(_noting_lines(text, taken), self._dialect, **options)
            try:
                for cells in reader:
                    yield cells, "".join(taken)
                    taken.clear()
            except csv.Error as error:
                raise ValueError(f"line {reader.line_num} is not CSV ({error})") from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        self._content.seek(0)
        text = io.TextIOWrapper(self._content, self._encoding, newline="")
        limit = csv.field_size_limit(_MAX_CELL_SIZE)
        try:
            yield text
        finally:
            csv.field_size_limit(limit)
            if not self._content.closed:
                text.detach()

    def survey(self, default_line_end: str) -> State | None:
        """The exporter's state after this file's last row, or None if the file is blank."""
        self._choose_delimiter()
        records = self.records()
        header, text = _first_filled(records)
        if not header:
            return None
        rows = _count_rows(records, header)
        line_end = text[len(text.rstrip("\r\n")) :] or default_line_end
        return State(
            header=header, columns=header, adopted=len(header), rows=rows, delimiter=self._delimiter, line_end=line_end
        )

    def _choose_delimiter(self) -> None:
        """The feed's own, unless the file names another or its header is divided only by another."""
        first_text = next(self.records(strict=False), ([], ""))[1]
        if named := _DELIMITER_LINE.match(first_text):
            self._delimiter = named[1]
            return
        widths = {}
        for delimiter in (self._dialect.delimiter, *_DELIMITERS):
            self._delimiter = delimiter
            widths[delimiter] = len(_first_filled(self.records(strict=False))[0])
        own = self._dialect.delimiter
        self._delimiter = own if widths[own] > 1 else max(widths, key=widths.__getitem__)

    def header_starting_with(self, names: list[str]) -> list[str] | None:
        return next((cells for cells, _ in self.records(strict=False) if cells[: len(names)] == names), None)

    def rows_under(self, header: list[str]) -> Iterator[list[str]]:
        records = self.records()
        for cells, _ in records:
            if cells == header:
                break
        return (cells for cells, _ in records if cells)

    def widened(self, header: list[str], columns: list[str], rows: int | None) -> Iterator[str]:
        records = self.records(strict=False)
        for cells, text in records:
            if cells[: len(header)] == header:
                yield _extended(text, self._formatted(columns[len(cells) :], after=cells))
                break
            yield text
        found = 0
        for cells, text in islice(records, rows):
            found += 1
            yield _extended(text, self._delimiter * (len(columns) - len(cells))) if cells else text
        if found < (rows or 0):
            raise ValueError(f"it has {found} rows, not {rows}")

    def _formatted(self, names: list[str], after: list[str]) -> str:
        line = io.StringIO()
        csv.writer(line, self._dialect, delimiter=self._delimiter, lineterminator="\r\n").writerow(names)
        return (self._delimiter if after and names else "") + line.getvalue()[:-2]


def match_columns(columns: list[str], names: list[str], adopted: int) -> list[int | None]:
    """For each column, the index of the name that belongs under it.

    A person may have typed the first ``adopted`` columns, so there case and surrounding spaces do not count.
    """
    layout: list[int | None] = [None] * len(columns)
    unplaced = dict(enumerate(names))
    for spelling, candidates in ((str, columns), (_plainly, columns[:adopted])):
        waiting: dict[str, list[int]] = {}
        for index, name in unplaced.items():
            waiting.setdefault(spelling(name), []).append(index)
        for place, column in enumerate(candidates):
            if layout[place] is None and (indexes := waiting.get(spelling(column))):
                layout[place] = index = indexes.pop(0)
                del unplaced[index]
    return layout


def _plainly(name: str) -> str:
    return name.strip().casefold()


def _noting_lines(text: IO[str], taken: list[str]) -> Iterator[str]:
    for number, line in enumerate(text):
        taken.append(line)
        yield line if number else line.removeprefix("\ufeff")


def _first_filled(records: Iterator[Record]) -> Record:
    filled = (record for record in records if "".join(record[0]).strip() and not _DELIMITER_LINE.match(record[1]))
    return next(filled, ([], ""))


def _count_rows(records: Iterator[Record], header: list[str]) -> int:
    named = max(place for place, name in enumerate(header, 1) if name.strip())
    rows = 0
    for rows, (cells, _) in enumerate(records, 1):
        if len(cells) > named and "".join(cells[named:]).strip():
            raise ValueError(
                f"row {rows + 1} has more cells than the first row, {header!r:.80}, which must be the header"
            )
    return rows


def _extended(row: str, extra: str) -> str:
    cells = row.rstrip("\r\n")
    return cells + extra + row[len(cells) :]
