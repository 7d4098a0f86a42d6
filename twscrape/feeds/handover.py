"""Gives a feed's finished files to their storage, each when it may go."""

import logging
import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import mkstemp

from twisted.internet.defer import Deferred, gatherResults, inlineCallbacks

from twscrape import signals
from twscrape.base.account import StoreLedger
from twscrape.base.awaiting import Steps, call_deferred
from twscrape.base.protocols import Crawler
from twscrape.feeds.delivery import Upload, keep, log_error
from twscrape.feeds.parcel import Parcel
from twscrape.feeds.rejections import Rejections
from twscrape.feeds.replacing import CHANGED, WAITING, Guard, Rewritten, both_named, changed_file, shown
from twscrape.feeds.slot import FeedSlot
from twscrape.feeds.storage import FileFeedStorage
from twscrape.feeds.uris import marked_uri, masked, scrubbed

logger = logging.getLogger("twscrape.extensions.feedexport")


class Handover:
    """Owns each finished file, and the items that are safe only with it, until its storage has it.

    A job's spool goes only after a checkpoint has listed it, or a crash would have its items sent in another file too.
    A file that would replace an old one goes only after the verdict.
    """

    def __init__(self, ledger: StoreLedger, rejections: Rejections, guard: Guard, crawler: Crawler) -> None:
        self._ledger = ledger
        self._rejections = rejections
        self._guard = guard
        self._crawler = crawler
        #: The finished files that a later run of a job would have to deliver.
        self.undelivered: list[FeedSlot] = []
        self.has_failed = self._has_checkpoint = False
        self._unlisted: list[FeedSlot] = []
        self._listed: list[FeedSlot] = []
        self._unjudged: list[FeedSlot] = []
        self._storing: list[Deferred[None]] = []

    def store(self, slot: FeedSlot) -> None:
        self.undelivered.append(slot)
        if slot.is_spooled_in_job:
            slot.release()
            self._unlisted.append(slot)
        else:
            self._start(slot)

    def list_undelivered(self) -> list[FeedSlot]:
        """For a checkpoint."""
        self._listed += self._unlisted
        self._unlisted = []
        return self.undelivered

    def confirm(self) -> None:
        """That checkpoint is committed."""
        self._has_checkpoint = True
        listed, self._listed = self._listed, []
        for slot in listed:
            self._start(slot)

    def forget_unlisted(self) -> None:
        """No checkpoint will list them, so their items will come again."""
        self._listed, self._unlisted = [], []

    def close(self) -> Deferred[list[None]]:
        job = self._crawler.job
        # Otherwise the job would not record the delivery.
        is_job_sound = self._has_checkpoint and not (job is not None and job.has_failed)
        slots = [*self._unjudged, *self._listed, *self._unlisted]
        self._unjudged, self._listed, self._unlisted = [], [], []
        for slot in slots:
            if slot.is_spooled_in_job and not is_job_sound:
                self._leave_in_job(slot)
            else:
                self._start(slot)
        return self.all_stored()

    def all_stored(self) -> Deferred[list[None]]:
        return gatherResults(list(self._storing))

    def _start(self, slot: FeedSlot) -> None:
        if slot.would_replace and self._guard.is_undecided:
            slot.release()
            self._unjudged.append(slot)
        elif slot.is_spooled_in_job and self._waits_for_next_run(slot):
            self._leave_in_job(slot)
        else:
            storing = self._store(slot)
            self._storing.append(storing)
            storing.addCallback(lambda _: self._storing.remove(storing))

    def _waits_for_next_run(self, slot: FeedSlot) -> bool:
        guard = self._guard
        if not guard.can_wait:
            return False
        # Whether such a storage adds or replaces, one delivery gives it each item once.
        takes_one = slot.target is None and not slot.replaces and not slot.is_full and guard.reason == "shutdown"
        return takes_one or bool(slot.would_replace and guard.objection())

    def _leave_in_job(self, slot: FeedSlot) -> None:
        if slot.unconfirmed:
            self._ledger.note(WAITING)

    @inlineCallbacks
    def _store(self, slot: FeedSlot) -> Steps[None]:
        outcome = "success"
        try:
            yield from self._send(slot) if slot.spool is None else self._deliver_spool(slot, slot.spool)
        except Exception as error:
            outcome = "failed"
            self._report(slot, error)
        else:
            logger.info("Stored %s", _described(slot), extra={"spider": slot.spider})
            self._count(slot)
        slot.claim_no_more()
        self._crawler.stats.inc_value(f"feedexport/{outcome}_count/{type(slot.storage).__name__}")
        yield self._crawler.signals.send_catch_log_deferred(signals.feed_slot_closed, slot=slot)

    def _count(self, slot: FeedSlot) -> None:
        if slot.is_spooled_in_job:
            self._ledger.spool(-slot.unconfirmed)
        self._ledger.commit(slot.unconfirmed)
        slot.unconfirmed = 0
        if not slot.is_beside:
            self.undelivered.remove(slot)

    def _report(self, slot: FeedSlot, error: Exception) -> None:
        log_error(f"Error storing {_described(slot)}", error, slot.uri)
        self._crawler.ledger.fail(scrubbed(f"Error storing {_described(slot)}: {error}", slot.uri))
        if slot.is_spooled_in_job:
            self.has_failed = True
            self._ledger.note("The buffered items are kept in the job. To deliver them, run the same command again")
        else:
            self._rejections.count_lost(slot.unconfirmed)

    def _send(self, slot: FeedSlot) -> Steps[None]:
        """For a file that was written where its storage wanted it."""
        if slot.is_beside:
            if objection := self._guard.objection():
                self._name_both(slot, Path(slot.storage.path), objection)
            else:
                slot.take_place()
        if (copy := self._copy_of(slot)) is None:
            yield call_deferred(slot.storage.store, slot.file)
        else:
            yield from self._upload(slot, copy, slot.uri, partial(slot.storage.store, slot.file))
            copy.unlink()

    def _copy_of(self, slot: FeedSlot) -> Path | None:
        """A storage may close its file even as it fails. Not every file can be read back."""
        if isinstance(slot.storage, FileFeedStorage) or slot.is_terminal:
            return None
        with suppress(OSError, AttributeError, ValueError):
            if slot.file.readable() and slot.file.seekable():
                descriptor, name = mkstemp(prefix="feed-", dir=self._crawler.settings["FEED_TEMPDIR"])
                end = slot.file.tell()
                try:
                    with open(descriptor, "wb") as copy:
                        slot.file.seek(0)
                        shutil.copyfileobj(slot.file, copy)
                except OSError:
                    Path(name).unlink()
                    raise
                finally:
                    slot.file.seek(end)
                return Path(name)
        return None

    def _deliver_spool(self, slot: FeedSlot, spool: Path) -> Steps[None]:
        slot.output.close()
        objection = self._guard.objection() if slot.would_replace else None
        is_sent = slot.delivered_to and not slot.unconfirmed and (slot.target is None or slot.target.exists())
        if is_sent and (objection or slot.delivered_to == masked(slot.uri)):
            if objection and slot.delivered_to != masked(slot.uri):
                self._ledger.note(both_named(masked(slot.uri), slot.delivered_to, objection))
            return
        with closing(Parcel(slot, spool, self._rejections, self._crawler)) as parcel:
            try:
                parcel.make()
            except Exception:
                self._ledger.note(f"The file could not be made from its spool, which is {spool}")
                raise
            if slot.target is not None:
                yield from self._put(slot, parcel.path, slot.target, objection)
            else:
                yield from self._upload_parcel(slot, parcel.path, objection)
            for line in parcel.refused():
                self._ledger.spool(-1)
                self._rejections.add(line)
                slot.unconfirmed -= 1
            self._rejections.flush()
        slot.delivered_to = masked(slot.uri)
        if not slot.is_spooled_in_job:
            spool.unlink()

    def _put(self, slot: FeedSlot, parcel: Path, target: Path, objection: str | None) -> Steps[None]:
        assert slot.spool is not None
        slot.claim()
        file = Rewritten(target, slot.spool.with_suffix(".first"), adds=not slot.replaces)
        objection = CHANGED if file.is_changed() else objection

        def fill(draft: Path, first_found: list[Path]) -> None:
            with draft.open("wb") as joined:
                for path in [*first_found, parcel]:
                    with path.open("rb") as source:
                        shutil.copyfileobj(source, joined)

        place = file.write(fill, objection)
        if objection and place != target:
            self._name_both(slot, place, objection)
        if objection == CHANGED:
            self._crawler.ledger.fail(changed_file(target))
        yield call_deferred(slot.storage.store, place.open("ab"))

    def _name_both(self, slot: FeedSlot, place: Path, objection: str) -> None:
        assert slot.target is not None
        slot.storage.path, slot.uri = str(place), str(shown(place))
        self._warn(both_named(shown(slot.target), shown(place), objection))

    def _warn(self, sentence: str) -> None:
        logger.warning("%s", sentence, extra={"spider": self._crawler.spider})
        self._ledger.note(sentence)

    def _upload_parcel(self, slot: FeedSlot, parcel: Path, objection: str | None) -> Steps[None]:
        assert slot.spool is not None
        old = slot.uri
        uri = marked_uri(old, f"new-{self._crawler.this_run.identity[:8]}") if objection else old
        if slot.is_spooled_in_job and uri == old and not slot.replaces:
            self._note_repeat(slot.spool.with_suffix(".sent"))
        yield from self._upload(slot, parcel, uri)
        if uri and objection:
            slot.uri = uri
            self._warn(both_named(masked(old), masked(uri), objection))

    def _note_repeat(self, mark: Path) -> None:
        if mark.exists():
            self._ledger.note("The storage was given this file before. If it adds, some items have arrived twice")
        mark.touch()

    def _upload(
        self, slot: FeedSlot, path: Path, uri: str | None, first_try: Callable[[], object] | None = None
    ) -> Steps[None]:
        """Outside a job, a file that cannot be sent is kept, and its items count as saved."""
        try:
            if uri is None:
                raise OSError(f"it stays as it was, because {self._guard.objection()}, and nothing can go beside it")
            upload = Upload(slot.spec, path, uri, self._crawler, slot.storage if uri == slot.uri else None)
            yield upload.run(first_try)
            slot.storage = upload.storage
        except Exception:
            if not slot.is_spooled_in_job:
                self._warn(keep(slot.spec, path, uri or slot.uri, slot.unconfirmed, self._crawler))
                self._ledger.save(slot.unconfirmed)
                slot.unconfirmed = 0
                if slot.spool not in (None, path):
                    slot.discard_spool()
            raise


def _described(slot: FeedSlot) -> str:
    return f"{slot.format} feed ({slot.itemcount} items) in: {masked(slot.uri)}"
