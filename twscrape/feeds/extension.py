"""The extension that sends scraped items to every feed."""

import logging
from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred, fail, gatherResults, succeed
from twisted.internet.threads import deferToThreadPool

from twscrape import signals
from twscrape.base.loading import load_object
from twscrape.base.protocols import Crawler, Spider
from twscrape.exceptions import ConfigurationError, NotConfigured
from twscrape.feeds.feed import Feed
from twscrape.feeds.intake import Intake
from twscrape.feeds.options import FeedSpec, configured_feeds, uri_params
from twscrape.feeds.replacing import Guard, has_content
from twscrape.feeds.resume import VERSION, Resumer, check_version, sync
from twscrape.feeds.slot import FeedSlot
from twscrape.feeds.uris import masked

logger = logging.getLogger("twscrape.extensions.feedexport")


class FeedExporter:
    """Owns the crawl's feeds, and joins them to its signals and its job."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.settings = crawler.settings
        specs = [FeedSpec(uri, options, self.settings) for uri, options in configured_feeds(self.settings).items()]
        if not specs:
            raise NotConfigured
        for complaint in (each for spec in specs for each in spec.unread_options()):
            logger.warning("%s", complaint)
        self.feeds = {spec.template: spec.options for spec in specs}
        self.filters = {spec.template: spec.filter for spec in specs}
        for spec in specs:
            spec.spares_old_file = not crawler.this_run.is_supervised  # A worker's parts are its own.
        self._guard = Guard(crawler)
        self._feeds = [Feed(spec, crawler, self._guard) for spec in specs]
        self._intakes = [Intake(feed, self.settings["FEED_TEMPDIR"]) for feed in self._feeds]
        self._resumers = {feed.spec.name: Resumer(feed, self.settings["JOBDIR"]) for feed in self._feeds}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "FeedExporter":
        exporter = cls(crawler)
        crawler.signals.connect(exporter.open_spider, signals.spider_opened)
        crawler.signals.connect(exporter.item_scraped, signals.item_scraped)
        crawler.signals.connect(exporter.close_spider, signals.spider_closed)
        return exporter

    @property
    def slots(self) -> list[FeedSlot]:
        return [feed.slot for feed in self._feeds if feed.slot]

    def _get_uri_params(
        self, spider: Spider, uri_params_function: object, slot: FeedSlot | None = None
    ) -> dict[str, object]:
        """Scrapy's, which plugins call: the parameters for the first batch, or for the one after ``slot``."""
        edit = load_object(uri_params_function) if uri_params_function else None
        return uri_params(spider, 1 if slot is None else slot.batch_id + 1, edit)

    def open_spider(self, spider: Spider) -> Deferred[Any] | None:
        for feed in self._feeds:
            try:
                self._open(feed)
            except Exception as error:
                self._give_up_start(feed, error)
                return None
        return gatherResults([self._check_storage(feed) for feed in self._feeds])

    def _check_storage(self, feed: Feed) -> Deferred[Any]:
        """A remote storage can tell before the first request that its login or bucket is wrong."""
        check = getattr(feed.slot and feed.slot.storage, "check_at_start", None)
        return check().addErrback(lambda failure: self._give_up_start(feed, failure.value)) if check else succeed(None)

    def _give_up_start(self, failed: Feed, error: Exception) -> None:
        """A crawl that never began must not empty the other feeds' files."""
        for feed in self._feeds:
            if feed.slot:
                feed.slot.store_empty = False
        failed.fail(error)

    def _open(self, feed: Feed) -> None:
        if self.crawler.job is not None:
            self._resumers[feed.spec.name].watch()
        if feed.slot is None:
            target = feed.new_slot(feed.batch_id).target if self.slots else None
            if target and target.resolve() in [slot.target.resolve() for slot in self.slots if slot.target]:
                raise ValueError("another feed writes to the same file")
            feed.open_slot()

    def item_scraped(self, item: Any, spider: Spider | None = None) -> None:
        job = self.crawler.job
        work = None if job is None else job.current_work()
        for intake in self._intakes:
            intake.offer(item, work)

    def flush(self) -> None:
        """For spiders and pipelines that read a plain feed as they close, which is before it is finished."""
        self._note_ending()
        for feed in self._feeds:
            feed.settle()
        for feed in self._feeds:
            feed.show_early()

    def _note_ending(self) -> None:
        engine = self.crawler.engine
        self._guard.reason = (engine and engine.close_reason) or "finished"
        self._guard.is_resumable = self.crawler.job is not None and bool(self.settings["JOBDIR"])

    def close_spider(self, spider: Spider | None = None) -> Deferred[Any]:
        self._note_ending()
        closing = gatherResults([feed.close() for feed in self._feeds])
        return closing.addCallback(lambda _: self.crawler.signals.send_catch_log_deferred(signals.feed_exporter_closed))

    def files_to_overwrite(self) -> dict[str, Path]:
        """By the name of each feed's store. Call it before ``spider_opened``."""
        paths = {feed.name: feed.new_slot(1).target for feed in self._feeds if feed.spec.options.get("overwrite")}
        return {name: path for name, path in paths.items() if path and has_content(path)}

    def unshareable_files(self) -> set[Path]:
        """The files that two processes would spoil: all but those to which plain JSON lines are only ever added."""
        return {
            path.resolve()
            for feed in self._feeds
            if (path := feed.new_slot(1).target) and (self.crawler.settings["JOBDIR"] or not feed.spec.only_adds_lines)
        }

    def checkpoint(self) -> Deferred[dict[str, Any]]:
        """Takes every feed's position now. Fires with them once the bytes are on the disk, or fails if a feed has."""
        states, paths = {}, set[Path]()
        try:
            for name, resumer in self._resumers.items():
                states[name], unsynced = resumer.checkpoint()
                paths |= unsynced
        except OSError:
            return fail()
        reactor = self.crawler.reactor
        synced = deferToThreadPool(reactor, reactor.getThreadPool(), sync, paths)
        return synced.addCallback(lambda _: {"version": VERSION, "feeds": states})

    def confirm(self) -> None:
        """What ``checkpoint`` or ``ending`` last gave is committed."""
        for resumer in self._resumers.values():
            resumer.confirm()

    def ending(self) -> dict[str, Any]:
        """The state to commit once the feeds have closed."""
        return {"version": VERSION, "feeds": {name: resumer.ending() for name, resumer in self._resumers.items()}}

    @property
    def has_failed_delivery(self) -> bool:
        return any(feed.handover.has_failed or not feed.is_closed for feed in self._feeds)

    def restore(self, state: dict[str, Any], was_closed: bool = False) -> None:
        """Cuts each feed back to a checkpoint. Call it before ``spider_opened``. Raises ConfigurationError."""
        check_version(state)
        states = {masked(name): each for name, each in state["feeds"].items()}  # Version 1 missed some passwords.
        if missing := states.keys() - self._resumers.keys():
            names = ", ".join(sorted(missing))
            raise ConfigurationError(f"This job was writing to {names}: name the same feeds to resume it")
        try:
            for name, resumer in self._resumers.items():
                if name in states:
                    resumer.restore(states[name], was_closed)
                else:
                    logger.warning("The feed %s is new to this job, so it lacks the items of earlier runs", name)
        except ConfigurationError:
            for slot in self.slots:
                slot.release()
            raise
