"""What a service is asked to run: each spider with its timing, arguments and settings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from twscrape.base.protocols import Reactor
from twscrape.base.run import Run
from twscrape.base.settings import Settings
from twscrape.engine import Crawler, CrawlerRunner
from twscrape.engine.places import PLACEHOLDER, file_name, holds_job_of, name_places
from twscrape.exceptions import ConfigurationError
from twscrape.service.timing import Cron, Every, Once, OnRequest, Timing, seconds_in
from twscrape.spiders import Spider

Entry = Mapping[str, Any]

_KEYS = ("spider", "every", "cron", "timezone", "timeout", "strict", "arguments", "settings")


@dataclass
class Plan:
    """``name`` is the spider's own, unless a schedule gives it another."""

    name: str
    spidercls: type[Spider]
    timing: Timing
    timeout: float | None
    strict: bool
    arguments: dict[str, object]
    settings: Settings
    shares_jobdir: bool = False
    has_twin: bool = False

    @property
    def spider(self) -> str:
        return str(getattr(self.spidercls, "name", None) or self.spidercls.__name__)

    @cached_property
    def final_settings(self) -> Settings:
        """With the spider's ``custom_settings``."""
        return Crawler(self.spidercls, self.settings).settings

    def name_run(self, run: Run, spider: str) -> None:
        """Twins are one spider with the same arguments. They must not share a history or failed pages."""
        run.name(spider, self.arguments | ({"schedule": self.name} if self.has_twin else {}))

    def make_crawler(self, reactor: Reactor) -> Crawler:
        crawler = Crawler(self.spidercls, self.settings, reactor=reactor)
        settings = crawler.settings
        if settings["JOBDIR"] and PLACEHOLDER not in str(settings["JOBDIR"]):
            settings.set("JOBDIR", str(self._own_folder(Path(settings["JOBDIR"]))), settings.getpriority("JOBDIR") or 0)
        if self.name != self.spider:
            settings.set("FRONTIER_NAME", self.name, "command")
            name_places(settings, self.name)
        return crawler

    def _own_folder(self, jobdir: Path) -> Path:
        """A job stays where it is when spiders join or leave the service."""
        inner = jobdir / file_name(self.name)
        if holds_job_of(inner, self.spider):
            return inner
        is_its_own = self.name == self.spider and holds_job_of(jobdir, self.spider)
        return inner if self.shares_jobdir and not is_its_own else jobdir


def plans_for(
    runner: CrawlerRunner, spiders: Sequence[type[Spider] | str], schedule: Entry, common: Entry
) -> list[Plan]:
    """``common`` holds for ``spiders``, and for each entry of the schedule that does not say otherwise."""
    plans = [_plan(runner, "", runner.create_crawler(spider).spidercls, common, Once()) for spider in spiders]
    plans += _scheduled(runner, schedule, common)
    names = {plan.name for plan in plans}
    for plan in plans[: len(spiders)]:
        numbered = (f"{plan.spider}-{number}" if number > 1 else plan.spider for number in range(1, len(plans) + 1))
        names.add(name := next(each for each in numbered if each not in names))
        plan.name = name
    jobdirs = Counter(str(plan.final_settings["JOBDIR"]) for plan in plans)
    for plan in plans:
        plan.shares_jobdir = jobdirs[str(plan.final_settings["JOBDIR"])] > 1
        alike = [each for each in plans if (each.spider, each.arguments) == (plan.spider, plan.arguments)]
        plan.has_twin = len(alike) > 1 and plan.name != plan.spider
    return plans


def _scheduled(runner: CrawlerRunner, schedule: Entry, common: Entry) -> Iterator[Plan]:
    for name, entry in schedule.items():
        try:
            if not isinstance(name, str) or name.strip(".") == "" or not name.isprintable():
                raise ConfigurationError("its name must be printable text")
            spidercls = _spider_class(runner, _checked(entry).get("spider", name))
            merged = {**common, **({"every": None, "cron": None} if entry.keys() & {"every", "cron"} else {}), **entry}
            merged["arguments"] = {**common["arguments"], **entry.get("arguments", {})}
            yield _plan(runner, name, spidercls, merged, OnRequest())
        except ConfigurationError as error:
            raise ConfigurationError(f"In the schedule of {name!r}: {error}") from None


def _checked(entry: object) -> Entry:
    if not isinstance(entry, Mapping):
        raise ConfigurationError(f'it must be a dict, such as {{"every": "6h"}}, not {entry!r}')
    if unknown := [key for key in entry if key not in _KEYS]:
        raise ConfigurationError(f"there is no key {unknown[0]!r}, only {', '.join(_KEYS)}")
    for key, kind, word in (
        ("arguments", Mapping, "a dict"),
        ("settings", Mapping, "a dict"),
        ("strict", int, "a bool"),
    ):
        if key in entry and not isinstance(entry[key], kind):
            raise ConfigurationError(f"{key} must be {word}")
    return entry


def _spider_class(runner: CrawlerRunner, spider: object) -> type[Spider]:
    if isinstance(spider, type):
        return spider
    if spider not in (known := runner.spider_loader.list()):
        raise ConfigurationError(f"Spider not found: {spider}. The project has {', '.join(sorted(known)) or 'none'}")
    return runner.spider_loader.load(str(spider))


def _plan(runner: CrawlerRunner, name: str, spidercls: type[Spider], entry: Entry, untimed: Timing) -> Plan:
    every, cron, timeout = entry["every"], entry["cron"], entry["timeout"]
    if every is not None and cron is not None:
        raise ConfigurationError("Give an interval or a cron expression, not both")
    timing = Every(every) if every is not None else untimed if cron is None else Cron(cron, entry["timezone"])
    seconds = None if timeout is None else seconds_in(timeout, "The timeout")
    settings = runner.settings
    if "settings" in entry:
        settings = settings.copy()
        settings.update(entry["settings"], "cmdline")
    return Plan(name, spidercls, timing, seconds, bool(entry["strict"]), dict(entry["arguments"]), settings)
