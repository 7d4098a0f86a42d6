import json
import sys
from argparse import ArgumentParser, Namespace

from twscrape.base.settings import BaseSettings
from twscrape.cli.command import ScrapyCommand
from twscrape.cli.mistakes import did_you_mean
from twscrape.exceptions import UsageError

_GETTERS = {
    "get": "as it is",
    "getbool": "as a boolean",
    "getint": "as an integer",
    "getfloat": "as a float",
    "getlist": "as a list",
}


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "[options]"
    _short_desc = "Print the value of a setting"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        for getter, manner in _GETTERS.items():
            parser.add_argument(f"--{getter}", metavar="SETTING", help=f"print SETTING {manner}")

    def run(self, args: list[str], opts: Namespace) -> None:
        getter = next((getter for getter in _GETTERS if getattr(opts, getter)), None)
        if getter is None:
            raise UsageError("name a setting, as in --get BOT_NAME")
        name = getattr(opts, getter)
        if name not in self.settings:
            print(f"{name} is not set.{did_you_mean(name.upper(), map(str, self.settings))}", file=sys.stderr)
        value = self.settings[name] if opts.get else getattr(self.settings, getter)(name)
        print(json.dumps(value.copy_to_dict()) if isinstance(value, BaseSettings) else value)
