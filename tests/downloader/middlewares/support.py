from dataclasses import dataclass, field

import twscrape
from tests.support import crawl


@dataclass
class Outcome:
    responses: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    crawler: object = None

    @property
    def response(self):
        assert self.errors == []
        (only,) = self.responses
        return only

    @property
    def error(self):
        assert self.responses == []
        (only,) = self.errors
        return only

    def stat(self, key):
        return self.crawler.stats.get_value(key)


async def fetch(*requests, settings=None, together=False, **attributes):
    """Crawls requests or URLs, each once the one before has ended, and collects how they ended."""
    outcome = Outcome()
    waiting = [twscrape.Request(each) if isinstance(each, str) else each for each in requests]

    class Fetcher(twscrape.Spider):
        name = "fetcher"

        def start_requests(self):
            return [request for _ in range(len(waiting) if together else 1) for request in self.next_request()]

        def next_request(self):
            if not waiting:
                return []
            return [waiting.pop(0).replace(errback=self.failed)]

        def parse(self, response):
            outcome.responses.append(response)
            return self.next_request()

        def failed(self, failure):
            outcome.errors.append(failure.value)
            return self.next_request()

    spidercls = type("Fetcher", (Fetcher,), attributes)
    outcome.crawler, _ = await crawl(spidercls, {"HTTPERROR_ALLOW_ALL": True, "RETRY_BACKOFF": 0, **(settings or {})})
    return outcome


def redirect(location, status=302, **headers):
    return status, {"Location": location, **{name.replace("_", "-"): value for name, value in headers.items()}}, ""


def sent(site, name):
    """One header of each request that reached the site."""
    return [request.headers.get(name) for request in site.requests]


def in_turn(*pages):
    """A page that answers with each of `pages`, and then stays at the last."""
    remaining = list(pages)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def replacing(builtin, subclass, number):
    return {"DOWNLOADER_MIDDLEWARES": {builtin: None, subclass: number}}
