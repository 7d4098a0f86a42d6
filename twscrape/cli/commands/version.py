import platform
from argparse import ArgumentParser, Namespace
from importlib.metadata import version

import twscrape
from twscrape._speedups import FORM
from twscrape.cli.command import ScrapyCommand

_LIBRARIES = ("Twisted", "lxml", "cssselect", "parsel", "w3lib", "pyOpenSSL", "cryptography")


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[-v]"

    def short_desc(self) -> str:
        return "Print the version"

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
        rows = {
            "twscrape": twscrape.__version__,
            "Form": FORM,
            **{library: version(library) for library in _LIBRARIES},
            "Python": platform.python_version(),
            "Platform": platform.platform(),
        }
        for name, value in rows.items():
            print(f"{name:<12} : {value}")
