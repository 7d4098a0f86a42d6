import logging

from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from twscrape.base.awaiting import call_deferred
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.loading import load_setting
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.middlewares.base import Middleware, name_in_stats
from twscrape.downloader.middlewares.robotparsers import RobotParser
from twscrape.exceptions import IgnoreRequest, NotConfigured
from twscrape.http import NO_CALLBACK, Request, Response
from twscrape.http.request import origin_of

logger = logging.getLogger("twscrape.downloadermiddlewares.robotstxt")

_MAX_PARSED_BYTES = 2 << 20  # four times what RFC 9309 asks of a crawler
_MAX_CRAWL_DELAY = 60


class RobotsTxtMiddleware(Middleware):
    """Fetches each site's robots.txt once, and refuses the requests that it forbids.

    A subclass gets Deferreds from `process_request` and `robot_parser`, which old code can add
    callbacks to and new code can await.
    """

    DOWNLOAD_PRIORITY = 1000

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        if not settings.getbool("ROBOTSTXT_OBEY"):
            raise NotConfigured
        self.crawler = crawler
        self._default_useragent = settings["USER_AGENT"] or ""
        self._robotstxt_useragent = settings["ROBOTSTXT_USER_AGENT"]
        self._parserimpl = load_setting(settings, "ROBOTSTXT_PARSER")
        self._parserimpl.from_crawler(crawler, b"")  # a missing library should stop the start
        self._obeys_delay = settings.getbool("ROBOTSTXT_CRAWL_DELAY")
        self._slowed: set[str] = set()
        self._parsers: dict[str, RobotParser | None] = {}
        self._waiting: dict[str, list[Deferred[RobotParser | None]]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "RobotsTxtMiddleware":
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> Deferred[None] | None:
        origin, subclassed = origin_of(request), type(self) is not RobotsTxtMiddleware
        if request.meta.get("dont_obey_robotstxt") or origin.scheme not in ("http", "https"):
            return succeed(None) if subclassed else None
        if not subclassed and origin.netloc in self._parsers:
            self.process_request_2(self._parsers[origin.netloc], request)
            return None
        parser = call_deferred(self._call_override, self.robot_parser, spider, request=request)
        return parser.addCallback(
            lambda rp: self._call_override(self.process_request_2, spider, rp=rp, request=request)
        )

    def process_request_2(self, rp: RobotParser | None, request: Request, spider: Spider | None = None) -> None:
        agent = self._robotstxt_useragent or request.headers.get(b"User-Agent") or self._default_useragent
        if rp is not None and not rp.allowed(request.url, agent):
            logger.debug(
                "Forbidden by robots.txt: %(request)s", {"request": request}, extra={"spider": self.crawler.spider}
            )
            self.crawler.stats.inc_value("robotstxt/forbidden")
            raise IgnoreRequest("Forbidden by robots.txt")
        if self._obeys_delay and rp is not None and hasattr(rp, "crawl_delay"):
            self._slow_down(request, rp.crawl_delay(agent) or 0)

    def _slow_down(self, request: Request, asked: float) -> None:
        if not asked > 0:
            return
        seconds, netloc = min(asked, _MAX_CRAWL_DELAY), origin_of(request).netloc
        self.crawler.engine.downloader.keep_apart(request, seconds)
        if netloc not in self._slowed:
            self._slowed.add(netloc)
            message = "Leaving %g s between requests to %s, whose robots.txt has Crawl-delay: %g"
            logger.info(message, seconds, netloc, asked, extra={"spider": self.crawler.spider})

    def robot_parser(self, request: Request, spider: Spider | None = None) -> Deferred[RobotParser | None]:
        """Fires with the parser for the request's site, or with None if it has no rules to be had."""
        netloc = origin_of(request).netloc
        if netloc in self._parsers:
            return succeed(self._parsers[netloc])
        waiter: Deferred[RobotParser | None] = Deferred()
        waiters = self._waiting.setdefault(netloc, [])
        waiters.append(waiter)
        if len(waiters) == 1:
            self._fetch(f"{origin_of(request).scheme}://{netloc}/robots.txt", netloc)
        return waiter

    def _fetch(self, url: str, netloc: str) -> None:
        request = Request(
            url, priority=self.DOWNLOAD_PRIORITY, meta={"dont_obey_robotstxt": True}, callback=NO_CALLBACK
        )
        self.crawler.stats.inc_value("robotstxt/request_count")
        fetched = call_deferred(self.crawler.engine.download, request)
        fetched.addCallback(lambda got: self._call_override(self._parse_robots, None, response=got, netloc=netloc))
        fetched.addErrback(self._report_failure, request)
        fetched.addBoth(self._release_waiters, netloc)

    def _parse_robots(self, response: Response, netloc: str, spider: Spider | None = None) -> None:
        self.crawler.stats.inc_value("robotstxt/response_count")
        self.crawler.stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        body = response.body
        if len(body) > _MAX_PARSED_BYTES:
            body = body[:_MAX_PARSED_BYTES].rpartition(b"\n")[0]
        self._parsers[netloc] = self._parserimpl.from_crawler(self.crawler, body)

    def _report_failure(self, failure: Failure, request: Request) -> None:
        if not failure.check(IgnoreRequest):
            logger.error(
                "Error downloading %(request)s: %(f_exception)s",
                {"request": request, "f_exception": failure.value},
                exc_info=failure_to_exc_info(failure),
                extra={"spider": self.crawler.spider},
            )
            self.crawler.stats.inc_value(f"robotstxt/exception_count/<class '{name_in_stats(type(failure.value))}'>")

    def _release_waiters(self, _: object, netloc: str) -> None:
        parser = self._parsers.setdefault(netloc, None)
        for waiter in self._waiting.pop(netloc):
            waiter.callback(parser)
