"""Runs on both engines: makes ordinary requests one after another, and records all that can be seen of them."""

import json
import logging
import re
from pathlib import Path

import scrapy

META = "redirect_times redirect_ttl redirect_urls redirect_reasons retry_times download_timeout proxy".split()  # noqa: SIM905
STATS = re.compile("downloader|retry|offsite|robotstxt|httpcompression|httpcache|redirect")


def cases(base, other):
    def get(path, **options):
        return scrapy.Request(path if "//" in path else base + path, **options)

    yield get("/ok")
    yield get("/ok?own", headers={"Accept": "x/y", "User-Agent": "mine", "Accept-Language": None})
    yield get("/ok?timeout", meta={"download_timeout": 7})
    yield get("/private")
    yield get("/private?exempt", meta={"dont_obey_robotstxt": True})
    for status in (301, 302, 303, 307, 308):
        for method in ("GET", "POST", "PUT", "HEAD"):
            body = "data" if method[0] == "P" else ""
            path = f"/go?{status}&/ok?{method}{status}"
            yield get(path, method=method, body=body, headers={"Content-Type": "a/b"})
    yield get("/go?302&/go?301&ok?twice#part", priority=3)
    yield get("/go?300&/ok")
    yield get("/go?302&/ok?a", meta={"dont_redirect": True})
    yield get("/go?302&/ok?b", meta={"handle_httpstatus_list": [302]})
    yield get("/go?302&/ok?c", meta={"referrer_policy": "origin"})
    yield get("/go?302&/ok?d", meta={"referrer_policy": "no-referrer"}, headers={"Referer": "http://own/"})
    yield get(
        f"{base}/go?302&{other}/ok", headers={"Authorization": "a", "Cookie": "c=1"}, meta={"dont_merge_cookies": 1}
    )
    yield get(f"{base}/go?302&{other.replace('127.0.0.1', 'localhost')}/offsite")
    yield get(other.replace("127.0.0.1", "localhost") + "/ok", meta={"allow_offsite": True, "dont_obey_robotstxt": 1})
    yield from map(get, ["/no-location", "/policy", "/refresh", "/refresh-late", "/refresh-noscript"])
    yield from map(get, ["/gzip", "/deflate", "/unknown-encoding", "/busy", "/missing"])
    yield get("/busy?once", meta={"max_retry_times": 1, "priority_adjust": 5})
    yield get("/busy?never", meta={"dont_retry": True})
    yield get("/ok?auth", meta={"http_user": "u", "http_pass": "p"})
    yield get("/ok?auth-elsewhere", meta={"http_user": "u", "http_auth_domain": "a.invalid"})
    yield get("/ok?proxied", meta={"proxy": other.replace("//", "//u:p%40@")})
    yield from map(get, ["/login", "/ok?in", "/admin/ok", "/logout", "/ok?out"])
    yield get("/ok?jar", meta={"cookiejar": 1}, cookies={"n": 1, "t": True, "e": "é"})
    yield get("/ok?jar-again", meta={"cookiejar": 1}, headers={"Cookie": "replaced=1"})
    yield get(
        "/ok?list", meta={"cookiejar": 2}, cookies=[{"name": n, "value": "1", "path": f"/{n}"} for n in ("ok", "x")]
    )
    yield get("/ok?secure", meta={"cookiejar": 3}, cookies=[{"name": "s", "value": "1", "secure": True}])
    yield get("/ok?unmerged", meta={"dont_merge_cookies": True}, cookies={"a": "1"})
    yield get("/ok?uncached", meta={"dont_cache": True})
    yield get("/ok", dont_filter=True)


class Recorder(logging.Handler):
    def __init__(self, events):
        super().__init__()
        self.events = events

    def emit(self, record):
        area, _, name = record.name.partition(".")[2].partition(".")
        if area == "downloadermiddlewares":
            self.events.append([name, record.levelname, record.getMessage()])


class Ordinary(scrapy.Spider):
    name = "ordinary"
    allowed_domains = ["127.0.0.1"]
    custom_settings = {
        "COOKIES_DEBUG": True,
        "DEFAULT_REQUEST_HEADERS": {"Accept": "*/*", "Accept-Language": "en", "Accept-Encoding": "gzip", "X-No": None},
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_IGNORE_HTTP_CODES": [503],
        "RETRY_BACKOFF": 0,
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
        "USER_AGENT": "tester",
    }

    async def start(self):
        self.events = []
        logging.root.addHandler(Recorder(self.events))
        for request in cases(self.base, self.other):
            try:
                response = await self.crawler.engine.download_async(request)
            except Exception as error:
                self.events.append([request.url, type(error).__name__])
            else:
                self.events.append(self.describe(response))
        yield {}

    def describe(self, response):
        meta = {key: response.meta[key] for key in META if key in response.meta}
        content = [type(response).__name__, response.body.decode(), sorted(map(bytes.decode, response.headers))]
        return [response.url, response.status, response.flags, response.request.priority, meta, *content]

    def closed(self, reason):
        stats = {key: value for key, value in self.crawler.stats.get_stats().items() if STATS.match(key)}
        Path(self.report).write_text(json.dumps({"events": self.events, "stats": stats}))
