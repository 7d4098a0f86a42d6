from argparse import SUPPRESS, ArgumentParser, Namespace

from twscrape.cli.browser import open_in_browser
from twscrape.cli.commands import fetch
from twscrape.http import Response


class Command(fetch.Command):
    _short_desc = "Download a URL as a spider would, and open it in a browser"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--headers", help=SUPPRESS)

    def _print_response(self, response: Response, opts: Namespace) -> None:
        open_in_browser(response)
