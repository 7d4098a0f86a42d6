from itemloaders.processors import MapCompose, TakeFirst

from tests.spiders.pages import page
from twscrape.base.items import Field, Item
from twscrape.http import Response
from twscrape.spiders.itemloader import ItemLoader


def absolute(url, loader_context):
    return loader_context["response"].urljoin(url)


class Book(Item):
    title = Field(input_processor=MapCompose(str.strip), output_processor=TakeFirst())
    links = Field(input_processor=MapCompose(absolute))


def test_fields_processors_context_and_nesting_work():
    loader = ItemLoader(Book(), response=page('<h1> Emma </h1><a href="/x"></a><nav><a href="/next"></a></nav>'))
    loader.add_xpath("title", "//h1/text()")
    loader.nested_css("nav").add_css("links", "a::attr(href)")
    assert loader.load_item() == Book(title="Emma", links=["http://a.test/next"])


def test_a_binary_response_still_allows_plain_values():
    loader = ItemLoader({}, response=page(b"\xff", cls=Response))
    loader.add_value("size", 1)
    assert loader.load_item() == {"size": [1]}
