"""The engine as Scrapy's other versions name it: its old ``slot``, and the coroutine twins of its methods."""
# A mixin's self is the class that it is mixed into.
# mypy: disable-error-code="misc"

from collections.abc import KeysView
from types import SimpleNamespace
from typing import TYPE_CHECKING, TypeAlias

from twscrape.base.awaiting import maybe_deferred_to_future
from twscrape.http import Request, Response

if TYPE_CHECKING:
    from twscrape.engine.execution import ExecutionEngine

Engine: TypeAlias = "ExecutionEngine"


class EngineOtherNames:
    @property
    def slot(self: Engine) -> SimpleNamespace | None:
        if self.spider is None:
            return None
        return SimpleNamespace(
            scheduler=self.scheduler,
            inprogress=_LiveSet(self._pump.runner.inprogress),
            heartbeat=self._pump.heartbeat,
            closing=None if self.close_reason is None else self._closing.when_over(),
            close_if_idle=self._pump.close_if_idle,
            nextcall=SimpleNamespace(schedule=lambda delay=0: self.wake()),
        )

    _slot = slot

    async def open_spider_async(self: Engine, *, close_if_idle: bool = True) -> None:
        await maybe_deferred_to_future(self.open_spider(close_if_idle=close_if_idle))

    async def start_async(self: Engine, *, _start_request_processing: bool = True) -> None:
        await maybe_deferred_to_future(self.start(_start_request_processing))

    async def close_spider_async(self: Engine, *, reason: str = "cancelled") -> None:
        await maybe_deferred_to_future(self.close_spider(reason=reason))

    async def stop_async(self: Engine) -> None:
        await maybe_deferred_to_future(self.stop())

    close_async = stop_async

    async def download_async(self: Engine, request: Request) -> Response:
        response: Response = await maybe_deferred_to_future(self.download(request))
        return response


class _LiveSet(KeysView[Request]):
    def copy(self) -> set[Request]:
        return set(self)
