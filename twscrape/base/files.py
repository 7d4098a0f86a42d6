"""Locking a file against other processes, and replacing one in a single step."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl


def lock(file: IO[bytes] | int, *, wait: bool, is_shared: bool = False) -> None:
    """Holds until the file is closed. Without ``wait``, a lock in the way raises BlockingIOError. Windows has none."""
    if sys.platform != "win32":
        fcntl.flock(file, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))


def unlock(file: IO[bytes]) -> None:
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def replacing(target: Path, draft: Path) -> Iterator[None]:
    """The block writes the draft, which then takes the target's place. So a crash leaves the old file or the new."""
    try:
        yield
        draft.replace(target)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
