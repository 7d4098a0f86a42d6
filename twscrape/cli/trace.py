"""Follows each item of one response through the spider middlewares and the pipelines.

A probe goes between every two layers, so layer ``n`` leads from probe ``n`` to probe ``n + 1``. An item
is known by its identity. A new object that comes out of a layer is taken to replace the most similar item
that went in and never came out itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.items import ItemAdapter, is_item
from twscrape.base.loading import component_classes
from twscrape.base.protocols import Crawler
from twscrape.cli.probes import item_probe, output_probe
from twscrape.http import Request

_VALUE_WIDTH = 200
_ABSENT = "(absent)"


@dataclass(eq=False)
class _Sighting:
    probe: int
    item: object
    fields: dict[str, str]
    previous: _Sighting | None = None
    next: _Sighting | None = None
    refusal: tuple[str, str] | None = None


class Trace:
    """Owns the probes of one crawl, and what they saw of each item."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._sightings: list[_Sighting] = []
        self._in_pipelines: _Sighting
        middlewares = component_classes(crawler.settings, "SPIDER_MIDDLEWARES")[::-1]
        pipelines = component_classes(crawler.settings, "ITEM_PIPELINES")
        self._layers = [*middlewares, None, *pipelines]  # None is the step from the onion to the pipelines.
        self._replace("SPIDER_MIDDLEWARES", _with_probes(middlewares, output_probe, self._see_output, 0)[::-1])
        self._replace("ITEM_PIPELINES", _with_probes(pipelines, item_probe, self._see_item, len(middlewares) + 1))
        # One item at a time, so that a drop or an error is that of the latest item in the pipelines.
        crawler.settings.set("CONCURRENT_ITEMS", 1, priority="cmdline")
        crawler.signals.connect(self._dropped, signals.item_dropped)
        crawler.signals.connect(self._failed, signals.item_error)

    def lines(self) -> Iterator[str]:
        """The story of each item, once the crawl is over."""
        _link(self._sightings, by_identity=True)
        _link(self._sightings, by_identity=False)
        firsts = [sighting for sighting in self._sightings if sighting.previous is None]
        if not firsts:
            yield "The response gave no items."
        for number, first in enumerate(firsts, 1):
            yield f"\nItem {number} of {len(firsts)}"
            yield from (f"  {line}" for line in self._story(first))

    def _replace(self, setting: str, components: list[type]) -> None:
        self._crawler.settings.set(f"{setting}_BASE", {}, priority="cmdline")
        self._crawler.settings.set(setting, {cls: n for n, cls in enumerate(components)}, priority="cmdline")

    def _see_output(self, probe: int, output: object, response: object) -> bool:
        if not isinstance(output, Request):
            self._sightings.append(_Sighting(probe, output, _fields(output)))
        return True

    def _see_item(self, probe: int, item: object) -> None:
        self._in_pipelines = _Sighting(probe, item, _fields(item))
        self._sightings.append(self._in_pipelines)

    def _dropped(self, exception: BaseException) -> None:
        self._in_pipelines.refusal = ("dropped by", str(exception))

    def _failed(self, failure: Failure) -> None:
        self._in_pipelines.refusal = ("error in", repr(failure.value))

    def _story(self, first: _Sighting) -> Iterator[str]:
        yield f"from {self._name(first.probe - 1) or 'an errback'}:" if first.probe else "from the callback:"
        yield from (f"  {name}: {_short(value)}" for name, value in first.fields.items())
        steps, last = [], first
        while last.next:
            if name := self._name(last.probe):
                steps.append((name, _changes(last.fields, last.next.fields)))
            last = last.next
        yield from _step_lines(steps)
        yield self._ending(last)

    def _ending(self, last: _Sighting) -> str:
        if last.probe == len(self._layers):
            return "scraped"
        verb, why = last.refusal or ("dropped by", "")
        return f"{verb} {self._name(last.probe)}: {why}".removesuffix(": ")

    def _name(self, layer: int) -> str | None:
        """None for a layer that took no part, having raised NotConfigured."""
        cls, scraper = self._layers[layer], self._crawler.engine.scraper
        built = [*scraper.spidermw.middlewares, *scraper.itemproc.middlewares]
        return cls.__name__ if cls and any(isinstance(component, cls) for component in built) else None


def _with_probes(layers: list[type], make: Callable[..., type], see: Callable[..., object], first: int) -> list[type]:
    components = [make(partial(see, first))]
    for probe, layer in enumerate(layers, first + 1):
        components += [layer, make(partial(see, probe))]
    return components


def _link(sightings: list[_Sighting], *, by_identity: bool) -> None:
    """Join each sighting to one at the probe before that has no sequel yet: the most alike, or else the latest."""
    loose_ends: dict[tuple[int, int], list[_Sighting]] = {}
    for sighting in sightings:
        identity = id(sighting.item) if by_identity else 0
        earlier = loose_ends.get((sighting.probe - 1, identity))
        if earlier and sighting.previous is None:
            sighting.previous = max(reversed(earlier), key=partial(_fields_in_common, sighting))
            earlier.remove(sighting.previous)
            sighting.previous.next = sighting
        if sighting.next is None and sighting.refusal is None:
            loose_ends.setdefault((sighting.probe, identity), []).append(sighting)


def _fields_in_common(one: _Sighting, other: _Sighting) -> int:
    return len(one.fields.items() & other.fields.items())


def _fields(item: object) -> dict[str, str]:
    """Copied as text, because later layers change the item in place."""
    values = ItemAdapter(item).items() if is_item(item) else [("(not an item)", item)]
    return {name: repr(value) for name, value in values}


def _changes(before: dict[str, str], after: dict[str, str]) -> list[str]:
    pairs = {name: (before.get(name, _ABSENT), after.get(name, _ABSENT)) for name in before | after}
    return [f"{name}: {_short(old)} -> {_short(new)}" for name, (old, new) in pairs.items() if old != new]


def _step_lines(steps: list[tuple[str, list[str]]]) -> Iterator[str]:
    for has_changes, run in groupby(steps, key=lambda step: bool(step[1])):
        if not has_changes:
            yield "unchanged by " + ", ".join(name for name, _ in run)
            continue
        for name, changes in run:
            yield f"changed by {name}:"
            yield from (f"  {change}" for change in changes)


def _short(text: str) -> str:
    return text if len(text) <= _VALUE_WIDTH else f"{text[:_VALUE_WIDTH]}... ({len(text):,} characters)"
