"""Drives the feed extension through its signals, on a fake clock, and reads back what it wrote."""

import bz2
import csv
import gzip
import io
import json
import lzma
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import strategies as st
from twisted.internet.task import Clock
from twisted.python.failure import Failure

from tests.support import make_crawler
from twscrape import signals
from twscrape.base.run import Verdict
from twscrape.feeds import Bz2Plugin, FeedExporter, GzipPlugin, LZMAPlugin

COMPRESSION = {".gz": (GzipPlugin, gzip), ".bz2": (Bz2Plugin, bz2), ".xz": (LZMAPlugin, lzma)}
FORMATS = ["jl", "json", "csv", "xml"]


class ThreadlessClock(Clock):
    def getThreadPool(self):
        return self

    def callInThreadWithCallback(self, report, function, *args):
        report(True, function(*args))

    def callFromThread(self, function, *args):
        function(*args)


class Work:
    def __init__(self):
        self.callbacks = []
        self.share = None

    def on_acknowledge(self, callback):
        self.callbacks.append(callback)

    def acknowledge(self):
        for callback in self.callbacks:
            callback()


class Job:
    work = None
    has_failed = False

    def current_work(self):
        return self.work


def options_for(name, **options):
    path = Path(name)
    if path.suffix in COMPRESSION:
        return options_for(path.stem, postprocessing=[COMPRESSION[path.suffix][0]], **options)
    return {"format": path.suffix[1:], **options}


class Run:
    def __init__(self, name, settings=None, job=False, state=None, expects=False, **options):
        self.clock = ThreadlessClock()
        settings = {"FEEDS": {name: options_for(name, **options)}, **(settings or {})}
        self.crawler = make_crawler(settings={"EXTENSIONS_BASE": None, **settings}, reactor=self.clock)
        self.crawler.this_run.has_expectations = expects
        if job or state:
            self.crawler.job = Job()
        self.extension = FeedExporter.from_crawler(self.crawler)
        self.ledger = next(iter(self.crawler.ledger.stores.values()))
        if state:
            self.extension.restore(state)
        self._send(signals.spider_opened)

    def _send(self, signal, **arguments):
        for _, result in self.crawler.signals.send_catch_log(signal, spider=self.crawler.spider, **arguments):
            if isinstance(result, Failure):
                result.raiseException()
        assert self.ledger.adds_up

    def scrape(self, items, work=None):
        if self.crawler.job:
            self.crawler.job.work = work
        for item in items:
            self._send(signals.item_scraped, item=item, response=None)
        return self

    def wait(self):
        self.clock.advance(10)
        return self

    def checkpoint(self):
        outcomes = []
        self.extension.checkpoint().addBoth(outcomes.append)
        if isinstance(outcomes[0], Failure):
            outcomes[0].raiseException()
        state = json.loads(json.dumps(outcomes[0]))
        self.extension.confirm()
        return state

    def close(self):
        self.extension.flush()
        self._send(signals.spider_closed, reason="finished")
        assert not self.clock.getDelayedCalls()
        return self

    def end_job(self):
        """Closes as a job does, and returns the state that it commits."""
        self.checkpoint()
        state = json.loads(json.dumps(self.close().extension.ending()))
        self.extension.confirm()
        return state

    def judge(self, has_missed, is_complete=True):
        self.crawler.this_run.verdict = Verdict(is_complete, has_missed, 0)
        return self

    @property
    def notes(self):
        return " ".join(self.ledger.notes)

    def kill(self):
        for slot in self.extension.slots:
            slot.release()

    @property
    def counts(self):
        return self.ledger.offered, self.ledger.stored, self.ledger.rejected, self.ledger.buffered

    @property
    def failures(self):
        return self.crawler.ledger.failures


def job_steps(*more):
    kinds = ["item", "item", "item", *more, "flush", "checkpoint", "kill", "stop"]
    return st.lists(st.sampled_from(kinds), max_size=25)


def play_job(steps, feed, options, stop_commits):
    """Returns the job's last run, still open, and the items that its feed must end with.

    A "late" item has a field that no earlier one has. A "stop" closes the feed, and commits only if ``stop_commits``.
    """
    run = Run(*feed, job=True, **options)
    state, committed, written = run.checkpoint(), [], []
    for n, step in enumerate(steps):
        if step in ("item", "late"):
            written.append({"n": str(n)} | ({f"late{n}": "x"} if step == "late" else {}))
            run.scrape(written[-1:], work := Work())
            work.acknowledge()
        elif step == "flush":
            run.wait()
        elif step == "checkpoint":
            state, committed = run.checkpoint(), list(written)
        else:
            if step == "stop" and stop_commits:
                state, committed = run.end_job(), list(written)
            run.close() if step == "stop" and not stop_commits else run.kill()
            run, written = Run(*feed, state=state, **options), list(committed)
    return run, written


def export(name, items, settings=None, **options):
    return Run(name, settings, **options).scrape(items).close()


def numbered(start, stop):
    return [{"n": str(n)} for n in range(start, stop)]


def content(name):
    path = Path(name)
    return (
        COMPRESSION[path.suffix][1].decompress(path.read_bytes()) if path.suffix in COMPRESSION else path.read_bytes()
    )


def read(name, encoding="utf-8"):
    """The items of a file, by strict readers."""
    data, kind = content(name), options_for(name)["format"]
    if kind == "xml":
        return [{field.tag: field.text for field in item} for item in ElementTree.fromstring(data)]
    text = data.decode(encoding)
    if kind == "csv":
        header, *rows = list(csv.reader(io.StringIO(text, newline=""), strict=True)) or [[]]
        return [{title: cell for title, cell in zip(header, row, strict=True) if cell} for row in rows]
    return json.loads(text) if kind == "json" else [json.loads(line) for line in text.split("\n")[:-1]]


def listing():
    return sorted(path.name for path in Path().iterdir() if path.is_file())


def rejects():
    return read("feed-rejects.jsonl")
