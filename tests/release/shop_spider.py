"""The user's program behind the samples. Stored jobs name its classes and methods, so it may only grow."""

import json
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path
from uuid import UUID

import twscrape
from twscrape.feeds import BlockingFeedStorage
from twscrape.http import FormRequest, Headers, JsonRequest, Link, Request, XmlRpcRequest

SHOP = "http://shop.localhost"
PAGES = range(1, 13)

Size = namedtuple("Size", "width height")


class Cover(Enum):
    HARD = "hard"


class Book(twscrape.Item):
    title = twscrape.Field()


@dataclass
class Author:
    name: str


class SignedRequest(Request):
    def __init__(self, *args, signature=None, **kwargs):
        super().__init__(*args, **kwargs)
        self.signature = signature


RICH = {
    "plain": [None, True, 2**70, 1.5, "Ünï", b"\x00\xff", bytearray(b"a"), Decimal("1.10"), UUID(int=7), Path("a/b")],
    "times": [date(2024, 2, 29), time(1, 2), datetime(2024, 1, 2, 3, tzinfo=timezone.utc), timedelta(1, 2, 3)],
    "containers": [(1, 2), {3}, frozenset({4}), deque([5], 2), OrderedDict(b=1, a=2), Counter("aab"), {(1, 2): "$"}],
    "others": [defaultdict(list, a=[1]), Headers({"A": "b"}), Link(f"{SHOP}/", "Home", "top", nofollow=True)],
    "own": [Size(1, 2), Cover.HARD, Book(title="Emma"), Author("Austen")],
}


def book(sku, title):
    return {"sku": sku, "title": title, "price": Decimal("7.50")}


class Fussy:
    def process_item(self, item):
        if item["sku"] == "cursed":
            raise ValueError("cursed")
        return item


class Outbox(BlockingFeedStorage):
    """Stands for a remote store, which is down while there is no folder ``outbox``."""

    def __init__(self, uri):
        self.path = Path("outbox", uri.rpartition("/")[2])

    def _store_in_thread(self, file):
        with file:
            file.seek(0)
            self.path.write_bytes(file.read())


class Shop(twscrape.Spider):
    """Pages go in their order, and the unusual requests last, so that those wait in a half-done job."""

    name = "shop"
    custom_settings = {
        "CONCURRENT_REQUESTS": 1,
        "ITEM_PIPELINES": {
            Fussy: 100,
            "twscrape.pipelines.ValidatePipeline": 200,
            "twscrape.pipelines.DedupPipeline": 300,
            "twscrape.pipelines.DatabasePipeline": 400,
        },
        "REQUIRED_FIELDS": ["title"],
        "ITEM_KEY": "sku",
    }

    async def start(self):
        yield book("start", "From start()")
        yield Request(f"{SHOP}/login", self.logged_in, dont_filter=True)

    def logged_in(self, response):
        for number in PAGES:
            yield self.page_request(number)
        last = {"url": f"{SHOP}/echo", "callback": self.echoed, "priority": -100}
        yield FormRequest(formdata={"q": "é &"}, cb_kwargs={"sku": "form"}, **last)
        yield JsonRequest(data={"q": [1]}, method="PUT", cb_kwargs={"sku": "json"}, **last)
        yield XmlRpcRequest(body="<call/>", cb_kwargs={"sku": "rpc"}, **last)
        yield SignedRequest(
            f"{SHOP}/echo?rich",
            self.unpacked,
            signature="Jane",
            headers={"Content-Type": "text/rich"},
            cookies={"own": "1"},
            flags=["flagged"],
            encoding="latin-1",
            meta={"rich": RICH, "then": self.echoed},
            priority=-200,
        )
        yield Request(f"{SHOP}/missing", errback=self.missed, priority=-100)

    def page_request(self, number):
        return Request(f"{SHOP}/page?{number}", self.page, cb_kwargs={"number": number}, priority=-number)

    def page(self, response, number):
        if hasattr(self, "state"):
            self.state.setdefault("pages", deque()).append(number)
        yield book(f"page-{number}", response.text)
        yield self.page_request(1)
        # Once before any stop and once after, so that each count has to be carried over.
        if number in (2, 11):
            yield book("page-1", "A repeat")
            yield book(f"untitled-{number}", None)
            yield book("cursed", "Cursed")
            raise RuntimeError("a mistake in the spider")

    def echoed(self, response, sku):
        yield book(sku, f"{type(response.request).__name__} {response.text}")

    def unpacked(self, response):
        request = response.request
        assert repr(request.meta["rich"]) == repr(RICH)
        assert (request.signature, request.flags, request.encoding) == ("Jane", ["flagged"], "latin-1")
        yield from request.meta["then"](response, "rich")

    def missed(self, failure):
        yield book("missing", f"Status {failure.value.response.status}")

    def closed(self, reason):
        Path("pages.json").write_text(json.dumps(list(getattr(self, "state", {}).get("pages", []))))
