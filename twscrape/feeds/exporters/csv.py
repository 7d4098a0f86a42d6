"""CSV, whose columns may be more than the first item shows."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from numbers import Number
from typing import IO, Any

from twscrape.base.items import ItemAdapter
from twscrape.base.legacy import overrides
from twscrape.feeds.exporters import csvfile
from twscrape.feeds.exporters.base import plain_class
from twscrape.feeds.exporters.records import Existing, RecordExporter, State, Steps, TextStream

logger = logging.getLogger("twscrape.exporters")

Titles = tuple[object, ...]
Row = tuple[Titles, list[object]]

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(r"\s*[+-](?:[\d.,]+(?:[eE][+-]?\d+)?%?|-*)\s*")
_MAX_LAYOUTS = 1024
MAX_COLUMNS = 16_384  # As many as a spreadsheet has.


class CsvItemExporter(RecordExporter):
    escape_formulas = True
    # Set by a feed that will put late columns into the header when it closes the file.
    _can_widen = False
    include_headers_line = _headers_not_written = True
    _join_multivalued, _line_end = ",", "\r\n"
    _header: list[str] | None = None
    _columns: list[str] | None = None
    _rows = _adopted = 0

    def __init__(
        self,
        file: IO[bytes],
        include_headers_line: bool = True,
        join_multivalued: str = ",",
        errors: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.escape_formulas = kwargs.pop("escape_formulas", self.escape_formulas)
        super().__init__(dont_fail=True, **kwargs)
        self.file = file
        self.encoding = self._codec
        self.include_headers_line = include_headers_line
        self._errors = errors or "strict"
        self._join_multivalued = join_multivalued
        self.stream = TextStream(self._write_text)
        dialect = csv.writer(self.stream, **self._kwargs).dialect
        self._use_dialect(dialect.delimiter, dialect.lineterminator)

    @cached_property
    def _layouts(self) -> dict[Titles, list[int | None] | None]:
        return {}

    @cached_property
    def _left_out(self) -> list[str]:
        return []

    def _use_dialect(self, delimiter: str, line_end: str) -> None:
        # The csv module quotes only the line breaks of its own terminator, so it always gets both.
        self._line_end = line_end
        rows = TextStream(lambda row: self._write_text(row[:-2] + line_end))
        options: dict[str, Any] = {**self._kwargs, "delimiter": delimiter, "lineterminator": "\r\n"}
        self.csv_writer = csv.writer(rows, **options)

    finish_exporting = RecordExporter.finish_exporting  # As in Scrapy, it hides a mixin's.

    def export_item(self, item: Any) -> None:
        if self._headers_not_written and self._columns is None and self._has_own_header():
            self._headers_not_written = False
            self._write_headers_and_set_fields_to_export(item)
        self._emit(self._capture(item))

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field.get("serializer", self._join_if_needed)(value)

    def _join_if_needed(self, value: object) -> object:
        if isinstance(value, (list, tuple)) and all(isinstance(member, str) for member in value):
            return self._join_multivalued.join(value)
        return value

    def _build_row(self, values: Iterable[object]) -> Iterator[object]:
        return map(self._cell, values)

    def _cell(self, value: object) -> object:
        if type(value) is not str:
            if value is None or isinstance(value, Number):
                return value
            value = value.decode(self._codec) if isinstance(value, bytes) else str(value)
        if self.escape_formulas and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
            return "'" + value
        return value

    def _write_headers_and_set_fields_to_export(self, item: object) -> None:
        """For subclasses that write their own rows."""
        if not self.fields_to_export:
            self.fields_to_export = self._columns or list(ItemAdapter(item).field_names())
        if self._columns is None:
            self._start_table([title for _, title in self._titles(())], with_header=self.include_headers_line)

    def _has_own_header(self) -> bool:
        return overrides(self, CsvItemExporter, "_write_headers_and_set_fields_to_export")

    def _steps(self) -> Steps | None:
        if overrides(self, CsvItemExporter, "export_item") or self._has_own_header():
            return None
        hooks = "serialize_field", "_get_serialized_fields", "_join_if_needed", "_build_row"
        is_plain = not self.fields_to_export and not overrides(self, CsvItemExporter, *hooks)
        return self._fast_capture if is_plain else self._capture, self._emit

    def _fast_capture(self, item: Any) -> Row:
        cls: type = type(item)
        if cls is dict:
            titles, values = tuple(item), item
        elif plain := plain_class(cls):
            titles, values = tuple(plain.names(item)), plain.read(item)
        else:
            return self._capture(item)
        cells: list[Any] = [values.get(title, "") for title in titles]
        for place, value in enumerate(cells):
            kind = type(value)
            if kind is not int and kind is not float and (kind is not str or not value[:1].isalnum()):
                cells[place] = self._cell(self._join_if_needed(value))
        return self._checked(titles, cells)

    def _capture(self, item: object) -> Row:
        self.fields_to_export = self.fields_to_export or None  # An empty list chooses nothing, so all.
        fields = list(self._get_serialized_fields(item, default_value="", include_empty=True))
        titles = tuple([title for title, _ in fields])
        return self._checked(titles, list(self._build_row([value for _, value in fields])))

    def _checked(self, titles: Titles, cells: list[object]) -> Row:
        "".join(map(str, (*titles, *cells))).encode(self._codec, self._errors)
        return titles, cells

    def _recall(self, record: Row) -> object:
        return dict(zip(*record, strict=False))

    def _emit(self, record: Row) -> None:
        titles, cells = record
        if titles not in self._layouts:
            self._lay_out(titles)
        layout = self._layouts[titles]
        if layout is not None:
            cells = ["" if index is None else cells[index] for index in layout]
        self.csv_writer.writerow(cells)
        self._rows += 1

    def _names(self, titles: Iterable[object]) -> list[str]:
        return [str(name) for name in self._build_row(titles)]

    def _start_table(self, titles: Iterable[object], with_header: bool) -> None:
        columns = self._names(titles)
        if with_header:
            self.csv_writer.writerow(columns)
            self._header = columns
        self._columns, self._layouts = columns, {}
        self._headers_not_written = False

    def _lay_out(self, titles: Titles) -> None:
        """Works out which cell of such a row goes under each column; None stands for their own order."""
        if self._columns is None:
            self._start_table(titles, with_header=self.include_headers_line and self._headers_not_written)
        assert self._columns is not None
        names = self._names(titles)
        layout = csvfile.match_columns(self._columns, names, self._adopted)
        late = sorted(set(range(len(names))).difference(layout))
        if self._adopted == len(self._columns) > 0 and late and len(late) == len(names):
            logger.warning("The CSV file's first row, %.200r, names none of the fields. Is it a header?", self._columns)
        if late and self._add_columns([names[index] for index in late]):
            layout += late
        if len(self._layouts) >= _MAX_LAYOUTS:
            self._layouts.clear()
        self._layouts[titles] = None if layout == list(range(len(names))) else layout

    def _add_columns(self, names: list[str]) -> bool:
        if self._header is None or (self._can_widen and self._line_end in ("\r\n", "\n", "\r")):
            assert self._columns is not None
            if len(self._columns) + len(names) > MAX_COLUMNS:
                raise ValueError(f"its fields would make more than {MAX_COLUMNS:,} columns")
            self._columns, self._layouts = self._columns + names, {}
            logger.info("Adding CSV columns: %.300r", names)
            return True
        if news := [name for name in names if name not in self._left_out]:
            self._left_out += news
            message = "The CSV columns are already fixed, so these fields are left out: %r. List them in 'fields'."
            logger.warning(message, news)
        return False

    def _state(self) -> State:
        return {
            "header": self._header,
            "columns": self._columns,
            "rows": self._rows,
            "adopted": self._adopted,
            "delimiter": self.csv_writer.dialect.delimiter,
            "line_end": self._line_end,
        }

    def _resume(self, state: State) -> None:
        super()._resume(state)
        self._header, self._columns = state["header"], state["columns"]
        self._rows, self._adopted = state["rows"], state["adopted"]
        if (state["delimiter"], state["line_end"]) != (self.csv_writer.dialect.delimiter, self._line_end):
            self._use_dialect(state["delimiter"], state["line_end"])

    def _table(self, content: IO[bytes], delimiter: str | None = None) -> csvfile.CsvFile:
        return csvfile.CsvFile(content, self._codec, self.csv_writer.dialect, delimiter)

    def _inspect(self, content: IO[bytes]) -> Existing | None:
        _, tail, size = self._ends(content)
        table = self._table(content)
        if self.include_headers_line:
            state = table.survey(self._line_end)
        else:
            state = self._state() if self._without_space(tail) else None
        if state is None:
            return None
        return Existing(0, size, state, self._encode(state["line_end"]) if self._missing_newline(tail) else b"")

    def _absorb(self, content: IO[bytes], found: Existing) -> Iterator[None]:
        header = found.state["header"]
        if header is None:
            yield from self._copy(content, found)
            return
        for cells in self._table(content, found.state["delimiter"]).rows_under(header):
            self._emit((tuple(header), [*cells, *[""] * (len(header) - len(cells))]))
            yield

    def _copy(self, content: IO[bytes], found: Existing) -> Iterator[None]:
        for _, text in self._table(content, found.state["delimiter"]).records():
            self._write_text(text)
            yield
        self._write(found.missing)

    def _widened(self, content: IO[bytes], state: State, rows: int | None) -> Iterator[bytes]:
        """The file's first ``rows`` rows, or all, with all ``columns`` in its header and in each of them."""
        yield self._mark
        table = self._table(content, state["delimiter"])
        yield from map(self._encode, table.widened(state["header"] or [], state["columns"] or [], rows))
