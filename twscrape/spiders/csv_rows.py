"""Splits CSV text into rows, and finds its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from io import StringIO
from typing import NamedTuple

from twscrape.spiders.source import Source

#: The header is looked for among this many rows.
SAMPLE_SIZE = 20

_MAX_CELL_SIZE = 2**31 - 1
# Each unclosed quote has the text after it read again.
_MAX_READINGS = 20
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\r|\n)', re.I)
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum):?\s*", re.I)
_JSON = re.compile(r'\s*\[?\s*\{\s*"')
_HTML = re.compile(r"\s*<(?:!doctype|html|\?xml)", re.I)


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


class RowReader:
    """Gives the rows that are not blank. A row with an unclosed quote is skipped, and costs no other."""

    def __init__(self, source: Source, delimiter: str | None, quotechar: str | None) -> None:
        self._source = source
        text = source.text().removesuffix("\x1a")  # DOS's mark for the end of a file.
        self._file = StringIO(text, newline="")
        self._line = 0
        self._may_read_again = _MAX_READINGS * len(text)
        self._has_stray_quote = False
        if sep_line := _SEP_LINE.match(text):
            delimiter, self._line = sep_line[1], 1
            self._file.seek(sep_line.end())
        self._delimiter, self._quotechar = delimiter or ",", quotechar or '"'
        self._may_pad_quotes = f"{self._delimiter} {self._quotechar}" in text

    def __iter__(self) -> Iterator[Row]:
        reader = csv.reader(self._file, delimiter=self._delimiter, quotechar=self._quotechar, strict=True)
        while True:
            start, line, lines_read = self._file.tell(), self._line + 1, reader.line_num
            try:
                cells = _next_cells(reader)
                self._line += reader.line_num - lines_read
            except csv.Error:
                self._line = line
                cells = self._one_line_from(start)
            if cells is None:
                return
            if "".join(cells).strip():
                if self._may_pad_quotes:
                    self._look_for_padded_quote(line, cells)
                yield Row(line, self._line, cells)

    def _look_for_padded_quote(self, line: int, cells: list[str]) -> None:
        if any(cell.startswith(f" {self._quotechar}") for cell in cells):
            self._may_pad_quotes = False
            message = "a space comes before a quote. Each such quote is read as text, and protects no delimiter"
            self._source.doubt("a space before a quote", line, message)

    def _one_line_from(self, start: int) -> list[str]:
        self._may_read_again -= self._file.tell() - start
        if self._may_read_again < 0:
            raise ValueError(f"{self._source.place(self._line)}: too many quotes are not closed. Set the quotechar")
        self._file.seek(start)
        # An open quote runs on into the second of these lines.
        reader = csv.reader([self._file.readline(), ""], delimiter=self._delimiter, quotechar=self._quotechar)
        try:
            cells = _next_cells(reader) or []
        except csv.Error as error:  # Python 3.10 refuses a NUL.
            self._source.skip("an unreadable row", self._line, f"ignoring the row: {error}")
            return []
        if reader.line_num > 1:
            message = "ignoring the row, because a quote opens there and is not closed at the end of a cell"
            self._source.skip("an unclosed quote", self._line, message)
            return []
        if not self._has_stray_quote:
            self._has_stray_quote = True
            message = "text follows a closing quote. Each such cell is read without its first pair of quotes"
            self._source.doubt("a stray quote", self._line, message)
        return cells


def _next_cells(reader: Iterator[list[str]]) -> list[str] | None:
    # The process-wide limit, 128 KB, is less than a description or an inline image can take.
    limit = csv.field_size_limit(_MAX_CELL_SIZE)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(limit)


def count_titles(sample: Sequence[Row]) -> int:
    """How many rows stand above the header. They are at most half as wide as it, and it is as wide as most below."""
    widths = [_width(row.cells) for row in sample]
    place = next((place for place, width in enumerate(widths) if width * 2 > max(widths)), 0)
    below = sample[place + 1 :]
    if not place or not below or not _are_names(sample[place].cells[: widths[place]]):
        return 0
    fitting = sum(len(row.cells) == len(sample[place].cells) and _width(row.cells) > 1 for row in below)
    return place if fitting * 2 > len(below) else 0


def _width(cells: list[str]) -> int:
    return max(place for place, cell in enumerate(cells, 1) if cell.strip())


def _are_names(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(any(map(str.isalpha, cell)) for cell in cells)


def doubt_about_header(sample: Sequence[Row]) -> str | None:
    """About the first of these rows."""
    names = sample[0].cells
    if _HTML.match(names[0]):
        return "this seems to be HTML or XML"
    if _JSON.match(names[0]):
        return "this seems to be JSON"
    if len(sample) == len(names) == 1:
        return "it is all that the file holds, as if it were the server's message"
    if mark := _other_delimiter(sample):
        return f"{mark!r} seems to separate its columns: set the delimiter"
    if "" in names[1:]:
        return "it leaves columns unnamed, as a title or a trailing delimiter does: set the headers"
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        return f"it repeats {repeated[0]!r}, and only the last such column is kept: set the headers"
    if any(name != name.strip() for name in names):
        return "the spaces around its names become part of the keys"
    return None


def seems_to_be_units(first: Row, rest: Sequence[Row]) -> bool:
    """It lacks the first cell, which all the rest have, and has no digit where they all start with one."""
    if not rest or first.cells[0] or not all(row.cells[0] and len(row.cells) == len(first.cells) for row in rest):
        return False
    filled = [(place, cell) for place, cell in enumerate(first.cells) if cell]
    return all(not cell[0].isdigit() and row.cells[place][:1].isdigit() for place, cell in filled for row in rest)


def seems_to_be_totals(last: Row) -> bool:
    return bool(_TOTAL.fullmatch(next(cell for cell in last.cells if cell.strip())))


def _other_delimiter(sample: Sequence[Row]) -> str | None:
    is_one_column = len(sample[0].cells) == 1
    for mark in ";\t|,":
        rows_with_it = sum(mark in row.cells[0] for row in sample)
        if is_one_column and mark in sample[0].cells[0]:
            return mark
        if mark != "," and rows_with_it * 2 > len(sample) and (is_one_column or mark in sample[0].cells[0]):
            return mark
    return None
