import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from w3lib import html

from tests.support.versions import is_before
from twscrape.exceptions import NotSupported
from twscrape.http import Headers, HtmlResponse, Link, Request, Response, TextResponse
from twscrape.http.linkextractors import LinkExtractor
from twscrape.http.pages import get_base_url, response_status_message

URL = "http://a.test/x/y"


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("喆和中文网页的内容", "gbk", "gb2312"),
        ("①日本語のページです", "cp932", "Shift_JIS"),
        ("“£51.77” €", "cp1252", "iso-8859-1"),
    ],
)
def test_legacy_encodings_read_as_in_a_browser(text, codec, label):
    body = f"<p>{text}</p>".encode(codec)
    for response in (
        HtmlResponse(URL, body=body, headers={"Content-Type": f"text/html; charset={label}"}),
        HtmlResponse(URL, body=f"<meta charset={label}>".encode() + body),
    ):
        assert response.css("p::text").get() == text
        assert response.body_as_unicode() == response.text


def test_an_undeclared_east_asian_page_is_recognised():
    text = "<p>这是一个没有声明编码的中文网页</p>"
    assert HtmlResponse(URL, body=text.encode("gbk")).text == text


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_json_in_any_encoding(codec):
    headers = {"Content-Type": "application/json; charset=gbk"}
    response = TextResponse(URL, body='{"a": "中文"}'.encode(codec), headers=headers)
    assert response.json() == {"a": "中文"}
    assert response.json() is response.json()


def test_bytes_are_not_text():
    response = Response(URL, body=b"\x00")
    assert not hasattr(response, "text")
    with pytest.raises(NotSupported, match="isn't text"):
        response.xpath("//a")
    with pytest.raises(TypeError, match="must be bytes"):
        Response(URL, body="text")
    with pytest.raises(TypeError, match="has no encoding"):
        TextResponse(URL, body="text")


def test_meta_is_the_request_s():
    request = Request(URL)
    assert Response(URL, request=request).meta is request.meta
    with pytest.raises(AttributeError, match="not tied to any request"):
        _ = Response(URL).cb_kwargs


def test_headers_are_copied_by_the_constructor_and_adopted_by_assignment():
    headers = Headers.from_normalized({b"A": [b"1"]})
    response = Response(URL, headers=headers)
    response.headers["a"] = "2"
    assert headers["a"] == b"1"
    response.headers = headers
    assert response.headers is headers


def test_replace_and_pickle_after_parsing():
    response = HtmlResponse("http://u:secret@a.test/", 404, body=b"<p>\xe9</p>", flags=["f"])
    assert (response.css("p::text").get(), response.urljoin("/")) == ("é", response.url)
    assert pickle.loads(pickle.dumps(response)).css("p::text").get() == "é"
    assert response.replace(body="<p>ü</p>").body == b"<p>\xfc</p>"
    assert repr(response.replace(cls=Response)) == "<404 http://u:***@a.test/>"


def test_follow_passes_every_argument_on():
    arguments = {"callback": print, "method": "PUT", "body": b"b", "cookies": {"c": "1"}, "meta": {"m": 1}}
    arguments |= {"encoding": "gbk", "priority": 2, "dont_filter": True, "errback": repr, "cb_kwargs": {"k": 1}}
    arguments |= {"flags": ["f"], "headers": {b"A": [b"1"]}}
    (request,) = HtmlResponse(URL).follow_all([Link("../z")], **arguments)
    assert {name: getattr(request, name) for name in request.attributes} == {"url": "http://a.test/z", **arguments}


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from(["<base href=/b/>", "<BaSe\nhref='c'>", "<base>", "<basefont>", "<!--", "-->", "é"])),
    st.sampled_from([URL, URL + "?q#f", "http://A.test", "http://a.test/../é"]),
)
@pytest.mark.skipif(is_before("w3lib", "2.6"), reason="an older w3lib does not read a page as a browser does")
def test_the_base_url_equals_w3lib_s(pieces, url):
    text = "".join(pieces)
    assert get_base_url(HtmlResponse(url, body=text, encoding="utf-8")) == html.get_base_url(text, url)


@settings(max_examples=50)
@given(
    st.lists(st.sampled_from(["a", " a", "./a", "a#f", "a?b=1&a=2", "a?a=2&b=1", "a.pdf", "http://["])), st.booleans()
)
def test_skipping_repeated_links_changes_nothing(hrefs, canonicalize):
    body = "".join(f'<a href="{href}">{number}</a>' for number, href in enumerate(hrefs))
    response = HtmlResponse(URL, body=body.encode())
    general = LinkExtractor(canonicalize=canonicalize, process_value=lambda url: url)
    assert LinkExtractor(canonicalize=canonicalize).extract_links(response) == general.extract_links(response)


@pytest.mark.parametrize("unique", [True, False])
@pytest.mark.parametrize("canonicalize", [True, False])
@pytest.mark.parametrize("patterns", [{"allow": "a=2$|/c"}, {"deny": "#|b=1$"}, {"allow": "/a", "deny": "%20"}])
def test_filtering_links_early_changes_nothing(patterns, canonicalize, unique):
    hrefs = ["a#f", "a", " a", "./a", "a?a=2&b=1", "a?b=1&a=2", "a b", "c.pdf", "http://[", "c", "c"]
    body = "".join(f'<a href="{href}" rel="{"nofollow" * (at % 2)}">{at}</a>' for at, href in enumerate(hrefs))
    response = HtmlResponse(URL, body=body.encode())
    options = {**patterns, "canonicalize": canonicalize, "unique": unique}
    expected = LinkExtractor(**options, process_value=lambda url: url).extract_links(response)
    assert expected
    assert LinkExtractor(**options).extract_links(response) == expected


def test_a_patched_link_extractor_sees_the_links_that_its_patterns_refuse(monkeypatch):
    response = HtmlResponse(URL, body=b'<a href="1">one</a><a href="2">two</a>')
    monkeypatch.setattr(LinkExtractor, "_link_allowed", lambda self, link: True)
    assert [link.text for link in LinkExtractor(deny="2").extract_links(response)] == ["one", "two"]


def test_a_link_extractor_obeys_later_changes_and_overrides():
    class Picky(LinkExtractor):
        def _link_allowed(self, link):
            return link.text != "no" and super()._link_allowed(link)

    response = HtmlResponse(URL, body=b'<a href="1">no</a><a href="2.x">a</a><a href="//b.test/">b</a>')
    extractor = Picky()
    assert [link.text for link in extractor.extract_links(response)] == ["a", "b"]
    extractor.deny_extensions.add(".x")
    extractor.deny_domains.add("b.test")
    assert extractor.extract_links(response) == []


def test_status_messages():
    assert [response_status_message(status) for status in (404, "999")] == ["404 Not Found", "999 Unknown Status"]
