"""The base of managers that projects and plugins write for components of their own."""

from collections import defaultdict, deque
from collections.abc import Callable

from twisted.internet.defer import Deferred, succeed

from twscrape.base.awaiting import call_deferred
from twscrape.base.loading import ComponentManager
from twscrape.base.protocols import Crawler, Spider
from twscrape.compat.utils.defer import process_parallel


class MiddlewareManager(ComponentManager):
    """A subclass's ``_add_middleware`` collects hooks in ``methods``, by name."""

    def __init__(self, *middlewares: object, crawler: Crawler | None = None) -> None:
        self.methods: defaultdict[str, deque[Callable[..., object]]] = defaultdict(deque)
        super().__init__(*middlewares, crawler=crawler)

    def open_spider(self, spider: Spider) -> Deferred[list[object]]:
        return self._process_parallel("open_spider", spider)

    def close_spider(self, spider: Spider) -> Deferred[list[object]]:
        return self._process_parallel("close_spider", spider)

    def _add_middleware(self, mw: object) -> None:
        if hasattr(mw, "open_spider"):
            self.methods["open_spider"].append(mw.open_spider)
        if hasattr(mw, "close_spider"):
            self.methods["close_spider"].appendleft(mw.close_spider)

    def _process_chain(self, methodname: str, obj: object, *args: object) -> Deferred[object]:
        chain = succeed(obj)
        for hook in self.methods[methodname]:
            chain.addCallback(lambda value, hook: call_deferred(hook, value, *args), hook)
        return chain

    def _process_parallel(self, methodname: str, *args: object) -> Deferred[list[object]]:
        return process_parallel(self.methods[methodname], *args)
