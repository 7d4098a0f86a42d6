"""Parquet. A file has one schema, so rows wait on disk until the last of them has had its say in it."""

import io
import logging
import pickle
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, Any

from twscrape.base.extras import require_extra
from twscrape.base.protocols import Crawler
from twscrape.feeds.exporters.base import BaseItemExporter
from twscrape.feeds.exporters.parquet_values import plain_row

# Here, and not in the constructor, so that the crawl is refused before it starts.
require_extra("parquet")

import pyarrow as pa  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402

from twscrape.feeds.exporters.parquet_columns import ColumnSummary, add_fields  # noqa: E402

logger = logging.getLogger("twscrape.extensions.feedexport")

MAX_COLUMNS = 4096
MAX_ROW_SIZE = 1 << 30

# A row group is built in memory.
_GROUP_BYTES = 8 << 20
_GROUP_CELLS = 1 << 20


class ParquetItemExporter(BaseItemExporter):
    """Owns the waiting rows. It writes to its file only in ``finish_exporting``."""

    can_append = False

    def __init__(self, file: IO[bytes], *, compression: str = "snappy", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.file, self.compression = file, compression
        self._temporary_folder: str | None = None
        self._waiting: IO[bytes] | None = None
        self._count = 0
        self._columns = {title: ColumnSummary() for _, title in self._titles(())}
        try:
            pq.write_table(pa.table({"trial": [0]}), io.BytesIO(), compression=compression)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"Parquet cannot be compressed with {compression!r}: {error}") from None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> "ParquetItemExporter":
        exporter = cls(*args, **kwargs)
        exporter._temporary_folder = crawler.settings["FEED_TEMPDIR"]
        return exporter

    def start_exporting(self) -> None:
        if self.file.seekable() and self.file.tell():
            raise ValueError("a Parquet file cannot be added to. Overwrite it (-O), or name a new one")

    def export_item(self, item: Any) -> None:
        row = plain_row(self._get_serialized_fields(item))
        if len(self._columns) + len(row) > MAX_COLUMNS and len(self._columns.keys() | row) > MAX_COLUMNS:
            raise ValueError(f"its fields would give the file more than {MAX_COLUMNS:,} columns")
        record = pickle.dumps(row)
        if len(record) > MAX_ROW_SIZE:
            raise ValueError(f"it is larger than {MAX_ROW_SIZE:,} bytes")
        self._waiting = self._waiting or TemporaryFile(dir=self._temporary_folder)  # noqa: SIM115
        self._waiting.write(record)
        self._count += 1
        add_fields(self._columns, row)

    def finish_exporting(self) -> None:
        # A file without columns holds no rows, and DuckDB refuses it.
        columns = self._columns or {"_empty": ColumnSummary()}
        for name, column in columns.items():
            for path, reason in column.widenings(name):
                logger.warning("The Parquet column %r is written as text: %s", path, reason)
        schema = pa.schema({name: column.arrow_type for name, column in columns.items()})
        most_rows = max(_GROUP_CELLS // sum(column.width() for column in columns.values()), 1)
        writer = pq.ParquetWriter(self.file, schema, compression=self.compression)
        for rows in self._groups(most_rows):
            arrays = [_array(name, column, rows) for name, column in columns.items()]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
        writer.close()

    def _groups(self, most_rows: int) -> Iterator[list[dict[str, object]]]:
        if self._waiting is None:
            return
        with self._waiting as waiting:
            start, rows = waiting.seek(0), []
            for left in reversed(range(self._count)):
                rows.append(pickle.load(waiting))
                if not left or len(rows) == most_rows or waiting.tell() - start >= _GROUP_BYTES:
                    yield rows
                    start = waiting.tell()
                    rows.clear()


def _array(name: str, column: ColumnSummary, rows: list[dict[str, object]]) -> pa.Array:
    return pa.array([column.fitted(row.get(name)) for row in rows], column.arrow_type)
