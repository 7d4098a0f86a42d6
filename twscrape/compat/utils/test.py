from collections.abc import Mapping

from twscrape.base.settings import Settings
from twscrape.engine import Crawler
from twscrape.engine.reactors import is_asyncio_reactor_installed, is_reactor_installed
from twscrape.spiders import DefaultSpider, Spider


def get_crawler(
    spidercls: type[Spider] | None = None,
    settings_dict: Mapping[str, object] | None = None,
    prevent_warnings: bool = True,
) -> Crawler:
    """A crawler with its stats and extensions, and no spider yet."""
    crawler = Crawler(spidercls or DefaultSpider, Settings(settings_dict))
    crawler.build_extensions()
    return crawler


def get_reactor_settings() -> dict[str, None]:
    """Settings that agree with the installed reactor."""
    return {"TWISTED_REACTOR": None} if is_reactor_installed() and not is_asyncio_reactor_installed() else {}


class TestSpider(DefaultSpider):
    __test__ = False
    name = "test"
