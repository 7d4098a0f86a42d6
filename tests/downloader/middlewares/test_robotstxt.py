import gzip
import json

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.hosts.world import World, outage, pages
from tests.downloader.middlewares.support import fetch, in_turn, redirect, replacing
from twscrape import Request
from twscrape.downloader.middlewares.robotparsers import PythonRobotParser
from twscrape.downloader.middlewares.robotstxt import RobotsTxtMiddleware

RULES = "User-agent: *\nDisallow: /private\n\nUser-agent: friend\nDisallow:\n"
OBEY = {"ROBOTSTXT_OBEY": True}


@ensureDeferred
async def test_one_download_serves_every_waiting_request(site):
    site.pages["/robots.txt"] = RULES
    urls = [site.url(f"/{part}/{number}") for part in ("open", "private") for number in range(150)]
    outcome = await fetch(*urls, together=True, settings={**OBEY, "CONCURRENT_REQUESTS": 300})
    assert (site.paths.count("/robots.txt"), len(outcome.responses), len(outcome.errors)) == (1, 150, 150)
    assert {str(error) for error in outcome.errors} == {"Forbidden by robots.txt"}
    assert outcome.stat("robotstxt/forbidden") == 150


@pytest.mark.parametrize(
    "page",
    [
        RULES.replace("\n", "\r\n").encode("utf-8-sig"),
        b"# caf\xe9\n" + RULES.encode(),
        (200, {"Content-Encoding": "gzip"}, gzip.compress(RULES.encode())),
        redirect("/moved"),
        RULES + ("#" * 99_999 + "\n") * 21 + "User-agent: *\nDisallow: /\n",
    ],
    ids=["bom", "latin-1", "gzip", "redirect", "huge"],
)
@ensureDeferred
async def test_files_as_sites_serve_them(site, page):
    site.pages.update({"/robots.txt": page, "/moved": RULES})
    outcome = await fetch(site.url("/private"), site.url("/open"), settings=OBEY)
    assert ([response.url for response in outcome.responses], len(outcome.errors)) == ([site.url("/open")], 1)


@ensureDeferred
async def test_a_failed_download_is_logged_once_and_forbids_nothing(site, caplog):
    site.pages["/robots.txt"] = (200, {"Content-Encoding": "gzip"}, RULES)
    outcome = await fetch(site.url("/private"), site.url("/private/2"), settings=OBEY)
    assert (len(outcome.responses), caplog.text.count("Error downloading")) == (2, 1)


class OldStyle(RobotsTxtMiddleware):
    def process_request(self, request, spider):
        return super().process_request(request, spider)

    def process_request_2(self, rp, request, spider):
        super().process_request_2(rp, request, spider)

    def _parse_robots(self, response, netloc, spider):
        super()._parse_robots(response, netloc, spider)


class NewStyle(RobotsTxtMiddleware):
    async def process_request(self, request):
        await super().process_request(request)

    async def robot_parser(self, request):
        return await super().robot_parser(request)


@pytest.mark.parametrize(
    "settings",
    [
        {"ROBOTSTXT_PARSER": PythonRobotParser},
        replacing(RobotsTxtMiddleware, OldStyle, 100),
        replacing(RobotsTxtMiddleware, NewStyle, 100),
    ],
)
@ensureDeferred
async def test_other_parsers_and_subclasses(site, settings):
    site.pages["/robots.txt"] = RULES
    friend = Request(site.url("/private/friend"), headers={"User-Agent": "friend"})
    outcome = await fetch(site.url("/private"), site.url("/open"), friend, settings=OBEY | settings)
    assert (site.paths, len(outcome.errors)) == (["/robots.txt", "/open", "/private/friend"], 1)


@pytest.mark.parametrize(
    ("settings", "attributes"),
    [({}, {}), ({"REDIRECT_ENABLED": False}, {}), ({}, {"handle_httpstatus_list": [301, 302]})],
)
@ensureDeferred
async def test_five_redirects_lead_to_the_rules_on_another_host(site, other, settings, attributes):
    site.pages["/robots.txt"] = redirect(f"http://localhost:{other.port}/1", 301)
    other.pages = {f"/{hop}": redirect(f"{hop + 1}") for hop in range(1, 5)} | {"/5": RULES}
    urls = site.url("/private"), site.url("/open")
    outcome = await fetch(*urls, settings=OBEY | settings, allowed_domains=["127.0.0.1"], **attributes)
    assert (site.paths, outcome.stat("robotstxt/forbidden")) == (["/robots.txt", "/open"], 1)


@pytest.mark.parametrize("settings", [{}, {"REDIRECT_ENABLED": False}])
@pytest.mark.parametrize("page", [redirect("/robots.txt"), (403, {}, ""), (404, {}, "")], ids=["loop", "403", "404"])
@ensureDeferred
async def test_a_site_without_the_file_forbids_nothing(site, page, settings):
    site.pages["/robots.txt"] = page
    assert (await fetch(site.url("/private"), settings=OBEY | settings)).response.url == site.url("/private")


@pytest.mark.parametrize("layers", [{}, replacing(RobotsTxtMiddleware, OldStyle, 100)])
@ensureDeferred
async def test_a_server_error_fails_the_sites_pages_so_that_they_can_run_again(site, tmp_path, caplog, layers):
    site.pages["/robots.txt"] = (503, {}, "")
    settings = OBEY | layers | {"FAILED_PAGES": str(tmp_path / "failed")}
    outcome = await fetch(site.url("/1"), site.url("/2"), settings=settings)
    requests = outcome.crawler.ledger.requests
    assert (set(site.paths), requests.failed, requests.skipped) == ({"/robots.txt"}, 2, 0)
    assert caplog.text.count("ROBOTSTXT_ALLOW_ON_SERVER_ERROR") == 1
    for line in (tmp_path / "failed").read_text().splitlines():
        record = json.loads(line)
        assert (record["reason"], "request" in record) == ("robots.txt unavailable", True)
        assert "(status 503)" in record["detail"] and "ROBOTSTXT_ALLOW_ON_SERVER_ERROR" in record["detail"]


@ensureDeferred
async def test_the_setting_lets_such_a_site_be_crawled(site):
    site.pages["/robots.txt"] = (500, {}, "")
    await fetch(site.url("/1"), site.url("/2"), settings=OBEY | {"ROBOTSTXT_ALLOW_ON_SERVER_ERROR": True})
    assert site.paths == ["/robots.txt"] * 3 + ["/1", "/2"]


@ensureDeferred
async def test_a_cached_server_error_does_not_forbid_the_site_for_ever(site, tmp_path):
    site.pages["/robots.txt"] = in_turn((503, {}, ""), RULES)
    settings = OBEY | {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path), "RETRY_ENABLED": False}
    assert "unavailable" in str((await fetch(site.url("/open"), settings=settings)).error)
    await fetch(site.url("/private"), site.url("/open"), settings=settings)
    assert site.paths == ["/robots.txt", "/robots.txt", "/open"]
    replay = await fetch(site.url("/open"), settings=settings | {"HTTPCACHE_IGNORE_MISSING": True})
    assert (replay.response.flags, len(site.paths)) == (["cached"], 3)


class Ruled(World):
    """Its robots.txt forbids page 7."""

    def download_request(self, request):
        body = b"User-agent: *\nDisallow: /7$\n"
        fetched = super().download_request(request)
        return fetched.addCallback(lambda response: response.replace(body=body * (response.status == 200)))

    def times_of(self, is_robots):
        return [hit.time for hit in self.hits if hit.host == "a" and hit.url.endswith(".txt") == is_robots]


BUSY = (503, {"Retry-After": "20"})


def test_a_short_fault_costs_only_the_pages_that_waited():
    world = Ruled(outage(503, 0, 1.5), pages(500), **OBEY).run()
    answered, failed, _ = world.sum
    assert 0 < failed <= 32 and answered >= 467
    assert min(world.times_of(is_robots=False)) > 1.5


def test_a_lasting_fault_is_not_asked_about_for_every_page():
    world = Ruled(outage(503, 0), pages(500) + pages(5, "b"), **OBEY).run()
    assert (world.sum, len(world.times_of(is_robots=True)), world.times_of(is_robots=False)) == ((5, 500, 0), 15, [])


def test_pages_wait_while_the_host_is_paused_and_then_obey_its_rules():
    world = Ruled(outage(BUSY, 0, 30), pages(100), **OBEY).run()
    assert (world.sum, "http://a/7" in world.items) == ((99, 0, 0), False)


@pytest.mark.parametrize("patience", [30, 300])
def test_a_host_that_stays_paused_never_gets_a_page(patience, caplog):
    world = Ruled(outage(BUSY, 0), pages(100), HOST_PAUSE_MAX=patience, **OBEY).run()
    assert (world.is_over, world.sum, world.times_of(is_robots=False)) == (True, (0, 100, 0), [])
    assert caplog.text.count("ROBOTSTXT_ALLOW_ON_SERVER_ERROR") == 1


def test_a_crawl_that_stops_during_that_pause_fails_nothing():
    world = Ruled(outage(BUSY, 0), pages(10), **OBEY).run(until=25)
    world.crawler.stop()
    assert (world.run().sum, world.times_of(is_robots=False)) == ((0, 0, 10), [])


def test_a_file_that_could_not_be_reached_is_asked_for_again():
    def answer(request, now):
        if request.url.endswith(".txt"):
            return "refused" if now < 2 else 200
        return "hung" if request.url.endswith("next") else 200

    def parse(spider, response):
        yield {"url": response.url}
        if response.url == "http://a/0":
            yield Request("http://a/next", meta={"download_timeout": 40, "dont_retry": True}, errback=after_a_while)

    def after_a_while(_):
        return [Request("http://a/7"), Request("http://a/8")]

    world = Ruled(answer, pages(1), {"parse": parse}, **OBEY).run()
    assert list(world.items) == ["http://a/0", "http://a/8"]
