from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

from twscrape.base.hooks import adapt_hook
from twscrape.base.loading import global_object_name
from twscrape.base.protocols import Crawler, Spider

T = TypeVar("T")


def name_in_stats(error: type) -> str:
    """Monitors look for download errors under the stat keys that Scrapy gives them."""
    return global_object_name(error).replace("twscrape.exceptions.", "scrapy.exceptions.")


class Middleware:
    """What the built-ins share.

    Users' subclasses often bring their own `from_crawler` or skip `__init__`, so `crawler` may be
    missing where the hook was given a spider, and other state has class-level defaults.
    """

    crawler: Crawler

    def _current_spider(self, spider: Spider | None) -> Spider:
        """The spider that an old-style caller passed, or else the one that is running."""
        return spider or cast("Spider", getattr(getattr(self, "crawler", None), "spider", None))

    def _call_override(self, method: Callable[..., T], spider: Spider | None, **arguments: object) -> T:
        """Call a method that a subclass may have overridden with or without `spider`."""
        # A bare built-in method would be left to find the spider, which it cannot outside a crawl.
        hook: Callable[..., T] = adapt_hook(partial(method), tuple(arguments), self._current_spider(spider))
        return hook(*arguments.values())
