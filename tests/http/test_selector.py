import gc
import weakref

import parsel
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from lxml import etree, html

from tests.support.versions import is_before
from twscrape.http import HtmlResponse, JsonResponse, Selector, SelectorList, XmlResponse

MARKUP = [
    *("<div class='a b'>", "<div class=ab id=x>", "<p class=' a\t'>", "<p id=x class=b>", "<a href=h class=a-b>"),
    *("</div>", "</p>", "</a>", "<br class=a>", "<!--c-->", "text", "é", "\x00", " ", "\xa0", "&amp;"),
]
CSS = [
    *(".a", "p.a", ".a.b", ".a .b", "div > .a", ".a > *", "#x", "#x.b", ".b#x", "div#x p::text", ".a ::text"),
    *(".a-b::attr(href)", ".a::text", "p, .b", ".a:first-child", ".a + .b", ":not(.a)", "*", "[id=x]"),
    *(r".a\ b", r".a\9 ", r".a\'", r".\a0 "),
]
XPATH = ["//p/text()", ".", "count(//*)", "boolean(//a)", "//@class", "//*[re:test(., 't')]", "//*[has-class('a')]"]


def page(text, cls=HtmlResponse):
    return cls("http://a.test/", body=text, encoding="utf-8")


def described(selectors):
    return [(repr(selector), selector.get(), selector.type, selector.namespaces) for selector in selectors]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(MARKUP), max_size=25).map("".join),
    st.sampled_from([("html", HtmlResponse)] * 3 + [("xml", XmlResponse)]),
)
def test_queries_equal_parsel(text, kind):
    markup, cls = kind
    assume(text.strip("\x00 \xa0") or not is_before("parsel", "1.9"))  # That one raises for a blank document.
    ours, theirs = page(text, cls), parsel.Selector(text, markup)
    for query in CSS:
        assert described(ours.css(query)) == described(theirs.css(query))
    for query in XPATH:
        assert described(ours.xpath(query)) == described(theirs.xpath(query))
        assert described(ours.css("p, p::text").xpath(query)) == described(theirs.css("p, p::text").xpath(query))
    assert described(ours.css("div").css(".a")) == described(theirs.css("div").css(".a"))


def test_elements_have_the_classes_that_lxml_html_gives_them():
    text = "".join(f"<div><{tag}></{tag}></div>" for tag in sorted(html.defs.tags - {"plaintext"})) + "<x:y><!--c-->"
    ours, theirs = page(text).selector.root, parsel.Selector(text).root
    assert [type(node) for node in ours.iter()] == [type(node) for node in theirs.iter()]
    assert {html.FormElement, html.SelectElement, html.HtmlComment} < {type(node) for node in ours.iter()}
    assert type(ours.makeelement("FORM")) is type(ours.makeelement("{http://a.test}form")) is html.FormElement


def test_a_large_page_gives_the_same_results():
    assert page("<p class=a>1</p>" * 65536).css("p.a::text").getall() == ["1"] * 65536


def test_variables_and_namespaces():
    feed = page('<r xmlns:n="urn:n"><n:a k="1">x</n:a></r>', XmlResponse)
    assert feed.xpath("//*[@k=$k]/text()", k="1").get() == "x"
    assert feed.xpath("//m:a/text()", namespaces={"m": "urn:n"}).get() == "x"
    feed.selector.register_namespace("o", "urn:n")
    assert feed.xpath("/r").xpath("o:a/text()").get() == "x"
    assert "o" not in page("<p>").selector.namespaces


@pytest.mark.parametrize("query", ["//[", "//unknown:a", "$missing"])
def test_a_bad_query_is_named(query):
    with pytest.raises(ValueError, match="XPath error") as error:
        page("<p>").xpath(query)
    assert query in str(error.value)


def test_jmespath_reads_a_json_page_however_it_is_reached():
    text = '{"books": [{"title": "<b>A</b>"}, {"title": "B"}]}'
    response = page(text, JsonResponse)
    for source in (response, response.selector, Selector(response), Selector(text=text)):
        assert source.jmespath("books").jmespath("title").getall() == ["<b>A</b>", "B"]
    assert page("<p>no json</p>").jmespath("a") == []
    assert page('<script>{"a": 1}</script>').css("script::text").jmespath("a").get() == "1"


def test_jmespath_gives_scalars_as_text_as_scrapy_does():
    response = page('{"a": [12, 1.5, true, false, null, [2], {"k": 3}]}', JsonResponse)
    assert response.jmespath("a").getall() == ["12", "1.5", "1", "0", "None", [2], {"k": 3}]
    assert response.jmespath("a[0]").re(r"\d") == ["1", "2"]


def test_a_subclass_gets_results_of_its_own_class():
    class Mine(Selector):
        pass

    results = Mine(text="<p>a</p>").css("p")
    assert (type(results), type(results[0])) == (SelectorList, Mine)


def test_response_and_text_exclude_each_other():
    with pytest.raises(ValueError, match="both response and text"):
        Selector(page("a"), text="b")


def test_a_parsed_page_is_freed_without_the_garbage_collector():
    response = page("<p>a</p>")
    assert response.selector.response is response
    selector = weakref.ref(response.selector)
    gc.disable()
    try:
        del response
        assert selector() is None
    finally:
        gc.enable()


def test_the_old_method_names():
    assert Selector(page("<p>a</p>")).select("//p").select("text()")[0].extract() == "a"


@pytest.mark.parametrize("depth", [2000, 2100])
def test_a_page_too_deep_for_the_parser_is_named(depth, caplog):
    found = page("</stray>" * 200 + "<font>" * depth + "<p>last").css("p::text").get()
    warned = "<200 http://a.test/> is nested too deeply at line 1" in caplog.text
    assert (found, warned) == (("last", False) if depth == 2000 or etree.LIBXML_VERSION < (2, 13) else (None, True))


@pytest.mark.parametrize(
    "query",
    [
        ".a",
        ".a.b",
        "p:not(.a)",
        "[class*=a]",
        '[class*=""]',
        "[class].b",
        ".a + .b",
        "[title='@class and contains(@class, ']",
    ],
)
def test_class_queries_select_what_parsels_do(query):
    page = "<p class='a b'>1<p class='b ab'>2<p class=''>3<p title='@class and contains(@class, '>4<p class='\ta'>5"
    response = HtmlResponse("http://a.example/", body=page, encoding="utf-8")
    assert response.css(query).getall() == parsel.Selector(text=page).css(query).getall()
