"""The file that ``FAILED_PAGES`` names: one versioned JSON record a line, each with a whole request.

Several spiders and processes may share it. Each record names its crawl, which is a spider with its arguments, and a
later run of that crawl replaces it. A hidden file beside it has the keys of the requests that the crawl has seen.
"""

import json
import logging
import os
import secrets
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import IO, Any

from twscrape.base.files import lock, replacing
from twscrape.base.page import RERUN, Page, Rerun
from twscrape.base.protocols import Crawler
from twscrape.base.settings import get_settings_priority
from twscrape.base.shared_settings import PREFIX, ours
from twscrape.exceptions import ConfigurationError
from twscrape.http import Request
from twscrape.http.proxies import forget_environment_proxy
from twscrape.job.requests import encode_request
from twscrape.job.values import Values
from twscrape.job.work import fingerprint_key
from twscrape.scheduler import RFPDupeFilter

logger = logging.getLogger("twscrape.core.engine")

VERSION = 1
# Writers hold the lock for a moment. A crawl that is run as "flock . twscrape" would wait for it for ever.
_LOCK_PATIENCE = 5.0
_OF_ONE_ATTEMPT = ("retry_times", "download_latency")

Record = dict[str, Any]


class FailedPagesFile:
    """Owns one crawl's records in the file. A fault in writing it is reported once."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._this_run = crawler, crawler.this_run
        self.path = Path(ours(crawler.settings)["FAILED_PAGES"] or os.devnull).absolute()
        self._values = Values(crawler.spider, crawler.settings)
        self._run = secrets.token_hex(4)
        self._added: set[str] = set()
        self._is_broken = False
        self._lock_patience = _LOCK_PATIENCE
        #: For ``--retry``: the records whose pages have run again, and the keys that earlier runs saw.
        self.settled: set[str] = set()
        self.seen_before: set[bytes] = set()

    def add(self, record: Record, request: Request | None = None, page: Page | None = None) -> None:
        if request is not None and page is not None:
            record = with_request(record, request.copy(), rerun_of(page), self._values)
        record = self._completed(stamped(record))
        self._added.add(record["id"])
        if "request" not in record:
            self._crawler.ledger.count_unrepeatable()
        with self._writing(), _private(self.path, "a+b") as file:
            # A full disk or a kill may have cut the last line short.
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + _line(record))

    def close(self, is_whole: bool) -> None:
        """Takes out the records that this run has made stale."""
        if self._crawler.job is not None:
            return
        replaces_all = is_whole and self._this_run.scope == "whole"
        has_seen_more = self._added or self._this_run.scope == "retry"
        with self._writing():
            own, others = self._parted()
            own = [
                each for each in own if each["id"] in self._added or not (replaces_all or each["id"] in self.settled)
            ]
            self._rewrite(own, others, self.seen_before.union(self._keys_seen()) if has_seen_more else None)

    def replace(self, records: Iterable[Record], seen: Iterable[bytes]) -> None:
        """With all the failed pages of a job, which keeps them itself."""
        own = [self._completed(record) | {"job": True} for record in records]
        if own or self.path.exists():
            with self._writing():
                self._rewrite(own, self._parted()[1], seen)

    @property
    def _seen_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}.{self._this_run.crawl}.seen")

    def _is_asked_for(self) -> bool:
        priorities = map(self._crawler.settings.getpriority, ("FAILED_PAGES", f"{PREFIX}FAILED_PAGES"))
        return any((priority or 0) > get_settings_priority("command") for priority in priorities)

    def _completed(self, record: Record) -> Record:
        head = {"version": VERSION, "spider": self._crawler.spider.name}
        return head | record | {"crawl": self._this_run.crawl, "run": self._run, "seen": str(self._seen_path)}

    def _keys_seen(self) -> Iterator[bytes]:
        dupefilter = getattr(self._crawler.engine.scheduler, "df", None)
        fingerprints = dupefilter.fingerprints if isinstance(dupefilter, RFPDupeFilter) else ()
        return map(fingerprint_key, fingerprints if isinstance(fingerprints, set) else ())

    def _parted(self) -> tuple[list[Record], list[bytes]]:
        """This crawl's records, and every other line as it is."""
        own, others = [], []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            try:
                record = _parsed(line)
            except ValueError:
                record = {}
            if record.get("crawl") == self._this_run.crawl:
                own.append(record)
            elif line.strip():
                others.append(line + b"\n")
        return own, others

    def _rewrite(self, own: list[Record], others: list[bytes], seen: Iterable[bytes] | None) -> None:
        if seen is not None or not own:
            _replace(self._seen_path, [b"".join(seen)] if own and seen is not None else [])
        _replace(self.path, [*others, *map(_line, own)])

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with _locked(self.path.parent, self._lock_patience) as is_held_by_another:
                if is_held_by_another and self._lock_patience:
                    self._lock_patience = 0
                    logger.warning("Another program has locked the folder of %s: writing without a lock", self.path)
                yield
        except OSError as error:
            if not self._is_broken:
                self._is_broken = True
                logger.error("%s", message := f"Cannot write the failed pages to {self.path}: {error}")
                # Nobody has asked for a command's own file, and its folder may well be read-only.
                if self._is_asked_for():
                    self._crawler.ledger.fail(message)


def stamped(record: Record) -> Record:
    return record | {"time": datetime.now(timezone.utc).isoformat(timespec="seconds"), "id": secrets.token_hex(8)}


def rerun_of(page: Page) -> Rerun:
    return {"media": page.rerun["media"]} if page.rerun and "media" in page.rerun else {"given": page.given()}


def with_request(record: Record, request: Request, rerun: Rerun, values: Values) -> Record:
    """Changes the request into one that starts afresh, with all of its retries."""
    for key in [key for key in request.meta if key in _OF_ONE_ATTEMPT or str(key).startswith("twscrape_")]:
        del request.meta[key]
    forget_environment_proxy(request)
    request.meta[RERUN] = rerun
    try:
        return record | {"request": json.loads(encode_request(request, values))}
    except Exception as error:
        logger.error("The failed page %s cannot be run again, because its request holds %s", record["url"], error)
        return record


def read_records(path: Path, spider: str) -> list[Record]:
    """Raises ConfigurationError, with the line, for a file that cannot be trusted."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise ConfigurationError(f"Cannot read the failed pages in {path}: {error}") from None
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records += [_parsed(line) | {"line": number}] if line.strip() else []
        except ValueError as error:
            raise ConfigurationError(f"{path}, line {number}: {error}") from None
    if not (own := [record for record in records if record["spider"] == spider]):
        others = sorted({str(record["spider"]) for record in records})
        whose = f", only of {', '.join(others)}" if others else ""
        raise ConfigurationError(f"{path} has no failed pages of the spider {spider}{whose}")
    return own


def records_of_crawl(path: Path, crawl: str) -> Iterator[Record]:
    """Passes over a line that it cannot read, since a crawl may be writing it."""
    with suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            with suppress(ValueError):
                if crawl in line and (record := _parsed(line))["crawl"] == crawl:
                    yield record | {"line": number}


def _parsed(line: str | bytes) -> Record:
    record = json.loads(line)
    if not isinstance(record, dict) or not isinstance(record.get("version"), int):
        raise ValueError("this is not the record of a failed page")
    if record["version"] > VERSION:
        raise ValueError(f"it was written by a newer twscrape (format {record['version']})")
    if missing := {"id", "spider", "crawl", "url"} - record.keys():
        raise ValueError(f"the record of a failed page needs {', '.join(sorted(missing))}")
    return record


def _line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _private(path: Path, mode: str) -> IO[bytes]:
    """Requests hold cookies and passwords."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


def _replace(path: Path, pieces: list[bytes]) -> None:
    if not pieces:
        path.unlink(missing_ok=True)
        return
    draft = path.with_name(f".{path.name}.draft")
    with replacing(path, draft), _private(draft, "wb") as file:
        file.writelines(pieces)


@contextmanager
def _locked(folder: Path, patience: float) -> Iterator[bool]:
    """The folder and not the file, which is replaced. Gives True if somebody else has kept the lock."""
    if sys.platform == "win32":
        yield False
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + patience
        while (is_refused := _is_refused(descriptor)) and time.monotonic() < deadline:
            time.sleep(0.005)
        yield is_refused
    finally:
        os.close(descriptor)


def _is_refused(descriptor: int) -> bool:
    try:
        lock(descriptor, wait=False)
    except OSError as error:
        return isinstance(error, BlockingIOError)  # Any other means that this file system cannot lock a folder.
    return False
