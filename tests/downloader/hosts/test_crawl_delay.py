from itertools import pairwise

import pytest

from tests.downloader.hosts.world import World, pages
from twscrape.downloader.middlewares.robotparsers import PythonRobotParser


class WithRobots(World):
    def __init__(self, delay, **settings):
        self.rules = f"User-agent: *\nCrawl-delay: {delay}\n".encode()
        super().__init__(lambda request, now: 200, pages(12), ROBOTSTXT_OBEY=True, **settings)

    def download_request(self, request):
        return super().download_request(request).addCallback(lambda response: response.replace(body=self.rules))


def gaps(world):
    return [later.time - earlier.time for earlier, later in pairwise(world.run().hits)]


@pytest.mark.parametrize(
    ("asked", "seconds", "settings"),
    [
        (2, 2, {}),
        (2, 2, {"ROBOTSTXT_PARSER": PythonRobotParser}),
        (2, 2, {"AUTOTHROTTLE_ENABLED": True, "AUTOTHROTTLE_START_DELAY": 0.1}),
        (1, 3, {"DOWNLOAD_DELAY": 3, "RANDOMIZE_DOWNLOAD_DELAY": False}),
        (86400, 60, {}),
    ],
)
def test_no_gap_is_shorter_than_the_delay(asked, seconds, settings):
    found = gaps(WithRobots(asked, ROBOTSTXT_CRAWL_DELAY=True, **settings))
    assert len(found) == 12
    assert seconds - 0.001 < min(found) <= max(found) < 1.501 * seconds


@pytest.mark.parametrize(("asked", "is_on"), [(2, False), ("soon", True), ("nan", True), (-1, True)])
def test_no_delay(asked, is_on):
    assert max(gaps(WithRobots(asked, ROBOTSTXT_CRAWL_DELAY=is_on))) < 0.2
