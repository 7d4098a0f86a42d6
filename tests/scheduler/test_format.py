import dataclasses
import enum
import json
import re
import sys
import threading
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from types import ModuleType
from typing import Annotated
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import PlainSpider, make_crawler
from twscrape import Item, Request
from twscrape.base.items import Field
from twscrape.base.settings import Settings
from twscrape.downloader.middlewares.cookies import CookiesMiddleware
from twscrape.exceptions import ConfigurationError
from twscrape.http import FormRequest, Headers, JsonRequest, Link, Response, Selector, XmlRpcRequest
from twscrape.http.request import origin_of
from twscrape.job.cookies import Cookies
from twscrape.job.requests import decode_request, encode_request
from twscrape.job.values import Unserializable, Values


class Book(Item):
    title = Field()


@dataclasses.dataclass(frozen=True, slots=True)
class Offer:
    price: Decimal
    book: Book | None = None

    def __post_init__(self):
        built.append(self)


@attrs.define
class Shelf:
    books: list


class Review(pydantic.BaseModel):
    stars: int


class Colour(enum.IntEnum):
    RED = 1


class Rendered(Request):
    def __init__(self, url, *, wait, **options):
        super().__init__(url + "#once", **options)
        self.wait = wait


class Methods(PlainSpider):
    def parse_book(self, response):
        pass

    def __private(self, failure):
        pass

    @staticmethod
    def helper():
        pass

    @property
    def trap(self):
        raise AssertionError


Point = namedtuple("Point", "x y")
built = []
spider = Methods()
values = Values(spider)

atoms = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.just("$"), st.binary()),
    *(st.decimals(allow_nan=False), st.dates(), st.datetimes(), st.times(), st.timedeltas(), st.uuids()),
)
nested = st.recursive(
    atoms,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(atoms | st.tuples(atoms), inner),
    max_leaves=10,
)


@given(nested)
def test_nested_values_come_back_with_their_types(value):
    text = values.dumps(value)
    assert text.isascii()
    assert repr(values.loads(text)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        *({1, "a", (2,)}, frozenset("ab"), bytearray(b"\xff"), deque([1], 3), 10**5000, "\udc80", {"$": ["set", []]}),
        *(OrderedDict(b=1, a=2), Counter("aab"), defaultdict(list, a=[1]), Headers({"A": ["1", "2"]}), Path("a/b")),
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
        *(datetime(2024, 1, 1, tzinfo=timezone.utc), time(1, tzinfo=timezone(timedelta(hours=-3))), date.min),
        *(Book(title=("a",)), Offer(Decimal("1.10"), Book(title="b")), Shelf([Book()]), Review(stars=3)),
        *(Colour.RED, Point(1, (2,)), Link("http://a/", "text"), UUID(int=5), spider.parse_book),
        *(Book, Colour, Methods, Methods.helper, Annotated[Offer, ("US", 1)], float, make_crawler),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_people_keep_in_meta(value):
    built.clear()
    back = values.loads(values.dumps(value))
    assert (back == value, type(back), built) == (True, type(value), [])
    for detail in ("tzinfo", "fold", "maxlen", "default_factory"):
        assert getattr(back, detail, None) == getattr(value, detail, None)


def test_text_from_lxml_is_text():
    (smart,) = Selector(text="<p>a</p>").root.xpath("//p/text()")
    assert values.loads(values.dumps([smart])) == ["a"]


def local_item():
    @dataclasses.dataclass
    class Local:
        pass

    return Local()


def cycle():
    members = []
    members.append((members,))
    return members


@pytest.mark.parametrize(
    ("value", "named"),
    [
        (threading.Lock(), "a lock"),
        (lambda: None, "<lambda>, which is not a method of the spider"),
        (json.loads, "json:loads, which is not in the spider's package"),
        (threading.Thread, "threading:Thread, which is not in the spider's package"),
        (Methods(), "a Methods, whose class is not in STORABLE_TYPES"),
        (Methods().parse_book, "not a method of the spider"),
        (local_item(), "cannot be found by its name"),
        (cycle(), "contains itself"),
        (defaultdict(lambda: 1), "a defaultdict of"),
    ],
    ids=["lock", "lambda", "function", "class", "object", "another spider", "local class", "cycle", "factory"],
)
def test_what_cannot_be_stored_is_named(value, named):
    with pytest.raises(Unserializable, match=named):
        values.dumps({"key": value})


@pytest.mark.parametrize(
    "tagged",
    [
        ["object", ["subprocess:Popen", {"args": "true"}]],
        ["object", ["this:Anything", {}]],
        ["enum", ["os:getcwd", None]],
        ["namedtuple", ["builtins:tuple", []]],
        ["object", [f"{__name__}:Methods", {}]],
        ["code", "os:system"],
        ["code", "builtins:eval"],
        ["code", "builtins:type"],
        ["code", "subprocess:Popen"],
        ["code", "this:anything"],
        ["code", f"{__name__}:json.loads"],
        ["code", f"{__name__}:spider"],
        ["code", "twscrape.base.loading:load_object"],
        ["listed", ["pickle:loads", ""]],
        ["unheard of", []],
        ["method", "trap"],
        ["method", "__init__"],
    ],
    ids=str,
)
def test_reading_builds_only_data_and_imports_nothing(tagged):
    with pytest.raises(
        ValueError, match=r"not a class that may|is not (loaded|in the)|has no (method|functions)|newer"
    ):
        values.loads(json.dumps({"$": tagged}))
    assert "this" not in sys.modules


class Basket:
    __slots__ = ("__dict__", "__owner")

    def __init__(self, *books):
        built.append(self)
        self.__owner, self.books = "me", books


class Trolley(Basket):
    pass


class Tags(list):
    pass


def with_types(*entries):
    return Values(spider, Settings({"STORABLE_TYPES": list(entries)}))


def test_listed_types_come_back_without_their_constructors_and_only_while_listed():
    listing = with_types(f"{__name__}.Basket", json.dumps, (re.Pattern, lambda found: found.pattern, "re.compile"))
    text = listing.dumps([Trolley(Book(title="a")), json.dumps, re.Pattern])
    built.clear()
    trolley, *code = listing.loads(text)
    assert (type(trolley), trolley.books, trolley._Basket__owner) == (Trolley, (Book(title="a"),), "me")
    assert (code, built) == ([json.dumps, re.Pattern], [])
    with pytest.raises(ValueError, match="STORABLE_TYPES no longer lists it"):
        values.loads(text)


def test_code_from_a_module_that_the_next_run_would_lack_is_not_stored(monkeypatch):
    listing, late = with_types(Basket), ModuleType(f"{__name__}_late")
    late.Basket = Basket
    monkeypatch.setitem(sys.modules, late.__name__, late)
    exec("class Cart(Basket): pass\nclass Page: pass\ndef clean(): pass", vars(late))
    for value in (late.Page, late.clean, late.Cart(), Annotated[str, late.Page]):
        with pytest.raises(Unserializable, match=r"_late:\w+, which has to be imported at the top"):
            listing.dumps(value)
    with pytest.raises(Unserializable):  # Nor by a second crawl in this process.
        with_types().dumps(late.Page)
    listing = with_types(late.Page)
    assert listing.loads(listing.dumps(late.Page)) is late.Page


def test_a_class_that_is_more_than_its_attributes_needs_its_own_functions():
    for cls, value in [(Tags, Tags("a")), (re.Pattern, re.compile("a"))]:
        with pytest.raises(Unserializable, match="give STORABLE_TYPES a triple"):
            with_types(cls).dumps(value)
    listing = with_types((Tags, tuple, Tags))
    back = listing.loads(listing.dumps(Tags([Tags("a")])))
    assert (back, type(back), type(back[0])) == ([["a"]], Tags, Tags)
    for dump, cause in [(lambda tags: 1 / 0, "ZeroDivisionError"), (Tags, "contains itself")]:
        with pytest.raises(Unserializable, match=cause):
            with_types((Tags, dump, Tags)).dumps(Tags())


@pytest.mark.parametrize("entry", ["no.such.Class", "re.Nothing", "Tags", "re.I", 5, (Tags, tuple), (len, len, len)])
def test_a_bad_entry_is_named(entry):
    with pytest.raises(
        ConfigurationError, match=f"STORABLE_TYPES: {re.escape(repr(entry))} is not a class or function"
    ):
        with_types(entry)


def described(request):
    return type(request), {name: getattr(request, name) for name in request.attributes}, vars(request)


def with_attribute():
    request = Request("http://a/")
    request.mark = (1,)
    return request


@pytest.mark.parametrize(
    "request_",
    [
        Request("http://a/"),
        Request(
            "http://a/é?q=é",
            spider.parse_book,
            "PUT",
            {"A": [b"\xff", "2"], "B": None},
            b"\x00\xff",
            [{"name": "a", "value": b"b"}],
            {"book": Book(title="t"), 1: 2},
            "latin-1",
            -5,
            True,
            spider._Methods__private,
            ["flag"],
            {"pair": (1, 2)},
        ),
        Request("http://a/b c", meta={"verbatim_url": True}),
        FormRequest("http://a/", formdata={"a": "b c"}),
        JsonRequest("http://a/", data={"b": 1}, dumps_kwargs={"indent": 2}),
        Rendered("http://a/", wait=timedelta(seconds=2)),
        with_attribute(),
    ],
    ids=["bare", "everything", "verbatim", "form", "json", "subclass", "attribute"],
)
def test_requests_come_back_whole(request_):
    back = decode_request(encode_request(request_, values), Values(spider))
    assert described(back) == described(request_)
    assert origin_of(back) == origin_of(request_)


def test_the_first_format_stays_readable():
    request = decode_request('[1,"http://a/",{"c":"parse_book","p":2,"m":{"a":{"$":["tuple",[1]]}}}]', values)
    assert (request.callback, request.priority, request.meta) == (spider.parse_book, 2, {"a": (1,)})


def test_a_cookie_just_received_outlives_another_workers_older_one():
    def worker(cookie):
        middleware = CookiesMiddleware()
        cookies = Cookies(middleware, Values(None))
        request = Request("http://shop.example/")
        middleware.process_response(request, Response(request.url, headers={"Set-Cookie": cookie}))
        return middleware.jars[None], cookies

    (guest_jar, guest), (member_jar, member) = worker("session=guest"), worker("session=member")
    member.adopt(guest.take_changes().items())
    guest.adopt(member.take_changes().items())
    assert [cookie.value for jar in (guest_jar, member_jar) for cookie in jar] == ["member", "member"]


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match=r"newer twscrape \(format 2\)"):
        decode_request('[2,"http://a/",{}]', values)


@pytest.mark.parametrize(
    ("cls", "module"),
    [(FormRequest, "forms"), (JsonRequest, "rpc"), (XmlRpcRequest, "rpc")],
    ids=["form", "json", "xml"],
)
def test_a_built_in_class_is_stored_by_its_public_path_and_loads_by_its_private_one(cls, module):
    values = Values(None)
    text = encode_request(cls("http://a.test/"), values)
    assert f'"class":"twscrape.http:{cls.__name__}"' in text
    released = text.replace("twscrape.http:", f"twscrape.http.{module}:")
    assert [type(decode_request(each, values)) for each in (text, released)] == [cls, cls]
