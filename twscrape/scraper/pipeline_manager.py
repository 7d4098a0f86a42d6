"""The item pipelines of a crawl: opening them, passing items through, and closing them."""

import logging
from typing import Any

from twisted.internet.defer import Deferred, DeferredList

from twscrape.base.awaiting import as_deferred, is_pending, maybe_deferred_to_future
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.hooks import Hook, adapt_hook
from twscrape.base.loading import ComponentManager
from twscrape.scraper.stages import Refusal, Stages

logger = logging.getLogger("twscrape.core.scraper")


class ItemPipelineManager(ComponentManager):
    component_name = "item pipeline"
    setting = "ITEM_PIPELINES"

    def __init__(self, *middlewares: Any, crawler: Any = None) -> None:
        super().__init__(*middlewares, crawler=crawler)
        self._spider = crawler and crawler.spider
        self.stages = Stages(self._hooks("process_item", None, "item"))
        self.waiting = self.stages.waiting

    def process_item(self, item: Any, spider: Any = None) -> Deferred[Any]:
        """Fires with the last pipeline's result, or fails with the exception of the one that refused it."""
        stages = self.stages if spider in (None, self._spider) else Stages(self._hooks("process_item", spider, "item"))
        outcome = as_deferred(stages.run(item))
        return outcome.addCallback(lambda result: result.as_failure() if isinstance(result, Refusal) else result)

    def open_spider(self, spider: Any = None) -> Deferred[None]:
        """Fires once every open hook has finished, and fails if any of them did."""
        return _run_together(self._hooks("open_spider", spider))

    def close_spider(self, spider: Any = None) -> Deferred[None]:
        """Likewise, in reverse order."""
        return _run_together(self._hooks("close_spider", spider)[::-1])

    async def process_item_async(self, item: Any) -> Any:
        return await maybe_deferred_to_future(ItemPipelineManager.process_item(self, item))

    async def open_spider_async(self) -> None:
        await maybe_deferred_to_future(ItemPipelineManager.open_spider(self))

    async def close_spider_async(self) -> None:
        await maybe_deferred_to_future(ItemPipelineManager.close_spider(self))

    def _hooks(self, name: str, spider: Any, *arguments: str) -> list[tuple[str, Hook]]:
        """A caller outside a crawl brings its own spider."""
        spider = spider or (self.crawler and self.crawler.spider)
        having = [each for each in self.middlewares if getattr(each, name, None) is not None]
        return [(type(each).__name__, adapt_hook(getattr(each, name), arguments, spider)) for each in having]


def _run_together(hooks: list[tuple[str, Hook]]) -> Deferred[None]:
    def first_failure(results: list[tuple[bool, Any]]) -> Any:
        failures = [(name, result) for (name, _), (ok, result) in zip(hooks, results, strict=True) if not ok]
        for name, failure in failures[1:]:
            logger.error("%s failed as well", name, exc_info=failure_to_exc_info(failure))
        return failures[0][1] if failures else None

    # A coroutine takes its first step later than a plain hook would, so all are made coroutines.
    calls = [as_deferred(_call(hook)) for _, hook in hooks]
    return DeferredList(calls, consumeErrors=True).addCallback(first_failure)


async def _call(hook: Hook) -> None:
    if is_pending(result := hook()):
        await result


def processor_hook(processor: Any, name: str, arguments: tuple[str, ...], spider: object) -> Hook | None:
    """The ``ITEM_PROCESSOR``'s own method for an operation, async or old-style. None if it inherits ours."""
    for spelling in (f"{name}_async", name):
        method = getattr(processor, spelling, None)
        if method and getattr(method, "__func__", None) is not getattr(ItemPipelineManager, spelling):
            return adapt_hook(method, arguments, spider)
    return None
