"""``engine.download()``: a request that goes past the scheduler and the Scraper."""

from typing import TYPE_CHECKING, cast

from twisted.internet.defer import inlineCallbacks

from twscrape.base.awaiting import Steps, call_deferred
from twscrape.engine.request_runner import RequestRunner
from twscrape.http import NO_CALLBACK, Request, Response

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler


@inlineCallbacks
def download(crawler: "Crawler", runner: RequestRunner, first: Request) -> Steps[Response]:
    """Follows the request's redirects and retries."""
    result: object = first
    runner.enter(first)
    try:
        while isinstance(request := result, Request):
            yield runner.back_off(request)
            result = runner.announce((yield call_deferred(crawler.engine.downloader.fetch, request)), request)
        _count(crawler, first, cast(Response, result).status, None)
        return cast(Response, result)
    except Exception as error:
        _count(crawler, first, 0, error)
        raise
    finally:
        runner.leave(first)


def _count(crawler: "Crawler", request: Request, status: int, error: Exception | None) -> None:
    """A component's own request is left to it: robots.txt is no page, and media has rules of its own."""
    if request.callback is not NO_CALLBACK:
        crawler.pages.count_download(request, status, error)
