import pytest

from twscrape.http import FormRequest, HtmlResponse, TextResponse
from twscrape.http.linkextractors import LinkExtractor

STYLE = "<style>" + "p { margin: 0 }\n" * 600 + "</style>"


def everywhere(url, head, reference):
    """The URL that each way of following a link makes of the reference."""
    body = f'<head>{head}</head><a href="{reference}">é</a><form method=post action="{reference}"></form>'
    page = HtmlResponse(url, body=body, encoding="utf-8")
    (link,) = LinkExtractor().extract_links(page)
    return {page.urljoin(reference), page.follow(reference).url, link.url, FormRequest.from_response(page).url}


@pytest.mark.parametrize(
    ("path", "reference", "joined"),
    [
        ("/web/2020/http://b.test/x/y", "z", "/web/2020/http://b.test/x/z"),
        ("/a/", "fit/http://b.test/c?u=//d#e", "/a/fit/http://b.test/c?u=//d#e"),
        ("/a//b/c", "../d", "/a//d"),
        ("/a//b/c", "../../d", "/a/d"),
        ("//a/b", "c;p=1", "//a/c;p=1"),
        ("/a//b", "./", "/a//"),
        ("/a//b", "?q", "/a//b?q"),
        ("/a//b", "/c//d", "/c//d"),
        ("/a/b?next=//c/d", "e", "/a/e"),
        ("", "a//b", "/a//b"),
    ],
)
def test_joining_keeps_empty_segments(path, reference, joined):
    assert everywhere("http://a.test" + path, "", reference) == {"http://a.test" + joined}


@pytest.mark.parametrize(
    ("head", "folder"),
    [
        (STYLE + '<base href="/goods/">', "/goods/"),
        (STYLE + '<base target=_top><BASE HREF=../goods/><base href="/other/">', "/goods/"),
        (STYLE + "<script>write('<base href=/goods/>')</script><!-- <base href=/goods/> -->", "/lists/"),
        (STYLE + '<textarea><base href="/goods/"></textarea>', "/lists/"),
    ],
    ids=["late", "first with href", "script and comment", "textarea"],
)
def test_the_first_base_counts_wherever_it_stands(head, folder):
    assert everywhere("http://a.test/lists/new", head, "kettle") == {f"http://a.test{folder}kettle"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "shift_jis", "cp1251"])
def test_a_base_in_any_encoding(encoding):
    page = HtmlResponse("http://a.test/", body=STYLE + "<base href=/Я/>", encoding=encoding)
    assert page.urljoin("x") == "http://a.test/%D0%AF/x"


def test_a_page_quoted_in_other_text_gives_no_base():
    text = TextResponse("http://a.test/api/", body=f'{{"html": "{STYLE}<base href=/b/>"}}'.encode())
    assert text.urljoin("x") == "http://a.test/api/x"


@pytest.mark.parametrize("domain", ["straße.test", "Bücher.test", "βόλος.test"])
def test_a_link_extractor_takes_international_domains(domain):
    page = HtmlResponse("http://a.test/", body=f"<a href=//www.{domain}/>1</a><a href=/>2</a>", encoding="utf-8")
    assert [link.text for link in LinkExtractor(allow_domains=domain).extract_links(page)] == ["1"]
    assert [link.text for link in LinkExtractor(deny_domains=domain).extract_links(page)] == ["2"]
