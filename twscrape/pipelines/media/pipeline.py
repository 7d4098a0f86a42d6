"""Downloads what an item names, each resource once, and holds the item until all have ended."""

import logging
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, TypedDict

from twisted.internet.defer import Deferred, DeferredList
from twisted.python.failure import Failure
from typing_extensions import Self

from twscrape.base.awaiting import call_deferred
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.items import arg_to_iter
from twscrape.base.legacy import constructor_keywords, overrides
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings, Settings
from twscrape.http import NO_CALLBACK, Request, Response
from twscrape.pipelines.media.results import call, settled

logger = logging.getLogger("twscrape.pipelines.media")

Results = list[tuple[bool, Any]]
Download = Callable[[Request, Spider], object]
GivenSettings = BaseSettings | dict[str, object] | None

_NOT_REDIRECTS = frozenset(range(100, 1000)) - frozenset(range(300, 400))


class FileInfo(TypedDict):
    url: str
    path: str
    checksum: str | None
    status: str


class MediaPipeline:
    """The base of the files and images pipelines. Subclasses fill in its ``media_*`` steps."""

    LOG_FAILED_RESULTS = True

    crawler: Crawler

    class SpiderInfo:
        """The state of one crawl's downloads, by request fingerprint."""

        def __init__(self, spider: Spider) -> None:
            self.spider = spider
            self.downloading: set[bytes] = set()
            self.downloaded: dict[bytes, object] = {}
            self.waiting: dict[bytes, list[Deferred[object]]] = {}

    def __init__(
        self, download_func: Download | None = None, settings: GivenSettings = None, *, crawler: Crawler | None = None
    ) -> None:
        self.download_func = download_func
        if crawler is not None:
            self.crawler = crawler
        settings = settings_of(settings, crawler)
        self.allow_redirects = settings.getbool(self._key_for_pipe("MEDIA_ALLOW_REDIRECTS", "MediaPipeline", settings))
        self._handle_statuses(self.allow_redirects)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        is_old = overrides(cls, MediaPipeline, "from_settings")
        pipeline = cls.from_settings(crawler.settings) if is_old else cls._build(crawler.settings, crawler)
        pipeline.crawler = crawler
        return pipeline

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        return cls._build(settings, None)

    @classmethod
    def _build(cls, settings: BaseSettings, crawler: Crawler | None, *args: object) -> Self:
        build: Callable[..., Self] = cls
        return build(*args, **constructor_keywords(cls, settings=settings, crawler=crawler))

    def open_spider(self, spider: Spider | None = None) -> None:
        if spider is not None and not hasattr(self, "crawler"):
            self.crawler = spider.crawler
        self.spiderinfo = self.SpiderInfo(spider or self.crawler.spider)

    def process_item(self, item: Any, spider: Spider | None = None) -> Deferred[Any]:
        info = self.spiderinfo
        requests = list(arg_to_iter(self.get_media_requests(item, info)))
        outcomes = DeferredList(
            [self._process_request(request, info, item) for request in requests], consumeErrors=True
        )
        return outcomes.addCallback(lambda results: call_deferred(self.item_completed, results, item, info))

    def get_media_requests(self, item: Any, info: SpiderInfo) -> object:
        """The requests for an item's media."""

    def media_to_download(self, request: Request, info: SpiderInfo, *, item: Any = None) -> object:
        """A result that makes the download needless, or None."""

    def media_downloaded(self, response: Response, request: Request, info: SpiderInfo, *, item: Any = None) -> Any:
        return response

    def media_failed(self, failure: Failure, request: Request, info: SpiderInfo) -> Any:
        return failure

    def item_completed(self, results: Results, item: Any, info: SpiderInfo) -> Any:
        """Return the item, given ``(True, result)`` or ``(False, failure)`` for each request."""
        for succeeded, outcome in results:
            if not succeeded and self.LOG_FAILED_RESULTS:
                logger.error(
                    "%(class)s found errors processing %(item)s",
                    {"class": type(self).__name__, "item": item},
                    exc_info=failure_to_exc_info(outcome),
                    extra={"spider": info.spider},
                )
        return item

    def store_late(self, response: Response, request: Request, item: object) -> Deferred[object]:
        """Takes a file that an earlier run could not download. Its item has gone on without it."""
        return call_deferred(call, self.media_downloaded, response, request, self.spiderinfo, item=item)

    def _process_request(self, request: Request, info: SpiderInfo, item: object) -> Deferred[object]:
        if not isinstance(request, Request):
            raise TypeError(f"get_media_requests() must give Request objects, got {type(request).__name__}")
        key = self.crawler.request_fingerprinter.fingerprint(request)
        outcome: Deferred[object] = Deferred()
        if request.errback:
            outcome.addErrback(request.errback)
        request.callback, request.errback = NO_CALLBACK, None
        if key in info.downloaded:
            outcome.callback(info.downloaded[key])
            return outcome
        info.waiting.setdefault(key, []).append(outcome)
        if key not in info.downloading:
            info.downloading.add(key)
            self._obtain(request, info, item).addBoth(self._cache_result_and_execute_waiters, key, info)
        return outcome

    def _obtain(self, request: Request, info: SpiderInfo, item: object) -> Deferred[object]:
        known = call_deferred(call, self.media_to_download, request, info, item=item)
        known.addErrback(self._log_failed_check, request, info)
        return known.addCallback(lambda result: self._download(request, info, item) if result is None else result)

    def _log_failed_check(self, failure: Failure, request: Request, info: SpiderInfo) -> Failure:
        logger.error(
            "Error before downloading %s", request, exc_info=failure_to_exc_info(failure), extra={"spider": info.spider}
        )
        return failure

    def _download(self, request: Request, info: SpiderInfo, item: object) -> Deferred[object]:
        if self.download_func:
            download = call_deferred(self.download_func, request, info.spider)
        else:
            self._modify_media_request(request)
            download = call_deferred(self.crawler.engine.download, request)
        statuses, context = [0], copy_context()

        def store(response: Response) -> Deferred[object]:
            statuses.append(getattr(response, "status", 0))
            return call_deferred(call, self.media_downloaded, response, request, info, item=item)

        def count(result: object) -> object:
            error = result.value if isinstance(result, Failure) else None
            context.run(self.crawler.pages.count_media, request, statuses[-1], error, type(self).__name__, item)
            return result

        download.addCallback(store)
        if getattr(self, "crawler", None) is not None:
            download.addBoth(count)
        return download.addErrback(lambda failure: call_deferred(self.media_failed, failure, request, info))

    def _cache_result_and_execute_waiters(self, result: object, fp: bytes, info: SpiderInfo) -> None:
        if isinstance(result, Failure):
            _let_go_of_responses(result)
        info.downloading.discard(fp)
        result = info.downloaded[fp] = settled(result)
        for waiter in info.waiting.pop(fp):
            waiter.callback(result)

    def _handle_statuses(self, allow_redirects: bool) -> None:
        self.handle_httpstatus_list = _NOT_REDIRECTS if allow_redirects else None

    def _modify_media_request(self, request: Request) -> None:
        if self.handle_httpstatus_list:
            request.meta["handle_httpstatus_list"] = self.handle_httpstatus_list
        else:
            request.meta["handle_httpstatus_all"] = True

    def _key_for_pipe(self, key: str, base_class_name: str | None = None, settings: GivenSettings = None) -> str:
        """A subclass ``MyFiles`` reads ``MYFILES_<key>`` where that is set."""
        name = type(self).__name__
        own_key = f"{name.upper()}_{key}"
        is_own = base_class_name not in (None, name) and (settings is None or settings.get(own_key) is not None)
        return own_key if is_own else key


def settings_of(settings: GivenSettings, crawler: Crawler | None) -> BaseSettings:
    if isinstance(settings, BaseSettings):
        return settings
    return crawler.settings if crawler is not None and settings is None else Settings(settings)


def _let_go_of_responses(failure: Failure) -> None:
    """A failure is kept for the whole crawl, and its frames would keep the response's body."""
    failure.cleanFailure()
    if error := failure.value:
        error.__traceback__ = error.__context__ = error.__cause__ = None
