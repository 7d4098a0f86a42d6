"""The file in which a run notes the requests that it has in hand. It is mapped, so it outlasts a kill."""

import mmap
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from twscrape.base.files import lock
from twscrape.job.work import KEY_SIZE, make_key

SUSPECT, GUILTY = 1, 2

_NAME = "in-hand"
# Each place holds a lineage, and then 0 if it is free, or else one more than the work's strikes.
_PLACE_SIZE = KEY_SIZE + 1
_PLACES = 960
_MAX_WORKERS = 256


class InHandFile:
    """Owns the file and its free places."""

    def __init__(self, path: Path, held: int | None = None) -> None:
        self._path, self._lock = path, held
        self._map: mmap.mmap | None = None
        self._free: list[int] = []

    @classmethod
    def in_folder(cls, folder: str | Path) -> "InHandFile":
        return cls(Path(folder, _NAME))

    @classmethod
    def borrowed(cls, crawl: str) -> "InHandFile | None":
        """For a worker without a folder: the first temporary file of its crawl that no living worker has locked."""
        if sys.platform == "win32":
            return None
        for number in range(_MAX_WORKERS):
            name = f"twscrape-{_NAME}-{make_key(f'{os.getuid()} {crawl}').hex()}-{number}"
            try:
                held = os.open(path := Path(tempfile.gettempdir(), name), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            except OSError:
                return None
            with suppress(OSError):
                lock(held, wait=False)
                if os.fstat(held).st_uid == os.getuid():
                    return cls(path, held)
            os.close(held)
        return None

    def strikes(self) -> dict[bytes, int]:
        """Against each lineage that the last run had in hand when it died."""
        data = self._path.read_bytes() if self._path.is_file() else b""
        places = [data[at : at + _PLACE_SIZE] for at in range(0, len(data) - KEY_SIZE, _PLACE_SIZE)]
        in_hand = [place for place in places if place[-1]]
        return {place[:-1]: min(place[-1], GUILTY) if len(in_hand) == 1 else SUSPECT for place in in_hand}

    def begin(self) -> None:
        """Empties it. A worker that cannot write a borrowed one does without."""
        with suppress(*() if self._lock is None else (OSError,)):
            # Written in full, since a mapped page that the disk has no room for would kill the process.
            with self._path.open("w+b") if self._lock is None else open(self._lock, "r+b", closefd=False) as file:
                file.write(bytes(_PLACES * _PLACE_SIZE))
                file.flush()
                self._map = mmap.mmap(file.fileno(), 0)
            self._free = list(range(0, _PLACES * _PLACE_SIZE, _PLACE_SIZE))

    def note(self, lineage: bytes, strikes: int) -> int | None:
        """Gives the place, if one was free."""
        if self._map is None or not self._free:
            return None
        at = self._free.pop()
        self._map[at : at + _PLACE_SIZE] = b"%b%c" % (lineage, strikes + 1)
        return at

    def clear(self, place: int) -> None:
        if self._map is not None:
            self._map[place + KEY_SIZE] = 0
            self._free.append(place)

    def close(self) -> None:
        """What an earlier run left stays, unless this one has begun."""
        if self._map is not None:
            self._map[:] = bytes(len(self._map))
            self._map.close()
            self._map = None
        if self._lock is not None:
            if not self.strikes():
                self._path.unlink(missing_ok=True)
            os.close(self._lock)
            self._lock = None
