import pickle
from dataclasses import dataclass

import attrs
import pydantic
import pytest
from pytest_twisted import inlineCallbacks

from tests.support import PlainSpider, crawl
from twscrape import Field, Item
from twscrape.base.items import ItemAdapter


class Named(Item):
    name = Field(label="Name")


class Book(Named):
    price = Field()
    author = Field()


@dataclass
class Record:
    name: str


@attrs.define
class Attributed:
    name: str


class Model(pydantic.BaseModel):
    name: str


def test_an_item_takes_only_declared_fields():
    book = Book(name="A")
    assert list(Book.fields) == ["name", "price", "author"]
    assert ItemAdapter(book).get_field_meta("name") == {"label": "Name"}
    assert pickle.loads(pickle.dumps(book)) == book.deepcopy() == {"name": "A"}
    with pytest.raises(KeyError, match="Book does not support field: colour"):
        book["colour"] = 1
    with pytest.raises(AttributeError, match="Use item"):
        book.name = "B"


@inlineCallbacks
def test_every_item_type_is_one_item_when_returned_alone():
    kinds = [dict, Book, Record, Attributed, Model]

    class Spider(PlainSpider):
        start_urls = [f"data:,{number}" for number in range(len(kinds))]

        def parse(self, response):
            return kinds[int(response.text)](name="A")

    _, items = yield crawl(Spider)
    assert {type(item) for item in items} == set(kinds)
    assert [ItemAdapter(item).asdict() for item in items] == [{"name": "A"}] * len(kinds)
