import csv
import gzip
import io
import sys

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
from twscrape.http import HtmlResponse, Response, TextResponse, XmlResponse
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
        'id,name\n1,"é, b"\n2,c\n\x1a',
        "\ufeffsep=;\r\nid;name\r\n1;é, b\r\n2;c",
        '"sep=,",\nid,name\n1,"é, b"\n2,c',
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
        ("a,b,\n1,2,\n", "trailing delimiter"),
        ("a,b\nTotal,2\n", "line 2: this seems to hold totals"),
        ("a,b\na,b\n", "line 2: this repeats the header"),
        ('\ufeff"a",b\n\ufeff"a",b\n', "line 2: this repeats the header"),
        ('a,b,c\n1, "x, y"\n', "line 2: a space comes before a quote"),
        ('a,b\n1,"12" pipe\n', "line 2: text follows a closing quote"),
        ("<!DOCTYPE html>\n<p>Log in\n", "seems to be HTML"),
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


@pytest.mark.parametrize("title", ["Stock list\n", "Stock list,\n,\n", "Stock list\nMade on 1 May\n\n"])
def test_a_title_above_the_header_is_ignored_and_reported(title, caplog):
    assert list(csviter(page(title + 'id,name\n1,"é, b"\n2,c'))) == ROWS
    assert f"http://a.test/page, line {title.count(chr(10)) + 1}: this is used as the header" in caplog.text


def test_a_narrow_header_is_no_title():
    assert list(csviter("name\nJug\nBowl, large\nCup\nPan")) == [{"name": name} for name in ("Jug", "Cup", "Pan")]
    assert list(csviter("name\nJug,1\nBowl,2\nCup,3")) == []


@pytest.mark.parametrize(
    ("text", "warning"),
    [("id,price\n,EUR\nK1,3\nK2,4", "line 2: this seems to hold units"), ("Stock\na;b\n1;2\n3;4", "';' seems to")],
)
def test_what_only_later_rows_show_is_reported(text, warning, caplog):
    assert len(list(csviter(text))) == 3
    assert warning in caplog.text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bad", ['9,"Big jug', '"9,Big jug', '9,"Big ""jug""'])
@pytest.mark.parametrize("later", ['1,"é, b"\n2,c', "2,c", ""])
def test_an_unclosed_quote_costs_only_its_row(bad, later, end, caplog):
    rows = list(csviter(page(f'id,name\n0,"a\nb"\n{bad}\n{later}\n3'.replace("\n", end))))
    assert rows == [{"id": "0", "name": f"a{end}b"}, *(row for row in ROWS if f"{row['id']}," in later)]
    quote, short = caplog.messages
    assert quote.startswith("http://a.test/page, line 4: ignoring the row, because a quote opens")
    assert f"line {6 + later.count(chr(10))}: ignoring row" in short


def test_rereading_after_unclosed_quotes_is_bounded():
    with pytest.raises(ValueError, match=r"line 2\d: too many quotes are not closed"):
        list(csviter("a,b,c\n" + 'x",y,"z\n' * 2000))


@pytest.mark.parametrize("cls", [Response, TextResponse, HtmlResponse])
@pytest.mark.parametrize(
    ("name", "codec", "warning"),
    [
        ("<meta charset=koi8-r>thé", "utf-8", None),
        ("thé", "utf-16", None),
        (
            "Синяя чашка с золотым ободком",
            "cp1251",
            "http://a.test/page declares no encoding and is not UTF-8, so cp1251 was guessed",
        ),
    ],
)
def test_csv_is_decoded_zipped_or_not(name, codec, warning, cls, caplog):
    body = f"name\n{name}".encode(codec)
    for form in (body, gzip.compress(body)):
        assert list(csviter(page(form, cls=cls))) == [{"name": name}]
    assert caplog.messages == ([warning] * 2 if warning else [])


def test_a_stated_encoding_beats_the_guess(caplog):
    body, rows = "name\nŁ5".encode("cp1250"), [{"name": "Ł5"}]
    assert list(csviter(body, encoding="cp1250")) == rows
    assert list(csviter(page(body, cls=TextResponse).replace(encoding="cp1250"))) == rows
    assert list(csviter(page(body, cls=Response, headers={"Content-Type": "a/csv; charset=cp1250"}))) == rows
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (gzip.compress(b"id\n1\n")[:-9], "the stream ends early"),
        (gzip.compress(b"id\n" * 1000), r"maximum \(100 B\)"),
        (b"PK\x03\x04", "is a zip archive"),
    ],
    ids=["cut", "too large", "zip"],
)
def test_a_feed_that_cannot_be_unpacked_is_an_error(body, cause):
    with pytest.raises(ValueError, match=f"http://a.test/page.* {cause}"):
        list(CSVFeedSpider("rows", download_maxsize=100)._parse(page(body, cls=Response)))


def titles(body, iterator, **attributes):
    spider = XMLFeedSpider("nodes", iterator=iterator, **attributes)
    spider.parse_node = lambda response, node: node.xpath("text()").getall()
    return list(spider._parse(page(body, cls=XmlResponse)))


@pytest.mark.parametrize("iterator", ["iternodes", "xml"])
@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("&firm; cups &amp; jugs", "Mill & Sons cups & jugs"),
        ("Th&eacute;&nbsp;&lt;1&gt;", "Thé\xa0<1>"),
        ("R&D & co &#233;", "R&D & co é"),
        ("<![CDATA[<meta charset=koi8-r>é&nbsp;&]]>", "<meta charset=koi8-r>é&nbsp;&"),
    ],
)
def test_no_entity_takes_text_with_it(written, read, iterator, caplog):
    feed = f'<!DOCTYPE r [<!ENTITY firm "Mill &amp; Sons">]><r><item>{written}</item><item>&amp;</item></r>'.encode()
    assert titles(feed, iterator) == titles(gzip.compress(feed), iterator) == [read, "&"]
    assert caplog.messages == []


@pytest.mark.parametrize("iterator", ["iternodes", "xml"])
@pytest.mark.parametrize(
    ("body", "read", "warning"),
    [
        (b"<item>a &odd; b</item>", ["a &odd; b"], "line 3: the entity &odd; is unknown"),
        (b"<item>th\xe9</item>", ["th\ufffd"], "line 3: the byte 0xE9 could not be decoded as utf-8"),
        (b"<Item>a</Item>", [], "line 3: no element is called 'item', but one is 'Item'"),
    ],
)
def test_doubtful_xml_is_reported(body, read, warning, iterator, caplog):
    assert titles(b'\n<?xml version="1.0" encoding="UTF-8"?>\n<r>%b</r>' % body, iterator) == read
    assert f"http://a.test/page, {warning}" in caplog.text


def test_broken_markup_is_named_with_its_url_and_line(caplog):
    feed = "<r><item>a</item>\n<b =/><item>&amp;</item></r>"
    with pytest.raises(XMLSyntaxError, match=r"http://a.test/page: .*line 2"):
        titles(feed, "iternodes")
    assert titles(feed, "xml") == ["a", "&"]
    assert titles("junk", "xml") == []
    assert "http://a.test/page: The feed is damaged at line 2" in caplog.messages[0]
    assert len(caplog.messages) == 2


def test_expansion_is_bounded():
    levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(7))
    with pytest.raises(XMLSyntaxError, match=r"amplification|loop"):
        titles(f'<!DOCTYPE r [<!ENTITY e0 "text">{levels}]><r><item>&e7;</item></r>', "iternodes")


def test_external_parameter_entities_are_not_read(tmp_path):
    (tmp_path / "local").write_text('<!ENTITY e "local">')
    doctype = f'<!DOCTYPE r [<!ENTITY % p SYSTEM "{(tmp_path / "local").as_uri()}">%p;<!ENTITY e "own">]>'
    assert titles(f"{doctype}<r><item>&e;</item></r>", "iternodes") == ["&e;"]


@pytest.mark.parametrize(
    ("text", "warning"), [('{"error": "quota","code": 7}', "seems to be JSON"), ("Access denied\n", "server's message")]
)
def test_a_message_in_place_of_csv_is_reported(text, warning, caplog):
    assert (list(csviter(text)), warning in caplog.text) == ([], True)


def test_two_byte_order_marks_and_a_quoted_comma_are_ordinary(caplog):
    rows = list(csviter('\ufeffa,b\n1,"said, ""no"""\n'.encode("utf-8-sig")))
    assert (rows, caplog.messages) == ([{"a": "1", "b": 'said, "no"'}], [])


def test_a_nul_costs_at_most_its_row(caplog):
    cells = [row["a"] for row in csviter("a\nx\0\ny\n")]
    expected = (["x\0", "y"], False) if sys.version_info >= (3, 11) else (["y"], True)
    assert (cells, "line 2: ignoring the row" in caplog.text) == expected


@pytest.mark.parametrize("iterator", ["iternodes", "xml"])
def test_an_error_report_in_place_of_xml_is_reported(iterator, caplog):
    assert titles("<Error><Code>AccessDenied</Code></Error>", iterator) == []
    assert "this is an error report" in caplog.text


@pytest.mark.parametrize(("codec", "is_reported"), [("utf-8", True), ("cp1252", False)])
def test_a_charset_that_contradicts_a_true_declaration_is_reported(codec, is_reported, caplog):
    body = '<?xml version="1.0" encoding="UTF-8"?><item>é</item>'.encode(codec)
    (_,) = xmliter_lxml(page(body, cls=XmlResponse, headers={"Content-Type": "text/xml; charset=iso-8859-1"}), "item")
    assert ("though it declares UTF-8" in caplog.text) == is_reported
