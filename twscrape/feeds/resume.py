"""A feed's part in a resumable job: its position at a checkpoint, and the way back to it.

A checkpoint cannot know of files begun after it, such as later batches, whose names may hold the time.
So each file is first noted in the job's folder, with how it was found, and restoring undoes those too.
"""

import hashlib
import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from twscrape.exceptions import ConfigurationError
from twscrape.feeds.feed import Feed
from twscrape.feeds.slot import UNREADABLE, FeedSlot, Position

logger = logging.getLogger("twscrape.extensions.feedexport")

VERSION = 1


class Resumer:
    """Owns one feed's notes in the job's folder, and the list of its files that are not yet synced."""

    def __init__(self, feed: Feed, job_folder: str | None) -> None:
        self._feed = feed
        digest = hashlib.sha256(feed.spec.name.encode(errors="replace")).hexdigest()[:16]
        self._notes = Path(job_folder, f"feed-{digest}.jsonl") if job_folder else None
        self._unsynced: set[Path] = set()
        self._has_warned = False
        self._was_restored = False

    def watch(self) -> None:
        """Starts to note the files that the feed begins."""
        self._feed.on_open = self._note
        if self._notes and not self._was_restored:
            self._notes.unlink(missing_ok=True)

    def _note(self, slot: FeedSlot, position: Position | None) -> None:
        assert slot.path is not None
        self._unsynced.add(slot.path)
        if self._notes:
            note = {"version": VERSION, "batch": slot.batch_id, "path": str(slot.path), "position": position}
            self._notes.parent.mkdir(parents=True, exist_ok=True)
            with self._notes.open("a", encoding="ascii") as file:
                file.write(json.dumps(note) + "\n")
            self._unsynced.add(self._notes)

    def checkpoint(self) -> tuple[dict[str, Any], set[Path]]:
        """The feed's state, and the paths to sync before it holds."""
        feed = self._feed
        feed.flush()
        if feed.error is not None:
            raise OSError(f"{feed.name} has failed: {feed.error}")
        slot = feed.slot
        position = slot and slot.position()
        if slot and not slot.can_resume:
            self._warn_once()
        unsynced, self._unsynced = self._unsynced, set()
        if slot and slot.path and position:
            self._unsynced.add(slot.path)
        uri = slot.uri if slot and position else None
        return {
            "form": self._form(),
            "batch": feed.batch_id,
            "uri": uri,
            "position": position,
        }, unsynced | self._unsynced

    def _form(self) -> str:
        spec = self._feed.spec
        plugins = [plugin.__name__ for plugin in spec.packing.plugins]
        return ", ".join([spec.format, spec.options["encoding"] or "utf-8", *plugins])

    def _warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "The %s cannot be resumed, because it is not a local file in a built-in format: "
                "after a crash it may lack items or repeat them",
                self._feed.name,
            )

    def restore(self, state: dict[str, Any]) -> None:
        feed = self._feed
        if state["form"] != self._form():
            raise ConfigurationError(f"Cannot resume the {feed.name} as {self._form()}: it is {state['form']}")
        self._was_restored = True
        feed.batch_id = state["batch"]
        if position := state["position"]:
            feed.use(self._restored(feed.batch_id, state["uri"], position))
            self._unsynced.add(Path(position["path"]))
        elif not feed.new_slot(feed.batch_id).can_resume:
            # At least what earlier runs wrote must stay.
            feed.spec.options["overwrite"] = False
            feed.batch_id += bool(feed.spec.batch_size)
        self._undo_files_from(feed.batch_id + bool(position))

    def _restored(self, batch_id: int, uri: str, position: Position) -> FeedSlot:
        slot = self._feed.new_slot(batch_id, uri)
        try:
            slot.restore(position)
        except UNREADABLE as error:
            slot.output.close()
            advice = "Put the file back, or start again with an empty JOBDIR"
            raise ConfigurationError(f"Cannot resume the feed {position['path']}: {error}. {advice}") from error
        return slot

    def _undo_files_from(self, batch_id: int) -> None:
        if not self._notes or not self._notes.exists():
            return
        # A last line without its end was cut short before its file was touched.
        for note in map(json.loads, reversed(self._notes.read_text("ascii").split("\n")[:-1])):
            check_version(note)
            if note["batch"] < batch_id:
                continue
            if note["position"]:
                self._restored(note["batch"], note["path"], note["position"]).output.close()
            else:
                Path(note["path"]).unlink(missing_ok=True)
        self._notes.unlink()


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
