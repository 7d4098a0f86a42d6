"""Keeps two crawls, of one process or of two, from spoiling one file."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import IO

from twscrape.base.files import lock, unlock

# A crawl that is leaving holds the lock alone for an instant.
_TRIES, _PAUSE = 5, 0.01


class Claim:
    """A lock on a file beside the feed's, since that one may be missing or be replaced. It ends with its process.

    Raises ValueError if another crawl is in the way. Where no lock can be had, as in a read-only folder, none is taken.
    """

    def __init__(self, path: Path, is_shared: bool = False) -> None:
        target = path.resolve()
        self._path = target.with_name(f".{target.name}.writing")
        self._file: IO[bytes] | None = None
        with suppress(OSError):
            if not any(self._take(is_shared) for _ in range(_TRIES)):
                raise ValueError(
                    "another crawl is writing to this file. Give each its own, as with %(name)s in the name. "
                    "Only JSON Lines that are appended to (-o), outside a job, can be shared"
                )

    def _take(self, is_shared: bool) -> bool:
        self._file = self._path.open("a+b")
        with suppress(BlockingIOError, FileNotFoundError):
            lock(self._file, wait=False, is_shared=is_shared)
            if os.path.samestat(os.fstat(self._file.fileno()), self._path.stat()):
                return True
        self._file.close()
        time.sleep(_PAUSE)
        return False

    def release(self) -> None:
        file, self._file = self._file, None
        if file is not None and not file.closed:
            with file, suppress(OSError):
                lock(file, wait=False)
                self._path.unlink()


def stand_in_for(uri: str) -> Path:
    """A path to claim for a remote file. It keeps apart the crawls that were started in one folder."""
    digest = hashlib.sha256(f"{Path.cwd()} {uri}".encode(errors="replace")).hexdigest()[:16]
    return Path(gettempdir(), f"feed-{digest}")


@contextmanager
def taking_turns(file: IO[bytes]) -> Iterator[None]:
    """For crawls that share a file, so that none sees or cuts half of another's write."""
    with suppress(OSError):
        lock(file, wait=True)
    try:
        yield
    finally:
        with suppress(OSError):
            unlock(file)
