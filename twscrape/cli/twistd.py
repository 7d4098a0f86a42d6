"""The options of ``twistd twscrape``, and the service that they describe."""

import atexit
import logging
import os
import re
import sys
from collections.abc import Mapping

from twisted.python import usage

from twscrape import compat
from twscrape.base.project import get_project_settings, inside_project
from twscrape.base.settings import Settings
from twscrape.cli.mistakes import complain
from twscrape.cli.parser import named_values
from twscrape.cli.running import FAILED_PAGES_FILE, load_spider
from twscrape.cli.spiderfile import spider_in_file
from twscrape.engine import CrawlerRunner, CrawlResult
from twscrape.engine.reactors import reactor_for
from twscrape.exceptions import ConfigurationError, UsageError
from twscrape.feeds import feed_process_params_from_cli
from twscrape.service import CrawlService

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Options(usage.Options):
    synopsis = "[options] SPIDER..."
    longdesc = "Runs each SPIDER, which is the name of one in the project here, or a Python file."
    optFlags = [["strict", None, "Exit 1 after any error, or with no items."]]

    def __init__(self) -> None:
        super().__init__()
        self.update(arguments=[], settings=[], append=[], overwrite=[], every=None)

    def opt_argument(self, pair: str) -> None:
        """Pass NAME=VALUE to the spiders (repeatable)."""
        self["arguments"].append(pair)

    def opt_set(self, pair: str) -> None:
        """Override a setting with NAME=VALUE (repeatable)."""
        self["settings"].append(pair)

    def opt_output(self, target: str) -> None:
        """Append items to FILE, or to FILE:FORMAT."""
        self["append"].append(target)

    def opt_overwrite_output(self, target: str) -> None:
        """Like -o, but replace what FILE holds."""
        self["overwrite"].append(target)

    def opt_every(self, interval: str) -> None:
        """Run again at this interval, such as 90, 15m, 6h or 1d, instead of exiting."""
        match = re.fullmatch(r"(\d*\.?\d+)([smhd]?)", interval)
        if match is None:
            raise usage.UsageError(f"--every takes an interval such as 90, 15m, 6h or 1d, not {interval!r}")
        self["every"] = float(match[1]) * _SECONDS_IN[match[2]]

    opt_a, opt_s, opt_o, opt_O = opt_argument, opt_set, opt_output, opt_overwrite_output

    def parseArgs(self, *spiders: str) -> None:
        if not spiders:
            raise usage.UsageError("Name at least one spider.")
        if options := [word for word in spiders if word.startswith("-")]:
            raise usage.UsageError(f"Put {options[0]} before the spiders.")
        self["spiders"] = spiders


def makeService(options: Options) -> CrawlService:
    try:
        compat.install()
        return _service(options, _settings(options))
    except (ConfigurationError, UsageError) as error:
        complain(str(error))
        raise SystemExit(1) from None


def _settings(options: Options) -> Settings:
    settings = _project_settings(getattr(options, "parent", None) or {})
    settings.setdict(named_values("-s", options["settings"]), "cmdline")
    if options["append"] or options["overwrite"]:
        feeds = feed_process_params_from_cli(settings, options["append"], overwrite_output=options["overwrite"])
        settings.set("FEEDS", feeds, "cmdline")
    return settings


def _project_settings(twistd_options: Mapping[str, str]) -> Settings:
    """twistd moves to its ``--rundir`` only after this."""
    rundir, here = twistd_options.get("rundir"), os.getcwd()
    if rundir and os.path.isdir(rundir) and not inside_project():
        os.chdir(rundir)
    try:
        return get_project_settings()
    finally:
        os.chdir(here)


def _service(options: Options, settings: Settings) -> CrawlService:
    runner = CrawlerRunner(settings)
    spiders = [
        spider_in_file(name) if name.endswith(".py") else load_spider(runner, name) for name in options["spiders"]
    ]
    reactor = reactor_for(settings)
    reactor.suggestThreadPoolSize(settings.getint("REACTOR_THREADPOOL_MAXSIZE"))

    def exit_after_round(results: list[CrawlResult]) -> None:
        if any(result.exit_status(options["strict"]) for result in results):
            # twistd exits 0 whatever is raised inside it. Handlers run after it has removed its pid file.
            atexit.register(_exit_with_failure)
        if service.running:
            reactor.stop()

    settings.set("FAILED_PAGES", FAILED_PAGES_FILE, "command")
    service = CrawlService(
        *spiders,
        settings=settings,
        arguments=named_values("-a", options["arguments"]),
        every=options["every"],
        on_round=None if options["every"] else exit_after_round,
    )
    return service


def _exit_with_failure() -> None:
    logging.shutdown()
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        stream.flush()
    os._exit(1)
