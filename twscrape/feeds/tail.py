"""A job's proof of where its own bytes end in a feed's file.

Before each write, the job notes in its folder where the bytes will go and what they are. Whatever is found beyond
them was written by someone else.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

CHECKED_BYTES = 256
# The offset, the checksum of what is before it, the sizes of the items and of the footer, and whether another follows.
_HEADER = struct.Struct("<QIQQ?")


class Write(NamedTuple):
    offset: int
    checksum: int
    items: bytes
    footer: bytes


class Extent(NamedTuple):
    """Where the job's last whole write of items ends, and whether nothing of anyone else's follows."""

    end: int
    is_all: bool


class Tail:
    def __init__(self, path: Path) -> None:
        self.path = path

    def note(self, *writes: Write) -> None:
        """More than one stands for as many files, of which a crash may leave any."""
        pieces: list[bytes] = []
        for left, (offset, checksum, items, footer) in zip(reversed(range(len(writes))), writes, strict=True):
            pieces += _HEADER.pack(offset, checksum, len(items), len(footer), bool(left)), items, footer
        # In place, because an emptied file would prove nothing if the process died now.
        with self.path.open("r+b" if self.path.exists() else "wb", buffering=0) as file:
            data = b"".join(pieces)
            while data:
                data = data[file.write(data) :]

    def extent_in(self, file: IO[bytes]) -> Extent | None:
        found = (extent for write in self._writes() if (extent := extent_of(write, file)))
        return max(found, key=lambda extent: extent.is_all, default=None)

    def _writes(self) -> Iterator[Write]:
        data, has_more = self.path.read_bytes() if self.path.exists() else b"", True
        while has_more and len(data) >= _HEADER.size:
            offset, checksum, items, footer, has_more = _HEADER.unpack_from(data)
            data = data[_HEADER.size :]
            yield Write(offset, checksum, data[:items], data[items : items + footer])
            data = data[items + footer :]


def extent_of(write: Write, file: IO[bytes]) -> Extent | None:
    """None if the file is not the one that was written to."""
    if file.seek(0, 2) < write.offset or checksum_before(write.offset, file) != write.checksum:
        return None
    meant = write.items + write.footer
    found = file.read(len(meant) + 1)
    end = write.offset + (len(write.items) if found.startswith(write.items) else 0)
    return Extent(end, is_all=meant.startswith(found))


def checksum_before(offset: int, file: IO[bytes]) -> int:
    """Tells the file that a position was taken in from another of the same name. It leaves the file at ``offset``."""
    file.seek(max(offset - CHECKED_BYTES, 0))
    return zlib.crc32(file.read(min(offset, CHECKED_BYTES)))


def last_bytes(file: IO[bytes], footer: bytes) -> Write:
    """Stands for a file that was written whole."""
    end = file.seek(0, 2) - len(footer)
    offset = max(end - CHECKED_BYTES, 0)
    return Write(offset, checksum_before(offset, file), file.read(end - offset), footer)
