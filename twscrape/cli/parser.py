"""The argument parser that commands are given."""

import argparse
import re
from typing import Any, NoReturn

from twscrape.exceptions import UsageError

_OPTPARSE_TYPES = {"string": str, "str": str, "choice": str, "int": int, "float": float}


class UnknownOption(UsageError):
    def __init__(self, word: str) -> None:
        self.option = word.partition("=")[0]
        super().__init__(f"unknown option {self.option}.", print_help=False)


class ScrapyHelpFormatter(argparse.HelpFormatter):
    """The layout of ``-h``."""


class ScrapyArgumentParser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # "-:json" (standard output, as JSON) is a value, although it starts like an option.
        self._negative_number_matcher = re.compile(r"-:|-\d*\.?\d+$")

    def add_option(self, *names: str, **options: Any) -> argparse.Action:
        """Take an option as optparse would, which is how commands were written before Scrapy 2.6."""
        if "type" in options:
            options["type"] = _OPTPARSE_TYPES.get(options["type"], options["type"])
        if "help" in options:
            options["help"] = options["help"].replace("%", "%%").replace("%%default", "%(default)s")
        if options.get("nargs") == 1:
            del options["nargs"]
        return self.add_argument(*filter(None, names), **options)

    def option_names(self) -> list[str]:
        return list(self._option_string_actions)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, print_help=False)


def add_spider_arguments(parser: argparse.ArgumentParser) -> None:
    purpose = "pass an argument to the spider (repeatable)"
    parser.add_argument("-a", dest="spargs", action="append", default=[], metavar="NAME=VALUE", help=purpose)


def arglist_to_dict(arglist: list[str]) -> dict[str, str]:
    """Turn ``["a=1", "b=2"]`` into a dict. An entry without ``=`` raises ValueError."""
    return dict(entry.split("=", 1) for entry in arglist)


def named_values(flag: str, arglist: list[str]) -> dict[str, str]:
    try:
        return arglist_to_dict(arglist)
    except ValueError:
        raise UsageError(f"Invalid {flag} value, use {flag} NAME=VALUE", print_help=False) from None


def positionals(args: list[str], *names: str, optional: int = 0) -> list[str]:
    """Check what is left after the options against the names of the arguments a command takes."""
    for arg in args:
        if arg.startswith("-"):
            raise UnknownOption(arg)
    if len(args) > len(names):
        raise UsageError(f"unexpected argument {args[len(names)]!r}", print_help=False)
    if len(args) < len(names) - optional:
        raise UsageError(f"missing the {names[len(args)]}", print_help=False)
    return args
