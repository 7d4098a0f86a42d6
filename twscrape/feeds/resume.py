"""A feed's part in a resumable job: its state at a checkpoint, and the way back to it.

A checkpoint cannot know of files begun after it, such as later batches, whose names may hold the time.
So each file is first noted in the job's folder, with how it was found, and restoring undoes those too.
"""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from twscrape.exceptions import ConfigurationError
from twscrape.feeds.feed import Feed
from twscrape.feeds.outputs import LocalFile
from twscrape.feeds.rewinding import Rewinder, remove_if_ours
from twscrape.feeds.slot import UNREADABLE, FeedSlot, Position
from twscrape.feeds.tail import Tail
from twscrape.feeds.uris import masked, unmasked

logger = logging.getLogger("twscrape.extensions.feedexport")

VERSION = 2

FeedState = dict[str, Any]


class Resumer:
    """Owns one feed's files in the job's folder, and the list of its files that are not yet synced.

    Those are the notes, and for each batch a tail or a spool, all named ``feed-DIGEST...``.
    """

    def __init__(self, feed: Feed, job_folder: str | Path | None) -> None:
        self._feed = feed
        digest = hashlib.sha256(feed.spec.name.encode(errors="replace")).hexdigest()[:16]
        self._stem = Path(job_folder, f"feed-{digest}").absolute() if job_folder else None
        self._notes = self._stem and self._stem.with_suffix(".jsonl")
        self._unsynced: set[Path] = set()
        self._has_warned = self._was_restored = self._lacks_proof = self._was_closed = False
        self._state: FeedState | None = None
        self._slot: FeedSlot | None = None

    def watch(self) -> None:
        """Starts to note the files that the feed begins."""
        self._feed.on_open, self._feed.job_stem = self._note, self._stem
        if self._feed.slot:
            self._feed.slot.on_open = self._note
        if self._stem and self._notes and not self._was_restored:
            self._stem.parent.mkdir(parents=True, exist_ok=True)
            for path in [self._notes, *self._batch_files()]:
                path.unlink(missing_ok=True)

    def _batch_files(self) -> dict[Path, int]:
        paths = self._stem.parent.glob(f"{self._stem.name}-*") if self._stem else ()
        return {path: int(path.name.partition(".")[0].rpartition("-")[2]) for path in paths}

    def _tail(self, slot: FeedSlot) -> Tail | None:
        return Tail(Path(f"{self._stem}-{slot.batch_id}.tail")) if self._stem and slot.spool is None else None

    def _note(self, slot: FeedSlot, position: Position | None) -> None:
        assert slot.path is not None and isinstance(slot.output, LocalFile)
        self._unsynced.add(slot.path)
        if self._notes and slot.spool is None:
            note = {"version": VERSION, "batch": slot.batch_id, "path": str(slot.path), "position": position}
            with self._notes.open("a", encoding="ascii") as file:
                file.write(json.dumps(note) + "\n")
            self._unsynced.add(self._notes)
            slot.output.tail = self._tail(slot)

    def checkpoint(self) -> tuple[FeedState, set[Path]]:
        """The feed's state, and the paths to sync before it holds."""
        feed = self._feed
        feed.flush()
        if feed.error is not None:
            raise OSError(f"{feed.name} has failed: {feed.error}")
        self._slot = slot = feed.slot
        position = slot and slot.position()
        if slot and (not slot.can_resume or (slot.spool and not slot.is_in_job)):
            self._warn_once()
        unsynced, self._unsynced = self._unsynced, set()
        self._state = {"form": self._form(), "boot": _boot(), "batch": feed.batch_id, "uri": None, "position": position}
        self._state |= {"finished": list(map(_described, feed.handover.list_undelivered())), "adds": feed.only_adds}
        if slot and position and isinstance(slot.output, LocalFile):
            self._unsynced.add(slot.output.path)
            self._state |= _described(slot)
            slot.output.tail = self._tail(slot)
        return self._state, unsynced | self._unsynced

    def ending(self) -> FeedState | None:
        """The last checkpoint's state, with what has become of its files as the feed closed."""
        if self._state is None:
            return None
        left = {slot.batch_id for slot in self._feed.handover.undelivered}
        finished = [each for each in self._state["finished"] if each["batch"] in left]
        state = self._state | {"finished": finished, "is_closed": self._feed.is_closed}
        if (slot := self._slot) and (position := state["position"]):
            delivered = min(slot.itemcount - slot.unconfirmed, position["items"])
            state |= {"position": position | {"path": str(slot.path)}, "path": str(slot.path)}
            state |= {"unconfirmed": position["items"] - delivered, "delivered_to": slot.delivered_to}
            if slot.delivered_to and slot.target is None and slot.replaces is False:
                state |= {"position": None, "batch": self._feed.batch_id}
        self._state = state
        return state

    def confirm(self) -> None:
        """The last state is committed, so finished files may go, and what it no longer needs is removed."""
        if self._state is not None:
            needed = {each["batch"] for each in self._state["finished"]}
            for path, batch in self._batch_files().items() if self._state["batch"] > 1 else ():
                if batch < self._state["batch"] and batch not in needed:
                    path.unlink(missing_ok=True)
            self._feed.handover.confirm()

    def _form(self) -> str:
        spec = self._feed.spec
        plugins = [plugin.__name__ for plugin in spec.packing.plugins]
        return ", ".join([spec.format, spec.options["encoding"] or "utf-8", *plugins])

    def _warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "The %s cannot be resumed, because it is a stream or the worker has no JOBDIR: "
                "after a crash it may lack items or repeat them",
                self._feed.name,
            )

    def restore(self, state: FeedState, was_closed: bool = False) -> None:
        feed = self._feed
        if state["form"] != self._form():
            raise ConfigurationError(f"Cannot resume the {feed.name} as {self._form()}: it is {state['form']}")
        self._was_restored, self._was_closed = True, was_closed or state.get("is_closed", False)
        self._lacks_proof = "boot" not in state or (state["boot"] != _boot() and not self._was_closed)
        feed.batch_id = state["batch"]
        # Version 1 had no spools: each run gave such a feed its own items, and what it wrote must stay.
        predates_spools = "finished" not in state and not feed.new_slot(feed.batch_id).can_resume
        feed.job_stem = self._stem
        if predates_spools or state.get("adds"):
            feed.add_only()
            feed.batch_id += predates_spools and bool(feed.spec.batch_size)
        position = state["position"]
        first_undone = feed.batch_id + bool(position)
        self._undo_files_from(first_undone)
        for path, batch in self._batch_files().items():
            if batch >= first_undone:
                path.unlink()
        for finished in state.get("finished", ()):
            self._take_up(finished)
        if position:
            slot = self._slot_of(state, Path(position["path"]))
            self._rewind(slot, position | {"path": str(slot.path)})
            feed.use(slot)
            self._unsynced.add(Path(position["path"]))

    def _slot_of(self, state: FeedState, path: Path) -> FeedSlot:
        feed = self._feed
        slot = feed.new_slot(state["batch"], unmasked(state["uri"], feed.uri(state["batch"])))
        slot.delivered_to = state.get("delivered_to")
        slot.target = slot.target and Path(state.get("target") or path)
        if slot.spool is not None:
            slot.unconfirmed = state.get("unconfirmed", 0)
            feed.ledger.carry(dict.fromkeys(("offered", "buffered", "spooled"), slot.unconfirmed))
        elif slot.target is not None:
            # A file that was beside the old one may have taken its place since.
            slot.move_to(path if path.exists() else slot.target)
        return slot

    def _take_up(self, finished: FeedState) -> None:
        slot = self._slot_of(finished, Path(finished["path"]))
        slot.itemcount = finished["items"]
        if slot.is_beside and isinstance(slot.output, LocalFile):
            slot.output.open(keep=True)
        if slot.spool is not None or slot.is_beside:
            self._feed.handover.store(slot)

    def _rewind(self, slot: FeedSlot, position: Position) -> None:
        with _explaining(position["path"]):
            try:
                Rewinder(slot, self._tail(slot), self._lacks_proof, self._was_closed).rewind(position)
            except BaseException:
                slot.release()
                raise

    def _undo_files_from(self, batch_id: int) -> None:
        if not self._notes or not self._notes.exists():
            return
        # A last line without its end was cut short before its file was touched.
        for note in map(json.loads, reversed(self._notes.read_text("ascii").split("\n")[:-1])):
            check_version(note)
            if note["batch"] < batch_id:
                continue
            slot = self._feed.new_slot(note["batch"], note["path"])
            if note["position"]:
                self._rewind(slot, note["position"])
                slot.release()
            elif tail := self._tail(slot):
                with _explaining(note["path"]):
                    remove_if_ours(Path(note["path"]), tail, self._lacks_proof)
        self._notes.unlink()


def _described(slot: FeedSlot) -> FeedState:
    return {
        "batch": slot.batch_id,
        "uri": masked(slot.uri),
        "path": str(slot.path),
        "target": slot.target and str(slot.target),
        "items": slot.itemcount,
        "unconfirmed": slot.unconfirmed,
        "delivered_to": slot.delivered_to,
    }


@contextmanager
def _explaining(path: str) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        advice = "Put the file back as the job left it, or start again with an empty JOBDIR"
        raise ConfigurationError(f"Cannot resume the feed {path}: {error}. {advice}") from error


@cache
def _boot() -> str:
    """Tails are not synced, so they are known to be whole only until the machine restarts."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
    return ""


def check_version(record: dict[str, Any]) -> None:
    if record["version"] > VERSION:
        raise ConfigurationError(f"This job's feeds were written by a newer twscrape (format {record['version']})")


def sync(paths: set[Path]) -> None:
    for path in paths | {path.parent for path in paths}:
        # A finished batch may have been moved away, and Windows opens no folders.
        with suppress(FileNotFoundError, PermissionError):
            descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
