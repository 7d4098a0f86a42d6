import sys
from argparse import ArgumentParser, Namespace
from threading import Thread

from twscrape import __version__
from twscrape._speedups import FORM
from twscrape.base.settings import Settings
from twscrape.cli.command import BaseRunSpiderCommand
from twscrape.cli.mistakes import CommandError
from twscrape.cli.parser import positionals
from twscrape.demo import settings
from twscrape.demo.days import FAULTS, Day
from twscrape.demo.shop import Shop
from twscrape.demo.spiders import BooksSpider
from twscrape.exceptions import UsageError

_SERVING_PORT = 8765


class Command(BaseRunSpiderCommand):
    _syntax = "[options]"
    _short_desc = "Crawl a bundled book shop into books.db, with no network"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--serve", action="store_true", help="only serve the shop")
        parser.add_argument("--port", type=int, help=f"the shop's port (default: {_SERVING_PORT} with --serve)")
        days = "2 has new prices, 3 a broken layout, and later ones vary a little (default: 1)"
        parser.add_argument("--day", type=int, default=1, metavar="N", help=f"the shop's day: {days}")
        parser.add_argument("--broken", choices=FAULTS, help="break this part of the shop")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        self.settings = Settings()  # A project that happens to be around has no say.
        self.settings.setmodule(settings, priority="project")
        self.settings["LOG_LEVEL"] = "WARNING"
        super().process_options(args, opts)
        self.requires_crawler_process = not opts.serve

    def run(self, args: list[str], opts: Namespace) -> None:
        positionals(args)
        if opts.day < 1:
            raise UsageError("--day must be 1 or more", print_help=False)
        default_port = _SERVING_PORT if opts.serve else 0
        shop = _open_shop(default_port if opts.port is None else opts.port, Day(opts.day, opts.broken))
        if opts.serve:
            print(f"The book shop is at {shop.url} (Ctrl-C closes it)", flush=True)
            shop.serve_forever()
        else:
            Thread(target=shop.serve_forever, daemon=True).start()
            print(f"twscrape {__version__} ({FORM}) crawls the book shop at {shop.url}", file=sys.stderr)
            # Not as an argument, since only runs with the same arguments are compared.
            self._run_spider(type(BooksSpider.__name__, (BooksSpider,), {"shop": shop.url}), opts)
            if self.settings.getbool("LOG_ENABLED") and self.settings["DATABASE_URL"] == settings.DATABASE_URL:
                print(f"To list the changes: twscrape changes -s DATABASE_URL={settings.DATABASE_URL}", file=sys.stderr)


def _open_shop(port: int, day: Day) -> Shop:
    try:
        return Shop(port, day)
    except (OSError, OverflowError) as error:
        raise CommandError(f"The shop cannot listen on port {port}: {error}. Choose another with --port.") from None
