import gzip

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, redirect, replacing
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
