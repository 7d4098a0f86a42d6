"""Seeded stacks of layers that pass, raise and rescue at random, each around one callback."""

import json
import random

from scrapy.core.spidermw import SpiderMiddlewareManager
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import gatherResults
from twisted.python.failure import Failure

from .kit import Current, note, page, pause, wait

STACKS = 400


class RandomLayer:
    def __init__(self, name, chance, steps):
        self.name, self.steps = name, steps
        hooks = {
            "process_spider_input": [None] * 4 + [self.admit] * 5 + [self.refuse],
            "process_spider_output": [None, self.forward, self.forward, self.append, self.break_off, self.catch],
            "process_spider_exception": [None, self.look, self.look, self.rescue, self.rescue_badly],
        }
        for hook, choices in hooks.items():
            if method := chance.choice(choices):
                setattr(self, hook, method)
                steps.append(f"{name} will {method.__name__}")

    def admit(self, response):
        self.steps.append(f"{self.name} input")

    def refuse(self, response):
        raise ValueError(f"{self.name} input")

    async def forward(self, response, result):
        self.steps.append(f"{self.name} begins")
        async for output in result:
            yield f"{output}>{self.name}"

    async def append(self, response, result):
        async for output in result:
            yield output
        yield f"{self.name} appended"

    async def break_off(self, response, result):
        async for output in result:
            yield output
            raise ValueError(f"{self.name} output")

    async def catch(self, response, result):
        try:
            async for output in result:
                yield output
        except ValueError as error:
            yield f"{self.name} caught {error}"

    def look(self, response, exception):
        # Scrapy repeats its offers.
        if (step := f"{self.name} is offered {exception}") not in self.steps:
            self.steps.append(step)

    def rescue(self, response, exception):
        return [f"{self.name} rescued {exception}"]

    def rescue_badly(self, response, exception):
        yield f"{self.name} rescued {exception}"
        raise ValueError(f"{self.name} rescue")


def yields():
    yield from ("one", "two")


def yields_and_raises():
    yield "one"
    raise ValueError("callback")


async def waits_and_raises():
    yield "one"
    await pause()
    raise ValueError("callback")


def raises():
    raise ValueError("callback")


class RandomOnions(Current):
    async def start(self):
        runs = [deferred_from_coro(self.run(random.Random(seed))) for seed in range(STACKS)]
        for outcome in await wait(gatherResults(runs)):
            note(json.dumps(outcome))
        yield page()

    async def run(self, chance):
        callback = chance.choice([yields, yields_and_raises, waits_and_raises, raises])
        outcome = {"steps": [callback.__name__], "outputs": [], "error": None}
        layers = [RandomLayer(name, chance, outcome["steps"]) for name in "ABCD"[: chance.randint(1, 4)]]
        manager, request = SpiderMiddlewareManager(*layers, crawler=self.crawler), page()

        async def scrape(result, request):
            return result.raiseException() if isinstance(result, Failure) else callback()

        try:
            async for output in await manager.scrape_response_async(scrape, Response(request.url), request):
                outcome["outputs"].append(output)
        except ValueError as error:
            outcome["error"] = str(error)
        return outcome
