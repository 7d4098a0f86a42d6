import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml.etree import XMLSyntaxError
from pytest_twisted import inlineCallbacks
from twisted.internet.defer import succeed
from twisted.internet.task import deferLater

from tests.spiders.pages import page
from tests.support import crawl
from twscrape.exceptions import NotSupported
from twscrape.http import Response, TextResponse, XmlResponse
from twscrape.spiders import CSVFeedSpider, XMLFeedSpider
from twscrape.spiders.iterators import csviter, xmliter_lxml

RSS = '<rss xmlns:g="urn:g"><item><id>é</id><g:price>1</g:price></item>text<item><id>2</id></item></rss>'
ROWS = [{"id": "1", "name": "é, b"}, {"id": "2", "name": "c"}]


def texts(nodes):
    return [node.xpath("string()").get() for node in nodes]


@pytest.mark.parametrize(
    "feed",
    [
        RSS,
        RSS.encode(),
        page(RSS, cls=Response),
        page(RSS.encode("utf-8-sig"), cls=XmlResponse),
        page(RSS.encode("utf-16"), cls=XmlResponse),
        page(f'\n<?xml version="1.0" encoding="iso-8859-1"?>{RSS}'.encode("latin-1"), cls=XmlResponse),
    ],
    ids=lambda feed: type(feed).__name__,
)
def test_xml_records_are_read_from_any_form(feed):
    assert [node.xpath("//id/text()").getall() for node in xmliter_lxml(feed, "item")] == [["é"], ["2"]]


def test_names_match_as_written_or_by_namespace():
    assert texts(xmliter_lxml(RSS, "g:price")) == ["1"]
    assert texts(xmliter_lxml(RSS, "price")) == []
    assert texts(xmliter_lxml('<feed xmlns="urn:a"><entry>1</entry></feed>', "entry")) == ["1"]
    assert [node.xpath("//p:price/text()").get() for node in xmliter_lxml(RSS, "price", "urn:g", "p")] == ["1"]


def test_a_nested_record_stays_in_its_parent():
    assert texts(xmliter_lxml("<r><item><a>1</a><item>2</item></item></r>", "item")) == ["2", "12"]


def test_external_entities_are_not_read(tmp_path):
    (tmp_path / "local").write_text("local")
    feed = f'<!DOCTYPE r [<!ENTITY e SYSTEM "{(tmp_path / "local").as_uri()}">]><r><item>a&e;</item></r>'
    assert texts(xmliter_lxml(feed, "item")) == ["a&e;"]


def test_a_cut_feed_is_an_error_after_its_whole_records():
    nodes = xmliter_lxml(RSS[:-20], "item")
    assert texts([next(nodes)]) == ["é1"]
    with pytest.raises(XMLSyntaxError, match="line 1"):
        next(nodes)


@pytest.mark.parametrize(
    "text",
    [
        'id,name\n1,"é, b"\n2,c',
        '\ufeffid,name\r\n1,"é, b"\r\n2,c\r\n',
        'id,name\r1,"é, b"\r2,c\r',
        '\n,\nid,name\n\n1,"é, b"\n2,c\n,\n \n',
    ],
)
@pytest.mark.parametrize("cls", [Response, TextResponse])
def test_csv_is_read_as_people_save_it(text, cls, caplog):
    assert list(csviter(page(text, cls=cls))) == ROWS
    assert caplog.messages == []


@given(st.lists(st.text('a,"\r\n é\u2028')))
def test_written_values_come_back_whole(values):
    file = io.StringIO()
    csv.writer(file).writerows([("k", "v"), *enumerate(values)])
    assert [row["v"] for row in csviter(file.getvalue())] == values


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("a,b\n1,2\n3\n", "ignoring row 3 (length: 1, should be: 2)"),
        ("a;b\n1;2\n", "';' seems to separate its columns: set the delimiter"),
        ("Report,,\na,b,c\n", "leaves columns unnamed"),
        ("a,a\n1,2\n", "repeats 'a'"),
        ("a, b\n1, 2\n", "spaces around its names"),
    ],
)
def test_doubtful_csv_is_reported(text, warning, caplog):
    assert len(list(csviter(text))) == 1
    assert warning in caplog.text


def test_only_text_and_responses_are_feeds():
    with pytest.raises(TypeError, match="must be Response, str or bytes, not int"):
        list(csviter(1))


class Products(XMLFeedSpider):
    name = "products"
    namespaces = [("n", "urn:g")]

    def parse_node(self, response, selector):
        return {"id": selector.xpath("id/text()").get(), "price": selector.xpath("n:price/text()").get()}


@pytest.mark.parametrize(("iterator", "price"), [("iternodes", "1"), ("xml", "1"), ("html", None)])
def test_each_xml_iterator_gives_the_nodes(iterator, price):
    outputs = Products(iterator=iterator)._parse(page(RSS, cls=XmlResponse))
    assert list(outputs) == [{"id": "é", "price": price}, {"id": "2", "price": None}]


def test_itertag_may_use_the_spiders_own_prefix():
    spider = Products(itertag="n:price", parse_node=lambda response, node: texts([node]))
    assert list(spider._parse(page(RSS, cls=XmlResponse))) == ["1"]


def test_an_unknown_iterator_is_named():
    with pytest.raises(NotSupported, match="'sax'"):
        Products(iterator="sax")._parse(page(RSS))


def test_the_csv_spider_applies_its_options_and_hooks():
    class Rows(CSVFeedSpider):
        name = "rows"
        delimiter, quotechar, headers = ";", "'", ["id", "name"]

        def adapt_response(self, response):
            return response.replace(body=response.body.partition(b"\n")[2])

        def parse_row(self, response, row):
            return row

        def process_results(self, response, results):
            return [*results, "end"]

    assert list(Rows()._parse(page("Title\n1;'é, b'\n2;c", cls=TextResponse))) == [ROWS[0], "end", ROWS[1], "end"]


def test_a_cell_may_be_larger_than_the_csv_modules_limit():
    limit = csv.field_size_limit()
    rows = csviter(f"id,text\n1,{'x' * (limit + 1)}\n2,y\n")
    assert len(next(rows)["text"]) == limit + 1
    assert csv.field_size_limit() == limit
    assert list(rows) == [{"id": "2", "text": "y"}]


class AwaitingRows(CSVFeedSpider):
    name = "rows"
    start_urls = ["data:text/csv,id%0A1%0A2"]

    async def parse_row(self, response, row):
        return await deferLater(self.crawler.reactor, 0, dict, row)


class StreamingNodes(XMLFeedSpider):
    name = "nodes"
    start_urls = ["data:text/xml,<r><item>1</item><item>2</item></r>"]

    async def parse_node(self, response, selector):
        yield await deferLater(self.crawler.reactor, 0, dict, id=selector.xpath("text()").get())


@pytest.mark.parametrize("spidercls", [AwaitingRows, StreamingNodes])
@inlineCallbacks
def test_a_records_method_may_be_async(spidercls):
    class Doubling(spidercls):
        def process_results(self, response, results):
            return [{"id": item["id"] * 2} for item in results]

    assert (yield crawl(spidercls))[1] == [{"id": "1"}, {"id": "2"}]
    assert (yield crawl(Doubling))[1] == [{"id": "11"}, {"id": "22"}]


def test_a_deferred_from_a_plain_method_is_refused_clearly():
    class Deferring(CSVFeedSpider):
        def parse_row(self, response, row):
            return succeed(row)

    with pytest.raises(TypeError, match="must be async def"):
        list(Deferring("rows").parse_rows(page("id\n1", cls=TextResponse)))
