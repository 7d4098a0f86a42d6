import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spiders.pages import page, urls
from tests.support import make_crawler
from twscrape.http import HtmlResponse, Response, TextResponse, XmlResponse
from twscrape.spiders import SitemapSpider
from twscrape.spiders.sitemap_parser import Sitemap

ONE, TWO = "http://a.test/1", "http://a.test/2"


def sitemap(*locations, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{location}</loc></{entry}>" for location in locations)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'.encode()


def follow(body, url="http://a.test/map", cls=XmlResponse, meta=None, **attributes):
    return list(SitemapSpider("s", **attributes)._parse_sitemap(page(body, url, cls, meta)))


def test_entries_hold_their_fields_and_alternates():
    parsed = Sitemap(
        b'\n <?xml version="1.0"?><!-- made --><urlset xmlns="s" xmlns:x="x"><url><loc> http://a.test/1 </loc>'
        b'<!-- c --><lastmod/><x:link href="http://a.test/de"/><x:link/></url><url><lastmod>1</lastmod></url></urlset>'
    )
    assert parsed.type == "urlset"
    assert list(parsed) == list(parsed) == [{"loc": ONE, "lastmod": "", "alternate": ["http://a.test/de"]}]


@pytest.mark.parametrize("written", ["?a=1&amp;b=2", "?a=1&b=2", "?a=1&#38;b=2", "<![CDATA[?a=1&b=2]]>"])
def test_a_query_keeps_its_parameters_however_it_is_escaped(written):
    assert list(Sitemap(sitemap(written))) == [{"loc": "?a=1&b=2"}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_the_declared_encoding_is_used(encoding):
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>' + sitemap("é&amp;b").decode()
    assert list(Sitemap(text.encode(encoding))) == [{"loc": "é&b"}]


@given(st.lists(st.text("a&<>;#]é", min_size=1)))
def test_escaped_locations_come_back_whole(locations):
    assert [entry["loc"] for entry in Sitemap(sitemap(*map(escape, locations)))] == locations


def test_only_internal_entities_are_expanded(tmp_path):
    (tmp_path / "local").write_text("local")
    doctype = f'<!DOCTYPE u [<!ENTITY in "inner"><!ENTITY out SYSTEM "{(tmp_path / "local").as_uri()}">]>'
    assert list(Sitemap(doctype.encode() + sitemap("a&in;", "b&out;"))) == [{"loc": "ainner"}, {"loc": "b&out;"}]


def test_a_cut_sitemap_gives_what_it_has_and_says_so(caplog):
    assert urls(follow(sitemap(ONE, TWO)[:-40])) == [ONE]
    assert "The sitemap is damaged at line 1" in caplog.text


@pytest.mark.parametrize(
    ("body", "url", "cls"),
    [
        (sitemap(ONE), "http://a.test/map.xml", Response),
        (sitemap(ONE), "http://a.test/map.xml.gz", Response),
        (gzip.compress(sitemap(ONE)), "http://a.test/map", Response),
    ],
    ids=["xml", "already unzipped", "zipped"],
)
def test_a_sitemap_is_known_by_name_or_content(body, url, cls):
    assert urls(follow(body, url, cls)) == [ONE]


@pytest.mark.parametrize(
    ("body", "cls"), [(b"", XmlResponse), (b"junk", XmlResponse), (b"<html/>", XmlResponse), (b"<p>", HtmlResponse)]
)
def test_other_content_is_ignored_with_a_warning(body, cls, caplog):
    assert follow(body, cls=cls) == []
    cause = "its root is <html>" if body == b"<html/>" else "it has no sitemap's XML, and no list of URLs"
    assert caplog.messages == [f"Ignoring invalid sitemap: <200 http://a.test/map>: {cause}"]


def test_decompression_is_bounded_by_meta_spider_or_setting(caplog):
    body = gzip.compress(sitemap(ONE) + b" " * 100_000)
    limited = make_crawler(type("S", (SitemapSpider,), {"name": "s"}), {"DOWNLOAD_MAXSIZE": 1000}).spider
    assert list(limited._parse_sitemap(page(body, cls=Response))) == []
    assert follow(body, download_maxsize=1000) == []
    assert urls(follow(body, meta={"download_maxsize": 0}, download_maxsize=1000, download_warnsize=5000)) == [ONE]
    assert caplog.text.count("exceeded the specified maximum (1000 B)") == 2
    assert "larger than the download warning size (5000 B)" in caplog.text


def test_a_bad_url_costs_only_itself(caplog):
    assert urls(follow(sitemap("http://[", "", "/1", TWO))) == [ONE, TWO]
    assert "Ignoring the URL 'http://['" in caplog.text


@pytest.mark.parametrize("home", ["https://a.test", "https://www.a.test"])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("www.a.test/x", "https://www.a.test/x"),
        ("a.test/x?to=http://b.test", "https://a.test/x?to=http://b.test"),
        ("WWW.A.test:8443/x", "https://www.a.test:8443/x"),
        ("a.test", "https://a.test/"),
        ("a.test.html", "{home}/maps/a.test.html"),
        ("www.b.test/x", "{home}/maps/www.b.test/x"),
        ("/a.test/x", "{home}/a.test/x"),
    ],
)
def test_a_url_that_starts_with_the_sitemaps_host_gets_its_scheme(home, written, meant):
    assert urls(follow(sitemap(written), f"{home}/maps/1.xml")) == [meant.format(home=home)]


def test_a_missing_scheme_is_added_before_the_rules_and_in_every_kind_of_list():
    body = sitemap("a.test/1").replace(b"</url>", b'<link href="a.test/2"/></url>')
    assert urls(follow(body, sitemap_alternate_links=True, sitemap_rules=[("^http://a", "parse")])) == [ONE, TWO]
    assert urls(follow(sitemap("a.test/1", root="sitemapindex", entry="sitemap"))) == [ONE]
    assert urls(follow("Sitemap: a.test/1", "http://a.test/robots.txt", TextResponse)) == [ONE]


def test_rules_choose_callbacks_and_the_filter_chooses_entries():
    requests = follow(
        sitemap(ONE, TWO, ONE + "0", "http://a.test/x"),
        sitemap_rules=[("/1", print), (r"/\d", repr)],
        sitemap_filter=lambda entries: (entry for entry in entries if not entry["loc"].endswith("0")),
    )
    assert [(request.url, request.callback) for request in requests] == [(ONE, print), (TWO, repr)]


def test_alternates_are_followed_on_request():
    body = sitemap(ONE).replace(b"</url>", f'<link href="{TWO}"/></url>'.encode())
    assert urls(follow(body)) == [ONE]
    assert urls(follow(body, sitemap_alternate_links=True)) == [ONE, TWO]


def test_indexes_and_robots_txt_lead_to_more_sitemaps():
    indexed = follow(sitemap(ONE, TWO, root="sitemapindex", entry="sitemap"), sitemap_follow=["/2"])
    robots = f"\ufeffSITEMAP: /1\r\n# Sitemap: /no\nSitemap:\n sitemap:{TWO} \n"
    listed = follow(robots, "http://a.test/robots.txt", TextResponse)
    assert urls(indexed + listed) == [TWO, ONE, TWO]
    assert {request.callback.__name__ for request in indexed + listed} == {"_parse_sitemap"}


@pytest.mark.parametrize("damage", ["&nbsp;", "\x0b", "<b"])
def test_damage_leaves_the_escapes_of_later_entries_whole(damage):
    entries = Sitemap(sitemap(f"{ONE}</loc><title>{damage}</title><loc>{ONE}", "?a=&apos;1&quot;&amp;b=&lt;2&gt;&c=3"))
    assert {"loc": "?a='1\"&b=<2>&c=3"} in list(entries)


def test_a_blank_line_after_the_byte_order_mark_is_no_damage(caplog):
    assert list(Sitemap(b'\xef\xbb\xbf\n<?xml version="1.0"?>' + sitemap(ONE))) == [{"loc": ONE}]
    assert caplog.messages == []


def test_a_comment_in_robots_txt_is_no_part_of_the_url():
    assert urls(follow(f"Sitemap: {ONE} # news", "http://a.test/robots.txt", TextResponse)) == [ONE]


ATOM = 'xmlns="http://www.w3.org/2005/Atom"'
FORMS = {
    "urlset": sitemap(ONE, TWO).decode(),
    "false declaration": '<?xml version="1.0" encoding="utf-16"?>' + sitemap(ONE, TWO).decode(),
    "prefixed": f'<s:urlset xmlns:s="s" xmlns:i="i"><s:url><s:loc>{ONE}</s:loc><i:loc>/1.png</i:loc></s:url>'
    f"<s:url><s:loc>{TWO}</s:loc></s:url></s:urlset>",
    "text": f"# Pages\r\n{ONE} \r\n\r\n{TWO}",
    "rss": f"<rss><channel><link>/</link><item><link {ATOM} rel='self' href='/no'/><link>{ONE}</link></item>"
    f"<item><guid>{TWO}</guid></item></channel></rss>",
    "rss 1.0": f"<r:RDF xmlns:r='r' xmlns='s'><item><link>{ONE}</link></item><item><link>{TWO}</link></item></r:RDF>",
    "atom": f"<feed {ATOM}><link href='/'/><entry><link rel='edit' href='/no'/><link href='{ONE}'/></entry>"
    "<entry xml:base='http://a.test/x/y/'><link rel='alternate' href='../../2'/></entry></feed>",
}


@pytest.mark.parametrize("cls", [Response, TextResponse, HtmlResponse, XmlResponse])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_under_any_type(form, cls, caplog):
    text = FORMS[form]
    for body in (text.encode(), text.encode("utf-8-sig"), text.encode("utf-16"), gzip.compress(text.encode())):
        assert urls(follow(body, "http://a.test/map?page=2", cls)) == [ONE, TWO]
    assert caplog.messages == []


def test_the_servers_charset_is_not_applied():
    response = page(sitemap("/é"), headers={"Content-Type": "text/html; charset=koi8-r"})
    assert urls(SitemapSpider("s")._parse_sitemap(response)) == ["http://a.test/%C3%A9"]


@pytest.mark.parametrize(
    "feed",
    [
        "<rss><channel><item><link>/1</link><pubDate>Fri, 02 May 2025 10:00:00 GMT</pubDate></item></channel></rss>",
        "<feed><entry><link href='/1'/><updated>2025-05-02T10:00:00+00:00</updated></entry></feed>",
    ],
)
def test_a_feeds_dates_are_lastmod(feed):
    assert [entry["lastmod"] for entry in Sitemap(feed)] == ["2025-05-02T10:00:00+00:00"]


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        (f"{ONE}\na.test/2", "line 2: ignoring 'a.test/2', which is not a whole URL"),
        (f"<urlset><url><loc>{ONE}</loc></url>\n<url><LOC>{TWO}</LOC></url></urlset>", "line 2: ignoring <url>"),
        (f"<urlset><url><loc>{TWO}</loc>\n<loc>{ONE}</loc></url></urlset>", f"line 2: ignoring '{TWO}'"),
        (f"<rss><item><link>{ONE}</link></item>\n<item><guid>7</guid></item></rss>", "line 2: ignoring <item>"),
    ],
)
def test_an_unusable_entry_is_named_with_its_line(body, warning, caplog):
    assert urls(follow(body)) == [ONE]
    assert f"http://a.test/map, {warning}" in caplog.text


def test_a_cut_list_gives_no_half_of_a_url(caplog):
    assert urls(follow(gzip.compress(f"{ONE}\n{TWO}345".encode(), compresslevel=0)[:-10])) == [ONE]
    assert "Could not decompress all of the sitemap" in caplog.text


@pytest.mark.parametrize("url", ["http://a.test/robots.txt?v=2", "http://a.test/moved"])
def test_robots_txt_is_known_under_another_name(url):
    (request,) = follow(f"User-agent: *\nSitemap: {ONE}", url, TextResponse)
    assert (request.url, request.callback.__name__) == (ONE, "_parse_sitemap")


@pytest.mark.parametrize("gap", [" ", "\t", ", ", "   "])
def test_two_urls_on_one_line(gap):
    assert urls(follow(ONE + gap + TWO)) == [ONE, TWO]
