"""Exercises the HTTP layer. Run as a script, it prints what Scrapy does, for comparison."""

import itertools
import json
import warnings
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

MANUAL = Path("/usr/share/doc/python3.11/html")
MODULES = {
    "scrapy": "http link linkextractors responsetypes selector spidermiddlewares.referer utils.request utils.response"
    " utils.url",
    "twscrape": "http http.fingerprint http.linkextractors http.pages http.referrer http.responsetypes"
    " compat.utils.request http.urls",
}
URLS = [
    "http://a.test",
    "http://a.test/p?b=2&a=1&a=0#top",
    "http://a.test:80/x/./y/../z;p?q",
    "https://a.test:443/a%2fb%7e?a-b=1&a=2",
    "https://a.test:8443/é ü?é=ü|#é",
    "https://user:secret@b.test/private",
    "HTTP://B.TEST/Upper",
    "http://bücher.test/",
    "http://[::1]:8080/",
    "ftp://a.test:21/f.tar.gz",
    "file:///tmp/page.html",
    "s3://bucket/key",
    "data:text/plain,a b",
    "about:blank",
]
FORM_PAGE = """<base href="/forms/">
<form name=search action=" find?old=1 "><input name=q value=é><input name=empty><input value=nameless></form>
<form id=login method=post action="/in"><div><input type=hidden name=token value="a b"></div>
  <input type=checkbox name=off><input type=CHECKBOX name=on checked><input type=checkbox name=on value=2 checked>
  <input type=radio name=r value=1><input type=radio name=r value=2 checked><input name=locked value=x disabled>
  <select name=first><option value=1>a<option>b</select><select name=none></select>
  <select name=chosen><option>a<option selected> b </select>
  <select name=many multiple><option selected>a<option>b<option selected>c</select>
  <select name=nothing multiple><option>a</select><textarea name=t>\nline</textarea><textarea name=blank></textarea>
  <input type=reset name=reset><input type=button name=plain value=p><button type=button name=no>No</button>
  <button name=go value=1>Go</button><input type=submit name=save value=S><input type=image name=map></form>
<form method=put><input type=submit value=unnamed></form>"""
LINK_PAGE = """<base href="/b/"><link href=s.css><a href="c?b=1&a=2#f" rel="x,NOFOLLOW">1<b>2</b><!--c--> </a>tail
<div><a href="c?a=2&b=1#f">2</a><a href="c?a=2&b=1#g">3</a><a href="">empty</a><a>none</a></div>
<p><a href=" é d?é ">4</a><a href="mailto:a@b">m</a><a href="ftp://f.test/a">f</a><a href="http://[x">bad</a>
<a href="a.PDF?x">p</a><a href="a.tar.gz;v">t</a><a href="a.zip/">z</a><img src=i.png alt=j><area href="../up">
<a href="c?a=2&b=1#g">again</a><a href="//sub.b.test:81/x">port</a><a href="HTTP://Sub.B.test">sub</a></p>"""


def outcome(function, *args, **kwargs):
    try:
        return repr(function(*args, **kwargs))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def plain(request):
    return sorted((name, value) for name, value in request.to_dict().items() if name != "_class")


def page(api, text, encoding="cp1252"):
    return api.HtmlResponse("http://a.test/x/y?z", body=text, encoding=encoding)


def requests(api):
    cases = [(api.Request, {"url": url, "encoding": "latin-1"}) for url in [*URLS, "no/scheme", "mailto:a@b", 1]]
    for cls, arguments in [
        (api.Request, {"method": "put", "body": "é", "headers": [("a", 1), ("A", ["b", b"c"]), ("n", None)]}),
        (api.Request, {"cookies": {"a": "1"}, "flags": ("f",), "cb_kwargs": {"k": 1}, "priority": -3}),
        (api.Request, {"meta": {"verbatim_url": True}, "url": "http://A.test/a b|é"}),
        *((api.Request, {name: 1.5}) for name in ("priority", "callback", "errback", "body")),
        (api.FormRequest, {"formdata": {"a": ["1", "é"], b"b": b"\xff"}, "encoding": "latin-1"}),
        (api.FormRequest, {"formdata": [("a", "1"), ("a", "2 3")], "method": "get"}),
        (api.FormRequest, {"formdata": {"a": 1}}),
        (api.JsonRequest, {"data": {"b": 1, "a": "é"}, "dumps_kwargs": {"indent": 1}}),
        (api.JsonRequest, {"data": [], "method": "PATCH", "headers": {"accept": "*/*"}}),
        (api.JsonRequest, {"data": {"a": 1}, "body": "kept"}),
        (api.XmlRpcRequest, {"params": ("é", 1), "methodname": "m"}),
    ]:
        cases.append((cls, {"url": URLS[1], **arguments}))
    for cls, arguments in cases:
        yield arguments, outcome(lambda c, a: plain(api.request_from_dict(c(**a).copy().to_dict())), cls, arguments)
    for options in ["", "-X put -d a=1 -u a:b:c", "-H 'Cookie: a=1; b=2' -H 'X: y:z' -b c=3 --compressed -s", "--odd"]:
        yield options, outcome(lambda o: plain(api.Request.from_curl(f"curl a.test/p {o}", False)), options)
    request = api.Request(URLS[0], method="POST", body="a=1", headers={"A": "b"}, cookies={"c": "d"})
    yield "other forms", repr((api.request_to_curl(request), api.request_httprepr(request)))


def fingerprints(api):
    options = [{}, {"keep_fragments": True}, {"include_headers": ["X-b", "a", "missing"]}]
    for url, body, verbatim, option in itertools.product(URLS, [b"", b"\xff\x00"], [False, True], options):
        request = api.Request(url, None, "POST" if body else "GET", {"A": ["1", "é"], "X-B": ""}, body)
        request.meta["verbatim_url"] = verbatim
        yield (url, body, verbatim, option), api.fingerprint(request, **option).hex()


def forms(api):
    login = [
        {"dont_click": True},
        {"formdata": {"token": None, "on": ["x", "y"], "go": "mine", "new": "é"}},
        {"formdata": [("r", "1"), ("r", "3")], "method": "get", "url": "other"},
        {"formdata": "wrong"},
        *({"clickdata": data} for data in ({"name": "save"}, {"name": "map"}, {"nr": 0}, {"name": "absent"})),
    ]
    for arguments in [
        *({"formnumber": number} for number in (0, 1, 2, 3)),
        *({"formid": "login", **more} for more in login),
        {"formname": "absent", "formnumber": 1},
        {"formname": "search", "encoding": "utf-8"},
        {"formcss": "input[name=token]"},
        {"formxpath": "//base"},
    ]:
        yield arguments, outcome(lambda a: plain(api.FormRequest.from_response(page(api, FORM_PAGE), **a)), arguments)
    yield "no form", outcome(api.FormRequest.from_response, page(api, "<p>"))


def encodings(api):
    types = ["text/html", *(f"text/html; charset={name}" for name in ("latin1", "GBK", "Shift_JIS", "utf-8", "odd"))]
    bodies = [
        b"",
        b"ascii",
        "£5 – é".encode(),
        "<p>£51.77</p>".encode("cp1252"),
        b"caf\xe9",
        b"\xef\xbb\xbf\xc3\xa9",
        "é".encode("utf-16"),
        "<meta charset=gb2312>喆".encode("gbk"),
        '<?xml version="1.0" encoding="Shift_JIS"?>①'.encode("cp932"),
    ]
    for content_type, body, given in itertools.product(types, bodies, [None, "latin-1"]):
        response = api.HtmlResponse(URLS[0], headers={"Content-Type": content_type}, body=body, encoding=given)
        yield (content_type, body, given), repr((response.encoding, response.text))


def response_types(api):
    types = [None, "text/html", "TEXT/csv; a=b", "application/json", "application/rss+xml", "image/png"]
    extras = [{}, {"Content-Encoding": "gzip"}, {"Content-Disposition": 'attachment; filename="a.xml"'}]
    names = ["a", "a.html", "a.xml", "a.xml.gz", "a.rss", "a.json", "a.txt", "a.xhtml", "a.pdf"]
    bodies = [b"", b"\x01", b"x<HTML>", b"<?xml ", b"<!DOCTYPE html>"]
    for case in itertools.product(types, extras, names, bodies):
        headers = api.Headers({**case[1], **({"Content-Type": case[0]} if case[0] else {})})
        yield case, api.responsetypes.from_args(headers, f"http://a.test/{case[2]}", body=case[3]).__name__


def referrers(api):
    policies = sorted(name for name in vars(api) if name.endswith("Policy") and name != "ReferrerPolicy")
    for name in policies:
        policy = getattr(api, name)()
        for source, target in itertools.product([*URLS, "https://a.test/x#y", "http://a.test:80/y"], repeat=2):
            yield (name, policy.name, source, target), repr(policy.referrer(source, target))


def url_helpers(api):
    for url in [*URLS, "a.test/x", "//a.test", "./a", "/a", "~/a", "..", "localhost:80"]:
        stripped = [api.strip_url(url, *flags) for flags in itertools.product([True, False], repeat=4)]
        yield url, repr((stripped, api.guess_scheme(url), api.add_http_if_no_scheme(url)))
        yield url, repr((api.url_is_from_any_domain(url, ["TEST"]), api.url_has_any_extension(url, [".tar.gz"])))
    for padding, tag in itertools.product([0, 4000, 5000], ['<BASE href="/b/">', "<!--<base href=/b/>-->", ""]):
        if padding == 5000 and tag.startswith("<BASE"):
            continue  # Scrapy misses it. See test_urls.py.
        response = page(api, " " * padding + tag + '<meta http-equiv=refresh content="1; url=next">')
        yield (padding, tag), repr((api.get_base_url(response), api.get_meta_refresh(response), response.urljoin("c")))


def links(api):
    yield "extensions", repr(sorted(api.IGNORED_EXTENSIONS))
    response = page(api, LINK_PAGE)
    for arguments in [
        {},
        {"unique": False},
        {"canonicalize": True},
        {"allow": ["c", "up"], "deny": "#g"},
        {"allow_domains": "b.test"},
        {"deny_domains": ["A.test", "sub.b.test:81"]},
        {"deny_extensions": ["gz"], "strip": False},
        {"restrict_text": "again|2"},
        {"restrict_css": ["div", "body"], "restrict_xpaths": "//p"},
        {"restrict_css": ["div", "body"], "unique": False},
        {"restrict_css": "absent"},
        {"tags": ["img", "link"], "attrs": ["src", "href"], "deny_extensions": []},
        {"tags": "*", "attrs": "*", "deny_tags": "a", "deny_attrs": "alt"},
        {"tags": ["a", "area"], "deny_tags": ["*", "a"]},
        {"tags": "*", "deny_tags": "*"},
        {"restrict_css": ["div", "body"], "canonicalize": True},
    ]:
        yield arguments, outcome(api.LinkExtractor(**arguments).extract_links, response)
    changed = api.LinkExtractor(process_value=lambda url: None if "#" in url else url.rpartition("/")[2] + " !")
    yield "process_value", outcome(changed.extract_links, response)
    xhtml = b'<html xmlns="http://www.w3.org/1999/xhtml"><a href="x">a<b>b</b></a><o:a xmlns:o="o" href="y"/></html>'
    yield "xhtml", outcome(api.LinkExtractor().extract_links, api.XmlResponse(URLS[0], body=xhtml))
    for query in ["div a", "link, img, p a:nth-child(1)", "div a::attr(href)", "p a"]:
        yield query, outcome(lambda q: [plain(r) for r in response.follow_all(css=q, priority=1)], query)
    for target in [response.css("img")[0], response.css("a"), response.xpath("1")[0], None, api.Link("l")]:
        yield "follow", outcome(response.follow, target)


def manual_links(api):
    for path in sorted(MANUAL.rglob("*.html"))[3::40]:
        response = api.HtmlResponse(f"http://127.0.0.1:8000/{path.relative_to(MANUAL)}", body=path.read_bytes())
        yield path.name, repr(api.LinkExtractor().extract_links(response))


TOPICS = [requests, fingerprints, forms, encodings, response_types, referrers, url_helpers, links, manual_links]


def observe(package, topic):
    api = SimpleNamespace()
    for name in MODULES[package].split():
        vars(api).update(vars(import_module(f"{package}.{name}")))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [f"{case!r} -> {result}" for case, result in topic(api)]


if __name__ == "__main__":
    print(json.dumps({topic.__name__: observe("scrapy", topic) for topic in TOPICS}))
