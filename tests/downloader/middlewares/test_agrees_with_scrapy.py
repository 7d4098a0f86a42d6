import gzip
import json
import zlib
from functools import partial
from pathlib import Path

import pytest

from tests.downloader.middlewares.support import redirect
from tests.support import Site, run_oracle, run_twscrape

SPIDER = Path(__file__).with_name("ordinary_spider.py")
REFRESH = '<meta http-equiv="Refresh" content="{}; URL=ok?refreshed">'


def go(request):
    status, _, target = request.path.partition("?")[2].partition("&")
    return redirect(target, int(status))


PAGES = {
    "/robots.txt": "User-agent: tester\nDisallow: /private\n",
    "/ok": "ok",
    "/go": go,
    "/no-location": (302, {}, ""),
    "/policy": redirect("/ok?policy", Referrer_Policy="no-referrer"),
    "/refresh": REFRESH.format(5),
    "/refresh-late": REFRESH.format(100),
    "/refresh-noscript": f"<noscript>{REFRESH.format(0)}</noscript>",
    "/gzip": (200, {"Content-Encoding": "gzip"}, gzip.compress("<p>é</p>".encode())),
    "/deflate": (200, {"Content-Encoding": "deflate", "Content-Type": "application/json"}, zlib.compress(b"[1]")),
    "/unknown-encoding": (200, {"Content-Encoding": "odd, gzip"}, gzip.compress(b"odd")),
    "/busy": (503, {}, "busy"),
    "/login": redirect("/ok?welcome", Set_Cookie=["id=1; Path=/", "admin=1; Path=/admin", "tls=1; Secure", "k=v"]),
    "/logout": (200, {"Set-Cookie": "id=; Path=/; Max-Age=0"}, ""),
}
ENGINES = {"scrapy": partial(run_oracle, "2.17.0"), "twscrape": run_twscrape}


@pytest.fixture(scope="module")
def observe(tmp_path_factory):
    """What one engine does with the cache of that name, which starts out empty."""
    folder = tmp_path_factory.mktemp("ordinary")
    with Site(PAGES) as site, Site(PAGES) as other:

        def run(engine, cache):
            del site.requests[:], other.requests[:]
            arguments = [f"-abase={site.url('')}", f"-aother={other.url('')}", f"-areport={folder / 'report'}"]
            done = ENGINES[engine]("runspider", SPIDER, *arguments, f"-sHTTPCACHE_DIR={folder / cache}", cwd=folder)
            assert done.returncode == 0, done.stderr
            wire = [(r.method, r.path, sorted(r.headers.items()), r.body) for r in site.requests + other.requests]
            report = json.loads((folder / "report").read_text())
            (folder / "report").unlink()
            return {**report, "wire": wire}

        yield run


@pytest.fixture(scope="module")
def first_runs(observe):
    return {engine: observe(engine, cache=engine) for engine in ENGINES}


@pytest.mark.parametrize("aspect", ["events", "wire", "stats"])
def test_ordinary_requests(first_runs, aspect):
    assert len(first_runs["scrapy"][aspect]) > 25
    assert first_runs["twscrape"][aspect] == first_runs["scrapy"][aspect]


@pytest.mark.once
def test_each_engine_replays_the_cache_of_the_other(observe, first_runs):
    ours, theirs = observe("twscrape", cache="scrapy"), observe("scrapy", cache="twscrape")
    assert ours["stats"]["httpcache/hit"] > 70
    assert ours == theirs
