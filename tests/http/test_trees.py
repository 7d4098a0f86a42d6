"""What holds on either tree, and what a crawl's HTML_PARSER does."""

import copy
import inspect
import pickle

import pytest
from lxml import etree
from lxml.html import HtmlElement
from parsel.selector import CannotRemoveElementWithoutParent, CannotRemoveElementWithoutRoot
from parsel.xpathfuncs import set_xpathfunc

from twscrape.exceptions import ConfigurationError
from twscrape.http import FormRequest, HtmlResponse, Selector, XmlResponse
from twscrape.http.linkextractors import LinkExtractor, LxmlParserLinkExtractor
from twscrape.http.response import use_parser
from twscrape.http.trees import parser_named
from twscrape.spiders.itemloader import ItemLoader
from twscrape.testing import saved_response

pytest.importorskip("turbohtml", reason="needs Python 3.11")

SHOP = """<!DOCTYPE html><html><head><title>Shop</title></head><body><!--top--><ul id="books">
<li class="book new" data-n="1">A<script>x</script>B <a href="a.html" rel="nofollow">first <b>book</b></a></li>
<li class="book" data-n="2">£12.50 <a href=" /b?x=é ">second</a><img src="b.png"></li></ul></body></html>"""


@pytest.fixture(params=["lxml", "html5", "compare"])
def page(request):
    return lambda text=SHOP: saved_response(text, "http://a.test/shop/", html_parser=request.param)


def html5(text):
    return saved_response(text, html_parser="html5")


def test_the_selector_api(page):
    shop = page()
    assert shop.css("li.book::attr(data-n)").getall() == ["1", "2"]
    assert shop.css("li").css("a ::text").getall() == ["first ", "book", "second"]
    assert shop.css("li")[0].css(".new").attrib == {"class": "book new", "data-n": "1"}
    assert shop.css("li")[0].css("ul a") == []
    assert shop.css("li:contains('£')::text").re_first(r"[\d.]+") == "12.50"
    assert shop.css("b").get() == "<b>book</b>"
    assert shop.xpath("//li[@data-n=$n]/a/text()", n=2).get() == "second"
    assert shop.xpath("//li[has-class('new', 'book')]/@data-n").getall() == ["1"]
    assert shop.xpath(r"//a[re:test(@href, '^\w\.HTML$', 'i')]/b/text()").get() == "book"
    assert shop.xpath("set:difference(//li, //li[img])/@data-n").getall() == ["1"]
    assert [shop.xpath(query).get() for query in ("count(//li)", "1 = 2", "//comment()", "..")] == [
        *("2.0", "0", "<!--top-->", None)
    ]
    assert shop.css("title::text").xpath(".").get() == "Shop"
    assert repr(shop.xpath("//b")[0]) == "<Selector query='//b' data='<b>book</b>'>"


def test_queries_that_only_lxml_knows(page):
    assert page().xpath("//a[re:test(., '(?<=first )b')]/@href").getall() == ["a.html"]
    assert page().xpath("re:match(//title, 'S(h)')/text()").getall() == ["Sh", "h"]
    assert page().xpath("m:max(//@data-n)", namespaces={"m": "http://exslt.org/math"}).get() == "2.0"
    set_xpathfunc("parent-tag", lambda context: context.context_node.getparent().tag)
    try:
        assert page().css("b").xpath("parent-tag()").get() == "a"
    finally:
        set_xpathfunc("parent-tag", None)


@pytest.mark.parametrize("query", ["//[", "//unknown:a", "$missing", "//li[has-class()]"])
def test_a_bad_query_is_refused(page, query):
    with pytest.raises(ValueError, match="XPath error"):
        page().xpath(query)


def test_drop_joins_the_text_around(page):
    shop = page()
    script = shop.css("script")
    script.drop()
    assert shop.css("li::text").get() == "AB "
    assert shop.css("script") == []
    assert shop.selector.root.find(".//script") is None
    assert script.css("::text").getall() == ["x"]
    with pytest.raises(CannotRemoveElementWithoutParent):
        page().selector.drop()
    with pytest.raises(CannotRemoveElementWithoutRoot):
        page().css("li::text").drop()


def test_root_is_lxmls_and_its_edits_show_in_later_queries(page):
    shop = page()
    first, second = shop.css("li")
    assert isinstance(first.root, HtmlElement)
    assert first.root.getnext() is second.root
    etree.strip_tags(first.root, "b")
    shop.selector.root.make_links_absolute()
    assert first.css("b") == []
    assert first.css("a::attr(href)").get() == "http://a.test/shop/a.html"


def test_root_takes_what_lxml_refuses_to_be_given():
    text = '<p {x :a=1>a\x0cb\x01<!--c--d---><?e?><x"y>f</x"y><template><i>g</i></template>'
    root = html5("<p>").replace(body=text).css("p")[0].root
    assert (root.text, dict(root.attrib), root.text_content()) == ("a b\ufffd", {":a": "1"}, "a b\ufffdfg")


def test_a_subclass_gets_the_pages_tree_and_its_own_class():
    class Mine(Selector):
        pass

    (cell,) = Mine(html5("<table><tr><td>1")).css("tbody td")
    assert (type(cell), cell.get()) == (Mine, "<td>1</td>")


def test_links_and_follow(page):
    shop = page()
    links = [(link.url, link.text, link.nofollow) for link in LinkExtractor().extract_links(shop)]
    assert links == [("http://a.test/shop/a.html", "first book", True), ("http://a.test/b?x=%C3%A9", "second", False)]
    pictures = LinkExtractor(tags="*", attrs=("src", "href"), restrict_css="li + li", deny_extensions=[])
    assert [link.url for link in pictures.extract_links(shop)] == [links[1][0], "http://a.test/shop/b.png"]
    assert [request.url for request in shop.follow_all(css="a, b")] == [url for url, *_ in links]
    with pytest.raises(ValueError, match="got <b>"):
        shop.follow(shop.css("b")[0])


def test_an_overridden_iter_links_gets_lxmls_elements(page):
    class Last(LxmlParserLinkExtractor):
        def _iter_links(self, document):
            return list(super()._iter_links(document.body))[-1:]

    assert [link.text for link in Last().extract_links(page())] == ["second"]


@pytest.mark.parametrize("where", [{}, {"formid": "f"}, {"formcss": "[name=user]"}])
@pytest.mark.parametrize(
    "layout", ["<form id=f method=post>{}</form>", "<table><form id=f method=post><tr><td>{}</td></tr></form></table>"]
)
def test_forms(page, layout, where):
    fields = (
        "<input type=hidden name=token value=t><input name=user><select name=s><option>1<option selected>2</select>"
    )
    request = FormRequest.from_response(page(layout.format(fields)), formdata={"user": "u"}, **where)
    assert (request.method, request.body) == ("POST", b"token=t&s=2&user=u")


def test_a_form_is_found_by_the_browsers_path():
    login = html5("<table><tr><td><form action=/in><input name=a value=1></form></table>")
    assert FormRequest.from_response(login, formcss="tbody form").url == "http://example.com/in?a=1"


@pytest.mark.parametrize("name", ["lxml", "html5"])
def test_loaders_share_the_pages_tree_and_not_its_edits(name):
    class Counting:
        times = 0

        def parse(self, response):
            self.times += 1
            return parser_named(name).parse(response)

    shop, parser = saved_response(SHOP), Counting()
    use_parser(shop, parser)
    books = shop.css("li")
    first, second = ItemLoader({}, response=shop), ItemLoader({}, response=shop)
    nested = first.nested_css("li")
    books.css("script").drop()
    second.selector.root.body.clear()
    nested.add_css("scripts", "script::text")
    assert (first.load_item(), second.get_css("li"), books.css("script"), len(books.css("a"))) == (
        *({"scripts": ["x"]}, [], [], 2),
    )
    assert parser.times == 1
    assert ItemLoader({}, response=shop).get_css("script::text") == ["x"]


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda page: pickle.loads(pickle.dumps(page))])
def test_a_copied_page_answers_as_the_original_does(page, clone):
    original = page("<table><tr><td>1")
    cells = original.css("tbody td").getall()
    assert clone(original).css("tbody td").getall() == cells


def test_a_replaced_page_keeps_its_parser_and_a_parsed_one_can_be_pickled():
    response = html5("<p>").replace(body="<table><tr><td>1")
    assert response.css("tbody td::text").get() == "1"
    assert pickle.loads(pickle.dumps(response)).css("td::text").get() == "1"
    assert response.replace(cls=XmlResponse, body="<A><link>x</link></A>").xpath("/A/link/text()").get() == "x"


@pytest.mark.parametrize("body", [b"\xef\xbb\xbf<p>\xc3\xa9</p>", b"<p>\xff</p>", b"\xc2\xa0<p>a\x00</p>\xc2\xa0", b""])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_lxml_is_given_what_parsel_would_give_it(body, encoding):
    response = HtmlResponse("http://a.test/", body=body, encoding=encoding)
    assert response.selector.get() == Selector(text=response.text).get()


@pytest.mark.parametrize("opening", ["<div>", "<b>", "<table><tr><td>"])
def test_deep_nesting_is_flattened_and_nothing_is_lost(opening, caplog):
    deep = html5(opening * 10_000 + "<i>last")
    assert deep.css("::text").getall() == ["last"]
    assert "<200 http://example.com/> is nested too deeply" in caplog.text
    assert float(deep.xpath("count(//i/ancestor::*)").get()) <= 512
    assert "last" in deep.selector.get()
    assert deep.selector.root.text_content() == "last"


@pytest.mark.parametrize("before", [0, 1, 380, 447, 1000])
def test_one_level_too_many_is_reported_wherever_it_is(before, caplog):
    html5("<br>" * before + "<div>" * 512 + "</div>" * 512 + "<br>" * 1000).css("br")
    assert "is nested too deeply" in caplog.text


@pytest.mark.parametrize("parser", ["lxml", "html5"])
@pytest.mark.parametrize(
    ("head", "base"), [("", "http://example.com/"), ("<base href=/é/>", "http://example.com/%C3%A9/")]
)
def test_lxmls_elements_know_the_pages_base(parser, head, base):
    response = saved_response(f"{head}<a href=x>x</a>", "http://example.com/", html_parser=parser)
    links = [response.css("a")[0], Selector(response).css("a")[0]]
    assert [link.root.base_url for link in links] == [base, base]


def test_a_page_at_the_greatest_depth_is_whole(caplog):
    assert html5("<div>" * 508 + "<i>last").css("i::text").get() == "last"
    assert not caplog.records


def test_unclosed_formatting_tags_cannot_multiply_a_page():
    text = "<p>" + "".join(f"<b id={n}>" for n in range(400)) + "<p>x" * 2000
    assert float(html5(text).xpath("count(//*)").get()) < 5 * len(text)


def test_a_huge_page_is_read_row_by_row():
    rows = html5("<table>" + "<tr class=r><td class=c>1<td><i>2</i>" * 30_000).css("table .r")
    rows.css("i").drop()
    assert rows.css("td.c::text").getall() == ["1"] * 30_000


def test_an_unknown_parser_is_refused():
    with pytest.raises(ConfigurationError, match='HTML_PARSER must be "lxml", "html5" or "compare", not \'html\''):
        parser_named("html")


def test_a_comparison_notes_only_what_differs_with_its_line():
    response = saved_response(
        "<table><tr><td hidden>1</table><form><textarea name=t>\nx</textarea>", html_parser="compare"
    )
    assert response.css("td").css("::text").getall() == ["1"]
    assert response._parser.differences == {}
    line = inspect.currentframe().f_lineno
    assert response.css("table > tr").css("td::text").getall() == ["1"]
    assert response.css("td").get() == "<td hidden>1</td>"
    assert response.css("table")[0].root[0].tag == "tr"
    assert FormRequest.from_response(response).url.endswith("?t=%0Ax")
    queries = ["css('table > tr')", "the markup of css('td')", "root of css('table')", "the form"]
    assert list(response._parser.differences) == [(f"{__file__}:{line + n}", q) for n, q in enumerate(queries, 1)]
