"""Holds the records of a unit of work until it is acknowledged, on disk once they are many."""

import io
import pickle
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryFile
from types import FunctionType
from typing import IO

_MAX_BYTES_IN_MEMORY = 2 << 20
_OVERHEAD = 100


class HeldRecords:
    """Owns copies of one work's records, and the temporary file that takes their overflow."""

    def __init__(self, folder: str | None) -> None:
        self.count = 0
        self._folder = folder
        self._entries: list[bytes | tuple[bytes]] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._spills = 0
        self._definitions: dict[int, object] = {}

    def add(self, record: object) -> None:
        """Copies a record. Raises if it cannot be copied, or OSError if the disk fails, and then holds no more."""
        if self._size > _MAX_BYTES_IN_MEMORY:
            self._spill()
        if type(record) is bytes:
            self._size += len(record) + _OVERHEAD
            self._entries.append(record)
        else:
            frozen = freeze(record, self._definitions)
            self._size += len(frozen) + _OVERHEAD
            self._entries.append((frozen,))
        self.count += 1

    def _spill(self) -> None:
        self._file = self._file or TemporaryFile(dir=self._folder)  # noqa: SIM115
        pickle.dump(self._entries, self._file)
        self._file.flush()
        self._entries, self._size = [], 0
        self._spills += 1

    def __iter__(self) -> Iterator[object]:
        for entries in self._batches():
            for entry in entries:
                yield entry if isinstance(entry, bytes) else thaw(entry[0], self._definitions)

    def _batches(self) -> Iterator[list[bytes | tuple[bytes]]]:
        if self._file is not None:
            self._file.seek(0)
            for _ in range(self._spills):
                yield pickle.load(self._file)
        yield self._entries

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # What a full disk left in its buffer is no longer wanted.
                self._file.close()


def freeze(record: object, definitions: dict[int, object]) -> bytes:
    frozen = io.BytesIO()
    _Freezer(frozen, definitions).dump(record)
    return frozen.getvalue()


def thaw(frozen: bytes, definitions: dict[int, object]) -> object:
    return _Thawer(io.BytesIO(frozen), definitions).load()


class _Freezer(pickle.Pickler):
    """Keeps classes and functions in memory, since those made at run time cannot be pickled by name."""

    def __init__(self, file: IO[bytes], definitions: dict[int, object]) -> None:
        super().__init__(file)
        self._definitions = definitions

    def persistent_id(self, obj: object) -> int | None:
        if not isinstance(obj, (type, FunctionType)):
            return None
        self._definitions[id(obj)] = obj
        return id(obj)


class _Thawer(pickle.Unpickler):
    def __init__(self, file: IO[bytes], definitions: dict[int, object]) -> None:
        super().__init__(file)
        self._definitions = definitions

    def persistent_load(self, pid: int) -> object:
        return self._definitions[pid]
