"""The two trees against each other. MANUAL_STEP=1 reads every page of the manuals."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.docs.pages import quoted, rows
from twscrape.http.linkextractors import LinkExtractor
from twscrape.testing import saved_response

pytest.importorskip("turbohtml", reason="needs Python 3.11")

MANUALS = {"python": "/usr/share/doc/python3.11/html", "sqlite": "/usr/share/doc/sqlite3"}
STEP = int(os.environ.get("MANUAL_STEP", "60"))
# SQLite's: two go on after </html>, and four end an <h2> with another heading's tag.
SLOPPY_PAGES = {
    *("consortium.html", "prosupport.html"),
    *("consortium_agreement-20071201.html", "doclist.html", "docs.html", "keyword_index.html"),
}

CSS = [
    *(".a", "p.a", ".a.b", ".a .b", "div > .a", ".a > *", "#x", "div#x p::text", ".a ::text", ".a > ::text", "::text"),
    *("a::attr(href)", "div ::attr(class)", "div::text", "p, .b", "div p:first-child", ".a + .b", "p ~ p", "* > b"),
    *(":not(.a)", "*", "[id=x]", "[type=text]", "[class^=a]", "[class~=A]", "[href]", "P", "td:nth-child(2)", ":empty"),
    *("html", "html > body b", "table tr > td", ":scope > p", "p:contains('t')", "li:last-child b", "div:has(> p)"),
    *("svg linearGradient", "[viewBox]::attr(viewbox)", "h1 ::text", "dl.function dt::attr(id)", ".highlight pre"),
]
XPATH = [
    *(".", "..", "text()", ".//p/text()", "count(.//*)", "boolean(a)", ".//@class", "normalize-space()", "name()"),
    *("(.//a)[last()]/@href", "following-sibling::*[1]", "ancestor::*/@id", ".//comment()", ".//li[2] | .//b"),
    *(".//b[re:test(., '^t')]", ".//p[has-class('a')]", ".//td[contains(., 'e')]/preceding-sibling::td"),
]
SLOPPY = [
    *("<div class='a b'>", "<div class=A id=x>", "<p class=' a\t'>", "<p id=x class=b>", "<a href=h class=a-b>", "<b>"),
    *("<table>", "<tr>", "<td>", "<li>", "<select>", "<option>", "<form>", "<input type=TEXT>", "<h1>", "<noscript>"),
    *("</div>", "</p>", "</a>", "</b>", "</table>", "</body>", "</br>", "<br class=a/>", "<!--c-->", "<x-y/>"),
    *("<svg viewBox=1>", "<linearGradient>", "</svg>", "text", "é", "\x00", " ", "\r\n", "&nbsp;", "&amp", "<", "&"),
]


def answers(selectors):
    """Each result as a value, or as the place of its element. The two libraries spell markup differently."""
    place = "concat(name(), ' ', count(ancestor::*), ' ', count(preceding-sibling::*), ' ', @id, ' ', @class)"
    return [
        each.xpath(place).get() if each._document and each.get()[1] != "!" else each.get() for each in selectors[:40]
    ] + [len(selectors)]


def assert_engines_agree(body):
    """On one tree, turbohtml's queries and lxml's have to select the same."""
    native, copied = (saved_response(body, html_parser="html5") for _ in range(2))
    assert copied.selector.root is not None
    contexts = [[page.selector, *page.css("div, p")[:3]] for page in (native, copied)]
    for ours, theirs in zip(*contexts, strict=True):
        for query in CSS:
            assert answers(ours.css(query)) == answers(theirs.css(query)), query
        for query in XPATH:
            assert answers(ours.xpath(query)) == answers(theirs.xpath(query)), query
    assert native.selector._document._moved is None


@settings(max_examples=60)
@given(st.lists(st.sampled_from(SLOPPY), max_size=30).map("".join))
def test_queries_mean_the_same_on_sloppy_pages(text):
    assert_engines_agree(f"<html>{text}")


@settings(max_examples=100)
@given(st.lists(st.sampled_from([each for each in SLOPPY if each not in ("\x00", "<")]), max_size=30).map("".join))
def test_sloppy_pages_keep_the_same_words_and_links(text):
    def contents(parser):
        page = saved_response(f"<html><body>{text}", html_parser=parser)
        return sorted(re.sub(r"\s", "", "".join(page.css("::text").getall()))), set(page.css("::attr(href)").getall())

    assert contents("html5") == contents("lxml")


def pages_of(manual):
    paths = sorted(Path(MANUALS[manual]).rglob("*.html"))
    if not paths and not os.environ.get("CI"):
        pytest.skip(f"{MANUALS[manual]} is not installed")
    assert len(paths) > 500
    return sorted({*paths[::STEP], *(path for path in paths if path.name in SLOPPY_PAGES)})


@pytest.mark.once
@pytest.mark.parametrize("manual", MANUALS)
def test_queries_mean_the_same_on_the_manuals(manual):
    for path in pages_of(manual):
        if path.stat().st_size < 100_000 or STEP == 1:
            assert_engines_agree(path)


@pytest.mark.parametrize("manual", MANUALS)
def test_the_manuals_give_the_same_data(manual):
    def data(path, parser):
        page = saved_response(path, html_parser=parser)
        queries = ("title::text", "img::attr(src)", "link::attr(href)", "h1 ::text", "h2::text", "dt::attr(id)")
        return {
            **{query: page.css(query).getall() for query in queries},
            "links": [link.url for link in LinkExtractor().extract_links(page)],
            "letters": sorted(re.sub(r"\s", "", page.xpath("string()").get())),
        }

    paths = pages_of(manual)
    differing = {path.name for path in paths if data(path, "html5") != data(path, "lxml")}
    assert differing == SLOPPY_PAGES & {path.name for path in paths}


@pytest.mark.parametrize("row", rows("docs/selectors.md", "Difference"), ids=lambda row: row[0])
def test_each_documented_difference(row):
    (text,), (query,) = quoted(row[1]), quoted(row[2])
    for parser, cell in zip(("lxml", "html5"), row[3:], strict=True):
        page = saved_response(text.replace("\\n", "\n"), html_parser=parser)
        found = (page.xpath if "/" in query or "(" in query.partition("::")[0] else page.css)(query).getall()
        assert [each.replace("\n", "\\n") for each in found] == quoted(cell)
    assert row[3] != row[4]
