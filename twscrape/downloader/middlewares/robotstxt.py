import logging
from typing import NamedTuple

from twisted.internet.defer import Deferred, inlineCallbacks, succeed
from twisted.python.failure import Failure

from twscrape.base.awaiting import Steps, call_deferred
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.loading import load_setting
from twscrape.base.page import HOST_DOWN, given_up
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.middlewares.base import Middleware, name_in_stats
from twscrape.downloader.middlewares.redirect import REDIRECT_STATUSES, redirect_target
from twscrape.downloader.middlewares.robotparsers import RobotParser
from twscrape.exceptions import IgnoreRequest, NotConfigured
from twscrape.http import NO_CALLBACK, Request, Response
from twscrape.http.request import origin_of

logger = logging.getLogger("twscrape.downloadermiddlewares.robotstxt")

_MAX_PARSED_BYTES = 2 << 20  # four times what RFC 9309 asks of a crawler
_MAX_CRAWL_DELAY = 60
_MAX_REDIRECTS = 5
_ERRORS_BEFORE_A_REST = 5
_REST_SECONDS = 30


class _Unavailable(NamedTuple):
    """The rules of a site whose server fails to give them: everything is forbidden (RFC 9309, 2.3.1.4)."""

    netloc: str
    cause: str

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return False

    def __str__(self) -> str:
        return (
            f"The robots.txt of {self.netloc} is unavailable ({self.cause}), which forbids the whole site."
            " Set ROBOTSTXT_ALLOW_ON_SERVER_ERROR = True to crawl it all the same"
        )


_Rules = RobotParser | _Unavailable | None


class _Setback(NamedTuple):
    """What stands in for a robots.txt that could not be had, until it is asked for again."""

    rules: _Rules
    until: float
    server_errors: int = 0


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
        self._allows_on_server_error = settings.getbool("ROBOTSTXT_ALLOW_ON_SERVER_ERROR")
        self._setbacks: dict[str, _Setback] = {}
        self._slowed: set[str] = set()
        self._parsers: dict[str, RobotParser | None] = {}
        self._waiting: dict[str, list[Deferred[_Rules]]] = {}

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

    def process_request_2(self, rp: _Rules, request: Request, spider: Spider | None = None) -> None:
        if isinstance(rp, _Unavailable):
            self.crawler.stats.inc_value("robotstxt/unavailable")
            raise given_up(str(rp), "robots.txt unavailable")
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

    def robot_parser(self, request: Request, spider: Spider | None = None) -> Deferred[_Rules]:
        """Fires with the parser for the request's site, or with None if it has no rules to be had."""
        netloc = origin_of(request).netloc
        if netloc in self._parsers:
            return succeed(self._parsers[netloc])
        if (setback := self._setbacks.get(netloc)) and self.crawler.reactor.seconds() < setback.until:
            return succeed(setback.rules)
        waiter: Deferred[_Rules] = Deferred()
        waiters = self._waiting.setdefault(netloc, [])
        waiters.append(waiter)
        if len(waiters) == 1:
            self._fetch(f"{origin_of(request).scheme}://{netloc}/robots.txt", netloc)
        return waiter

    @inlineCallbacks
    def _fetch(self, url: str, netloc: str) -> Steps[None]:
        # dont_filter lets a redirect leave allowed_domains.
        meta, began = {"dont_obey_robotstxt": True}, self.crawler.reactor.seconds()
        request = Request(url, priority=self.DOWNLOAD_PRIORITY, meta=meta, callback=NO_CALLBACK, dont_filter=True)
        self.crawler.stats.inc_value("robotstxt/request_count")
        try:
            response = yield self._download(request)
            yield call_deferred(self._call_override, self._parse_robots, None, response=response, netloc=netloc)
            if response.status >= 500 and "cached" not in response.flags:
                self._note_server_error(netloc, f"status {response.status}")
            else:
                self._setbacks.pop(netloc, None)
        except Exception:
            self._note_failure(Failure(), request, netloc, self.crawler.reactor.seconds() - began)
        parser = self._setbacks[netloc].rules if netloc in self._setbacks else self._parsers.setdefault(netloc, None)
        for waiter in self._waiting.pop(netloc):
            waiter.callback(parser)

    @inlineCallbacks
    def _download(self, request: Request) -> Steps[Response]:
        """Follows the redirects that a spider keeps for itself, and does not take a cached error for today's."""
        may_ask_again = not self.crawler.settings.getbool("HTTPCACHE_IGNORE_MISSING")
        for _ in range(1 + _MAX_REDIRECTS):
            response: Response = yield call_deferred(self.crawler.engine.download, request)
            meta, url = {"dont_obey_robotstxt": True}, None
            if response.status in REDIRECT_STATUSES:
                url = redirect_target(response.request or request, response)
            elif response.status >= 500 and "cached" in response.flags and may_ask_again:
                meta["dont_cache"], url = True, response.url
            if url is None:
                break
            request = request.replace(url=url, meta=meta, headers=None)
        return response

    def _parse_robots(self, response: Response, netloc: str, spider: Spider | None = None) -> None:
        self.crawler.stats.inc_value("robotstxt/response_count")
        self.crawler.stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        body = response.body
        if len(body) > _MAX_PARSED_BYTES:
            body = body[:_MAX_PARSED_BYTES].rpartition(b"\n")[0]
        self._parsers[netloc] = self._parserimpl.from_crawler(self.crawler, body)

    def _note_server_error(self, netloc: str, cause: str) -> None:
        if self._allows_on_server_error:
            self._setbacks.pop(netloc, None)
            return
        self._parsers.pop(netloc, None)
        earlier, rules = self._setbacks.get(netloc), _Unavailable(netloc, cause)
        count = earlier.server_errors + 1 if earlier else 1
        if count == 1:
            logger.error("%s", rules, extra={"spider": self.crawler.spider})
        # Refusals are quick, so one bad second would otherwise fail a whole queue.
        seconds = 0 if count < _ERRORS_BEFORE_A_REST else _REST_SECONDS
        self._setbacks[netloc] = _Setback(rules, self.crawler.reactor.seconds() + seconds, count)

    def _note_failure(self, failure: Failure, request: Request, netloc: str, seconds_spent: float) -> None:
        # In a closing crawl the host's pause hands the pages back to the scheduler.
        if getattr(failure.value, "failure_kind", None) == HOST_DOWN and self.crawler.engine.close_reason is None:
            self._note_server_error(netloc, HOST_DOWN)
            return
        self._setbacks.pop(netloc, None)
        if not failure.check(IgnoreRequest):
            logger.error(
                "Error downloading %(request)s: %(f_exception)s",
                {"request": request, "f_exception": failure.value},
                exc_info=failure_to_exc_info(failure),
                extra={"spider": self.crawler.spider},
            )
            self.crawler.stats.inc_value(f"robotstxt/exception_count/<class '{name_in_stats(type(failure.value))}'>")
            # Pages wait while the file is asked for, so one that hangs may take only a tenth of the time.
            until = self.crawler.reactor.seconds() + max(_REST_SECONDS, 10 * seconds_spent)
            self._setbacks[netloc] = _Setback(None, until)
