"""A file that is overwritten stays until the new one is whole, and for good if the run went wrong."""

import errno
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from twscrape.base.protocols import Crawler
from twscrape.feeds.uris import marked_name

CHANGED = "it has been changed since this job wrote it"
WAITING = "The buffered items wait in the job, and are delivered when the same command finishes it"

_FAILED_REASONS = ("feed_error", "job_error", "database_error", "memusage_exceeded")
# As for a file that is mounted alone in a container, or is in a folder that only lets it be written.
_CANNOT_RENAME = (errno.EBUSY, errno.EXDEV, errno.EACCES, errno.EPERM)


class Guard:
    """Says for all of a crawl's feeds whether old files may be replaced."""

    def __init__(self, crawler: Crawler) -> None:
        self._run = crawler.this_run
        self.has_failed = False
        #: The finish reason, once the crawl is closing.
        self.reason: str | None = None
        #: Whether a later run can go on with the feeds.
        self.is_resumable = False

    @property
    def is_undecided(self) -> bool:
        return self._run.has_expectations and self.reason is None

    @property
    def has_missed(self) -> bool:
        return self._run.verdict is not None and self._run.verdict.has_missed

    @property
    def can_wait(self) -> bool:
        """Whether what may not replace an old file now is better left to the job's next run than put beside it."""
        return self.is_resumable and not self.has_missed

    def objection(self) -> str | None:
        """Why old files stay, if they do."""
        if self.has_missed:
            return "the run missed its expectations"
        if self.has_failed or self.reason in _FAILED_REASONS:
            return "the run failed"
        verdict = self._run.verdict
        if self._run.has_expectations and (verdict is None or (self.is_resumable and not verdict.is_complete)):
            return "the crawl has not been judged yet"
        if verdict is not None and verdict.falls_short:
            return "the run stopped early, with fewer items than expected"
        return None


def both_named(old: object, new: object, objection: str) -> str:
    return f"{old} is left as it was, because {objection}. The new items are in {new}"


def changed_file(path: Path) -> str:
    return f"This job can write {shown(path)} again only once the changed file is moved away"


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def shown(path: Path) -> Path:
    """As short as the user would write it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def new_file_beside(path: Path, mark: str = "new") -> Path:
    """Makes an empty file under a name that was free, with the other's permissions."""
    target = path.resolve()
    try:
        new = _first_free(target, mark)
    except PermissionError:
        new = Path(tempfile.mkdtemp(prefix="feed-"), target.name)
        new.touch()
    _copy_permissions(target, new)
    return new


def newer_beside(path: Path) -> Path | None:
    """The latest file that ``new_file_beside`` made, unless the old one has been written since."""
    target = path.resolve()
    name = re.escape(marked_name(target.name, "\0")).replace("\0", r"new(-\d+)?")
    found = [each for each in target.parent.iterdir() if re.fullmatch(name, each.name)] if target.exists() else []
    latest = max([target, *found], key=lambda each: each.stat().st_mtime_ns) if found else target
    return None if latest == target else latest


def _first_free(target: Path, mark: str) -> Path:
    for number in count(1):
        new = target.with_name(marked_name(target.name, mark if number == 1 else f"{mark}-{number}"))
        with suppress(FileExistsError):
            new.touch(exist_ok=False)
            break
    return new


def _copy_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):
        shutil.copymode(old, new)
        if sys.platform != "win32":
            os.chown(new, old.stat().st_uid, old.stat().st_gid)


def move_over(new: Path, old: Path) -> None:
    """In one step wherever the system can, so that a crash leaves one or the other."""
    with new.open("r+b") as file:
        os.fsync(file.fileno())
    try:
        new.replace(old.resolve())
    except OSError as error:
        if error.errno not in _CANNOT_RENAME:
            raise
        shutil.copyfile(new, old)
        new.unlink()


def write_anew(path: Path, fill: Callable[[Path], object], goes_beside: bool = False) -> Path:
    """Has ``fill`` write a draft, which then replaces the file, or goes beside it. Returns where it is."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.draft")
    try:
        draft.write_bytes(b"")
    except PermissionError:
        draft = new_file_beside(target)
    try:
        _copy_permissions(target, draft)
        fill(draft)
        place = new_file_beside(target) if goes_beside else path
        move_over(draft, place)
    finally:
        draft.unlink(missing_ok=True)
    return place


class Rewritten:
    """A file that a job writes anew after each run: what it first held, if the feed adds to it, and then every item.

    The job keeps a copy of the first, and the digests of what it wrote, to tell whether anyone has changed the file.
    """

    def __init__(self, path: Path, copy: Path, adds: bool) -> None:
        self._path = path
        self._digests = copy.with_name(f"{copy.name}.digests")
        self.first_found = [copy] if adds else []
        if adds and not copy.exists():
            self.expect(path)
            draft = copy.with_name(f"{copy.name}.new")
            shutil.copyfile(path, draft) if path.exists() else draft.write_bytes(b"")
            move_over(draft, copy)

    @property
    def has_digests(self) -> bool:
        return self._digests.exists()

    def is_changed(self) -> bool:
        is_known = self.has_digests and self._path.exists()
        return is_known and _digest(self._path) not in self._digests.read_text("ascii").split()

    def write(self, fill: Callable[[Path, list[Path]], object], objection: str | None) -> Path:
        """``fill`` gets a draft and what is to come first in it. Returns where the file went: beside, if it had to."""
        goes_beside = bool(objection) and has_content(self._path)

        def fill_and_expect(draft: Path) -> None:
            fill(draft, [] if goes_beside else self.first_found)
            if not goes_beside:
                self.expect(draft)

        return write_anew(self._path, fill_and_expect, goes_beside)

    def expect(self, draft: Path) -> None:
        """Call it just before the draft replaces the file. After a crash either may be there."""
        listed = self._digests.with_name(f"{self._digests.name}.new")
        listed.write_text(f"{_digest(self._path)} {_digest(draft)}", "ascii")
        move_over(listed, self._digests)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with suppress(FileNotFoundError), path.open("rb") as file:
        while data := file.read(1 << 20):
            digest.update(data)
    return digest.hexdigest()
