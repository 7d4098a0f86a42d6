"""``--retry FILE``: runs the failed pages in a file, and those that they lead to, in place of a spider's start."""

import json
import logging
from pathlib import Path
from typing import cast

from twscrape import signals
from twscrape.base.page import RERUN
from twscrape.base.settings import ABOVE_ALL
from twscrape.base.shared_settings import our_name, ours
from twscrape.engine.crawler import Crawler
from twscrape.exceptions import ConfigurationError, IgnoreRequest
from twscrape.feeds.options import configured_feeds
from twscrape.http import Request
from twscrape.job.failed_pages import Record
from twscrape.job.requests import decode_request
from twscrape.job.values import Values
from twscrape.job.work import KEY_SIZE, fingerprint_key
from twscrape.scheduler import RFPDupeFilter
from twscrape.spiders.spider import replace_start

logger = logging.getLogger("twscrape.crawler")


def prepare_retry(crawler: Crawler, path: Path, records: list[Record]) -> None:
    """For a crawler whose spider is made, with records from the file at ``path``."""
    settings = crawler.settings
    has_job = ours(settings)["FRONTIER_URL"] or (settings["JOBDIR"] and Path(settings["JOBDIR"]).is_dir())
    if has_job and all(record.get("job") for record in records):
        logger.info("The job keeps its failed pages itself, and tries them again now")
        settings.set("JOBDIR_RENEW", False, ABOVE_ALL)
        return
    # These items belong with those that the feeds already have.
    given = cast("dict[str, Record]", configured_feeds(settings))
    feeds = {uri: _not_overwriting(options) for uri, options in given.items()}
    crawler.this_run.overwriting_feeds = frozenset(uri for uri, options in given.items() if options.get("overwrite"))
    settings.delete("FEEDS", priority=ABOVE_ALL)
    settings.setdict({"FEEDS": feeds, "FEED_URI": None, "JOBDIR": None}, ABOVE_ALL)
    settings.set(our_name(settings, "FRONTIER_URL"), None, ABOVE_ALL)
    crawler.this_run.scope, crawler.this_run.crawl = "retry", records[-1]["crawl"]
    replace_start(crawler.spider, [])
    _Retry(crawler, path, records)


def _not_overwriting(options: Record) -> Record:
    """Not False in the place of True, which would say that the storage can add."""
    return {name: value for name, value in options.items() if not (name == "overwrite" and value)}


class _Retry:
    def __init__(self, crawler: Crawler, path: Path, records: list[Record]) -> None:
        self._crawler = crawler
        self._records = records
        values = Values(crawler.spider, crawler.settings)
        self._requests = [_request(record, path, values) for record in _newest(records) if "request" in record]
        self._seen = {key for name in {record.get("seen", "") for record in records} for key in _keys_in(Path(name))}
        crawler.signals.connect(self._begin, signals.engine_started)
        crawler.signals.connect(self._refuse_if_seen, signals.request_scheduled)

    def _begin(self) -> None:
        file, newest = self._crawler.pages.file, {record["id"] for record in _newest(self._records)}
        file.seen_before = self._seen
        file.settled.update(record["id"] for record in self._records if record["id"] not in newest)
        logger.info("Trying %s failed pages again", f"{len(self._requests):,}")
        if others := [record["url"] for record in self._records if "request" not in record]:
            logger.warning("Only a new crawl can fetch %s of them, such as %s", f"{len(others):,}", others[0])
        for request in self._requests:
            self._crawler.engine.crawl(request)

    def _refuse_if_seen(self, request: Request) -> None:
        dupefilter = getattr(self._crawler.engine.scheduler, "df", None)
        if request.dont_filter or not isinstance(dupefilter, RFPDupeFilter):
            return
        if fingerprint_key(dupefilter.request_fingerprint(request)) in self._seen:
            dupefilter.log(request, self._crawler.spider)
            raise IgnoreRequest


def _newest(records: list[Record]) -> list[Record]:
    """A page that failed in two runs, of which the later was cut short, is in the file twice."""
    last_run = {_page_of(record): record.get("run") for record in records}
    return [record for record in records if record.get("run") == last_run[_page_of(record)]]


def _page_of(record: Record) -> str:
    """Leaves out meta and headers, which differ from run to run."""
    fields = request[-1] if isinstance(request := record.get("request"), list) and request else {}
    return json.dumps([record["crawl"], record["url"], *(fields.get(name) for name in ("c", "k", "rest"))])


def _request(record: Record, path: Path, values: Values) -> Request:
    try:
        request = decode_request(json.dumps(record["request"]), values)
    except Exception as error:
        raise ConfigurationError(f"{path}, line {record['line']}: cannot read the request: {error}") from None
    request.dont_filter = True
    request.meta.setdefault(RERUN, {})["record"] = record["id"]
    # The jar is empty now, and a login does not run again.
    if (header := request.headers.get("Cookie")) and not request.meta.get("dont_merge_cookies"):
        pairs = (pair.partition("=") for pair in header.decode("latin-1").split("; "))
        request.cookies = {name: value for name, _, value in pairs}
    return request


def _keys_in(path: Path) -> list[bytes]:
    if not path.is_file():
        logger.warning("The list of pages that the crawl had seen is missing, so links to them are followed again")
        return []
    data = path.read_bytes()
    return [data[at : at + KEY_SIZE] for at in range(0, len(data), KEY_SIZE)]
