import sys
from argparse import ArgumentParser, Namespace
from threading import Thread

from twscrape import __version__
from twscrape._speedups import FORM
from twscrape.base.settings import Settings
from twscrape.cli.command import BaseRunSpiderCommand
from twscrape.cli.mistakes import CommandError
from twscrape.cli.parser import positionals
from twscrape.demo.shop import Shop
from twscrape.demo.spiders import BooksSpider

_SERVING_PORT = 8765


class Command(BaseRunSpiderCommand):
    _syntax = "[options]"
    _short_desc = "Crawl a bundled book shop into books.db, with no network"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--serve", action="store_true", help="only serve the shop")
        parser.add_argument("--port", type=int, help=f"the shop's port (default: {_SERVING_PORT} with --serve)")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        self.settings = Settings()  # A project that happens to be around has no say.
        self.settings.setmodule("twscrape.demo.settings", priority="project")
        self.settings["LOG_LEVEL"] = "WARNING"
        super().process_options(args, opts)
        self.requires_crawler_process = not opts.serve

    def run(self, args: list[str], opts: Namespace) -> None:
        positionals(args)
        default_port = _SERVING_PORT if opts.serve else 0
        shop = _open_shop(default_port if opts.port is None else opts.port)
        if opts.serve:
            print(f"The book shop is at {shop.url} (Ctrl-C closes it)", flush=True)
            shop.serve_forever()
        else:
            Thread(target=shop.serve_forever, daemon=True).start()
            print(f"twscrape {__version__} ({FORM}) crawls the book shop at {shop.url}", file=sys.stderr)
            opts.spargs.setdefault("shop", shop.url)
            self._run_spider(BooksSpider, opts)


def _open_shop(port: int) -> Shop:
    try:
        return Shop(port)
    except (OSError, OverflowError) as error:
        raise CommandError(f"The shop cannot listen on port {port}: {error}. Choose another with --port.") from None
