"""The options of ``twistd twscrape``, and the service that they describe."""

import atexit
import logging
import os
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
from twscrape.service.timing import seconds_in


class Options(usage.Options):
    synopsis = "[options] [SPIDER...]"
    longdesc = (
        "Runs each SPIDER, which is the name of one in the project here, or a Python file."
        " With none, it runs the project's SERVICE_SCHEDULE."
    )
    optFlags = [["strict", None, "Fail a run that has any error, or no items."]]
    optParameters = [
        ["every", None, None, "Run again at this interval, such as 90, 15m, 6h or 1d, instead of exiting."],
        ["cron", None, None, "Run at these times, such as '30 2 * * *', instead of at once."],
        ["timezone", None, None, "The zone of cron expressions, such as Europe/Paris. The default is UTC."],
        ["timeout", None, None, "Stop a crawl that takes longer than this, such as 2h, and fail it."],
        ["web", None, None, "Serve the status page at this port on loopback, or at this Twisted endpoint."],
    ]

    def __init__(self) -> None:
        super().__init__()
        self.update(arguments=[], settings=[], append=[], overwrite=[])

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

    opt_a, opt_s, opt_o, opt_O = opt_argument, opt_set, opt_output, opt_overwrite_output

    def parseArgs(self, *spiders: str) -> None:
        if options := [word for word in spiders if word.startswith("-")]:
            raise usage.UsageError(f"Put {options[0]} before the spiders.")
        self["spiders"] = spiders

    def postOptions(self) -> None:
        for option in ("every", "timeout"):
            try:
                self[option] = None if self[option] is None else seconds_in(self[option], option)
            except ConfigurationError:
                wanted = "an interval such as 90, 15m, 6h or 1d"
                raise usage.UsageError(f"--{option} takes {wanted}, not {self[option]!r}") from None
        if self["timezone"] and self["spiders"] and not self["cron"]:
            raise usage.UsageError("--timezone goes with --cron.")


class _InForeground(CrawlService):
    def startService(self) -> None:
        """twistd gives the message of a daemon that cannot start, but here it would give a traceback."""
        try:
            super().startService()
        except ConfigurationError as error:
            complain(str(error))
            raise SystemExit(1) from None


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
    if not options["spiders"] and not settings.getdict("SERVICE_SCHEDULE"):
        raise ConfigurationError("Name at least one spider, or set SERVICE_SCHEDULE.")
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

    settings.set("TWSCRAPE_FAILED_PAGES", FAILED_PAGES_FILE, "command")
    stays_up = not spiders or any(options[name] is not None for name in ("every", "cron", "web"))
    is_daemon = not (getattr(options, "parent", None) or {}).get("nodaemon", True)
    service = (CrawlService if is_daemon else _InForeground)(
        *spiders,
        settings=settings,
        arguments=named_values("-a", options["arguments"]),
        on_round=None if stays_up else exit_after_round,
        **{name: options[name] for name in ("every", "cron", "timezone", "timeout", "strict", "web")},
    )
    return service


def _exit_with_failure() -> None:
    logging.shutdown()
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        stream.flush()
    os._exit(1)
