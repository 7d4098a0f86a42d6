"""Looking into a crawl through the same interfaces that users' components have."""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from twscrape import signals
from twscrape.base.ledger import Ledger
from twscrape.base.protocols import Crawler, OutputFilter
from twscrape.http import Request, Response

T = TypeVar("T")

_LEVEL = "_depth"


def output_probe(see: Callable[[object, Response], bool], begin: Callable[[Response], object] | None = None) -> type:
    """A spider middleware that shows each output of a callback to ``see``, and passes it on if that returns True.

    It is a filter, not a hook, so that it leaves a synchronous stream synchronous for the layers around it.
    """

    def keep(output: T, response: Response | None) -> T | None:
        return output if response is None or see(output, response) else None

    class OutputProbe:
        def as_output_filter(self) -> OutputFilter:
            return OutputFilter(None, keep, keep)

        def process_spider_input(self, response: Response) -> None:
            if begin:
                begin(response)

    return OutputProbe


def item_probe(see: Callable[[object], None]) -> type:
    """A pipeline that shows every item to ``see``."""

    class ItemProbe:
        def process_item(self, item: object) -> object:
            see(item)
            return item

    return ItemProbe


@dataclass
class Level:
    items: list[object] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)


class OutputCollector:
    """Keeps what the callbacks yield, level by level, and lets no request past the last level."""

    def __init__(self, crawler: Crawler, depth: int) -> None:
        self.levels: defaultdict[int, Level] = defaultdict(Level)
        self._depth = depth
        add = partial(crawler.settings.set_in_component_priority_dict, "SPIDER_MIDDLEWARES")
        add(output_probe(self._keep, self._level_of), sys.maxsize)
        # Outside every other layer, because those may add requests of their own.
        add(output_probe(self._may_pass), -sys.maxsize)
        crawler.signals.connect(lambda: self._fail_if_empty(crawler.ledger), signals.spider_closed)

    def first(self, request: Request) -> Request:
        request.meta[_LEVEL] = 1
        return request

    def _fail_if_empty(self, ledger: Ledger) -> None:
        if not self.levels:
            ledger.fail("No response reached the callback")

    def _number_of(self, response: Response) -> int:
        return int(response.meta.get(_LEVEL, self._depth))

    def _level_of(self, response: Response) -> Level:
        return self.levels[self._number_of(response)]

    def _keep(self, output: object, response: Response) -> bool:
        level = self._level_of(response)
        if isinstance(output, Request):
            level.requests.append(output)
        else:
            level.items.append(output)
        return True

    def _may_pass(self, output: object, response: Response) -> bool:
        if not isinstance(output, Request):
            return True
        output.meta[_LEVEL] = self._number_of(response) + 1
        return self._number_of(response) < self._depth
