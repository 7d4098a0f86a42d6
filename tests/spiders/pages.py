"""Responses and outputs for tests that need no crawl."""

from twisted.internet.defer import Deferred

from twscrape.http import HtmlResponse, Request


def page(body=b"", url="http://a.test/page", cls=HtmlResponse, meta=None, **kwargs):
    body = body.encode() if isinstance(body, str) else body
    return cls(url, body=body, request=Request(url, meta=meta), **kwargs)


def read_async(outputs):
    """Every output of an asynchronous iterable that never has to wait."""

    async def collect():
        return [output async for output in outputs]

    results = []
    Deferred.fromCoroutine(collect()).addBoth(results.append)
    if not isinstance(results[0], list):
        results[0].raiseException()
    return results[0]


def urls(outputs):
    return [output.url if isinstance(output, Request) else output for output in outputs]
