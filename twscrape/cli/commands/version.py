from argparse import ArgumentParser, Namespace

import twscrape
from twscrape._speedups import FORM
from twscrape.cli.command import ScrapyCommand
from twscrape.compat.version import get_versions

_SOFTWARE = ("Twisted", "lxml", "cssselect", "parsel", "w3lib", "pyOpenSSL", "cryptography", "Python", "Platform")


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "[-v]"
    _short_desc = "Print the version"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-v",
            "--verbose",
            action="store_true",
            help="add the form that runs (compiled or pure), the libraries and the platform",
        )

    def run(self, args: list[str], opts: Namespace) -> None:
        if not opts.verbose:
            print(f"twscrape {twscrape.__version__}")
            return
        for name, value in [("twscrape", twscrape.__version__), ("Form", FORM), *get_versions(_SOFTWARE)]:
            print(f"{name:<12} : {value}")
