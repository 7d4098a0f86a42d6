from argparse import ArgumentParser, Namespace
from typing import Any

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.fetcher import Fetcher, add_fetch_options, request_for
from twscrape.cli.parser import positionals
from twscrape.cli.running import spider_for
from twscrape.cli.shell import Shell


class Command(ScrapyCommand):
    default_settings = {"STATS_DUMP": False}
    _syntax = "[options] [url | file]"
    _short_desc = "Try selectors on a page, in a Python console"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_fetch_options(parser)
        parser.add_argument("-c", dest="code", help="print the value of this expression and exit")

    def update_vars(self, vars: dict[str, Any]) -> None:
        """A subclass may add its own names to the console here."""

    def run(self, args: list[str], opts: Namespace) -> None:
        positionals(args, "URL", optional=1)
        request = request_for(args[0], redirect=not opts.no_redirect) if args else None
        with Fetcher(self.crawler_process, spider_for(self.crawler_process, opts.spider, request)) as fetcher:
            shell = Shell(fetcher.crawler, self.update_vars, opts.code, download=fetcher.fetch)
            shell.start(response=fetcher.fetch(request) if request else None)
