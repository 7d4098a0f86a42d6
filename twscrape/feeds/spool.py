"""A spool is a file of our own, in which a feed waits until it is delivered.

In a built-in format it holds the feed's bytes before postprocessing. In a job it holds the items of any other format,
because what that exporter writes could not be cut back.
"""

import logging
import pickle
import secrets
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from twscrape.base.values import plain
from twscrape.feeds.exporters.records import RecordExporter
from twscrape.feeds.staging import freeze, thaw

logger = logging.getLogger("twscrape.extensions.feedexport")

_SIZE = struct.Struct("<Q")
_THIS_PROCESS = secrets.token_hex(8)
_definitions: dict[int, object] = {}


class ItemSpoolExporter(RecordExporter):
    """Writes each item as its size and its pickle."""

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(dont_fail=True)
        self.file = file

    def _capture(self, item: object) -> bytes:
        try:
            data = pickle.dumps((item,))
        except (pickle.PicklingError, AttributeError):
            # A class or function made at run time, which only this process can find again.
            data = pickle.dumps((_THIS_PROCESS, freeze(item, _definitions), plain(item)))
        return _SIZE.pack(len(data)) + data

    def _recall(self, record: bytes) -> object:
        return SpoolReader.load(record[_SIZE.size :])[0]


class SpoolReader:
    """Gives the items of a spool from ``offset`` on, which it keeps at the end of the last one given."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path = path
        self.offset = offset

    def __iter__(self) -> Iterator[object]:
        has_warned = False
        with self._path.open("rb") as file:
            file.seek(self.offset)
            while header := file.read(_SIZE.size):
                (size,) = _SIZE.unpack(header)
                item, is_exact = self.load(file.read(size))
                if not (is_exact or has_warned):
                    has_warned = True
                    logger.warning(
                        "Some items in %s hold a class or function that is not defined at module level. "
                        "They are exported as plain dicts, without their serializers",
                        self._path,
                    )
                self.offset += _SIZE.size + size
                yield item

    @staticmethod
    def load(data: bytes) -> tuple[object, bool]:
        loaded = pickle.loads(data)
        if len(loaded) == 1:
            return loaded[0], True
        process, frozen, stand_in = loaded
        return (thaw(frozen, _definitions), True) if process == _THIS_PROCESS else (stand_in, False)
