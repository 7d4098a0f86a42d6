"""The item pipelines of a crawl: opening them, passing items through, and closing them."""

import logging
from collections.abc import Sequence
from typing import Any

from twisted.internet.defer import Deferred, DeferredList, succeed
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, is_pending, maybe_deferred_to_future
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.hook_lists import HookLists, owner_name
from twscrape.base.hooks import Hook, adapt_hook
from twscrape.base.legacy import overrides
from twscrape.base.loading import ComponentManager
from twscrape.base.protocols import Crawler
from twscrape.base.settings import BaseSettings, add_pipeline_defaults
from twscrape.scraper.pipeline_chain import PipelineChain, Refusal

logger = logging.getLogger("twscrape.core.scraper")


class ItemPipelineManager(ComponentManager):
    """Owns the pipelines. It is the default ``ITEM_PROCESSOR``."""

    component_name = "item pipeline"
    setting = "ITEM_PIPELINES"

    def __init__(self, *middlewares: object, crawler: Crawler | None = None) -> None:
        self.methods = HookLists(self._take_edit)
        self._edited: set[str] = set()
        super().__init__(*middlewares, crawler=crawler)
        self._spider = crawler and crawler.spider
        self.chain = self._chain_for(None)
        self.waiting = self.chain.waiting

    @classmethod
    def _get_mwlist_from_settings(cls, settings: BaseSettings) -> Sequence[object]:
        classes = super()._get_mwlist_from_settings(settings)
        add_pipeline_defaults(settings, classes)  # A project's subclasses may not have been imported until now.
        return classes

    def process_item(self, item: object, spider: object = None) -> Deferred[Any]:
        """Fires with the last pipeline's result, or fails with the exception of the one that refused it."""
        chain = self.chain if spider in (None, self._spider) else self._chain_for(spider)
        outcome = as_deferred(chain.run(item))
        return outcome.addCallback(lambda result: result.as_failure() if isinstance(result, Refusal) else result)

    def open_spider(self, spider: object = None) -> Deferred[None]:
        """Fires once every open hook has finished, and fails if any of them did."""
        return self._run_together(self._hooks("open_spider", spider), "open_spider")

    def close_spider(self, spider: object = None) -> Deferred[None]:
        """Likewise, in reverse order."""
        return self._run_together(self._hooks("close_spider", spider), "close_spider")

    async def process_item_async(self, item: object) -> Any:
        return await maybe_deferred_to_future(ItemPipelineManager.process_item(self, item))

    async def open_spider_async(self) -> None:
        await maybe_deferred_to_future(ItemPipelineManager.open_spider(self))

    async def close_spider_async(self) -> None:
        await maybe_deferred_to_future(ItemPipelineManager.close_spider(self))

    def _add_middleware(self, mw: object) -> None:
        for name in ("open_spider", "process_item", "close_spider"):
            if (method := getattr(mw, name, None)) is not None:
                hooks = self.methods[name].hooks
                hooks.insert(0 if name == "close_spider" else len(hooks), method)
                if not any(each is mw for each in self.middlewares):  # A plugin adds it to a crawl under way.
                    self._take_edit(name)

    def _take_edit(self, name: str) -> None:
        self._edited.add(name)
        if name == "process_item" and hasattr(self, "chain"):
            if self.waiting.total():
                raise RuntimeError("The pipelines cannot be changed while an item waits in one of them")
            self.chain.use(self._hooks(name, None, "item"))

    def _chain_for(self, spider: object) -> PipelineChain:
        return PipelineChain(self._hooks("process_item", spider, "item"))

    def _hooks(self, name: str, spider: object, *arguments: str) -> list[tuple[str, Hook]]:
        """A caller outside a crawl brings its own spider."""
        spider = spider or (self.crawler and self.crawler.spider)
        if name in self._edited:
            return [(owner_name(method), adapt_hook(method, arguments, spider)) for method in self.methods[name]]
        in_order = self.middlewares[::-1] if name == "close_spider" else self.middlewares
        having = [each for each in in_order if getattr(each, name, None) is not None]
        return [(type(each).__name__, adapt_hook(getattr(each, name), arguments, spider)) for each in having]

    def _run_together(self, hooks: list[tuple[str, Hook]], method: str) -> Deferred[None]:
        # A coroutine takes its first step later than a plain hook would, so all are made coroutines.
        calls = [as_deferred(_call(hook)) for _, hook in hooks]
        if self.crawler is not None:
            for (name, _), call in zip(hooks, calls, strict=True):
                self.crawler.waits.name(call, f"{name}.{method}")
        return DeferredList(calls, consumeErrors=True).addCallback(_first_failure, hooks)


def _first_failure(results: list[tuple[bool, Any]], hooks: list[tuple[str, Hook]]) -> Failure | None:
    failures = [(name, result) for (name, _), (ok, result) in zip(hooks, results, strict=True) if not ok]
    for name, failure in failures[1:]:
        logger.error("%s failed as well", name, exc_info=failure_to_exc_info(failure))
    return failures[0][1] if failures else None


async def _call(hook: Hook) -> None:
    if is_pending(result := hook()):
        await result


def chain_of(processor: ItemPipelineManager, spider: object) -> PipelineChain:
    own = _own_hook(processor, "process_item", ("item",), spider)
    return PipelineChain([(type(processor).__name__, own)]) if own else processor.chain


def call_processor(processor: ItemPipelineManager, operation: str, spider: object) -> Deferred[None]:
    """Opens or closes the ``ITEM_PROCESSOR``, which need not have a method for either."""
    hook = _own_hook(processor, operation, (), spider) or getattr(processor, operation, None)
    return call_deferred(hook) if hook else succeed(None)


def _own_hook(processor: object, name: str, arguments: tuple[str, ...], spider: object) -> Hook | None:
    """The ``ITEM_PROCESSOR``'s own method for an operation, async or old-style. None if it inherits ours."""
    for spelling in (f"{name}_async", name):
        if getattr(processor, spelling, None) and overrides(processor, ItemPipelineManager, spelling):
            return adapt_hook(getattr(processor, spelling), arguments, spider)
    return None
