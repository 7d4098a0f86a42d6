from argparse import Namespace

from twscrape.cli.command import BaseRunSpiderCommand
from twscrape.cli.parser import positionals
from twscrape.cli.running import load_spider


class Command(BaseRunSpiderCommand):
    requires_project = True
    _takes_workers = True
    _syntax = "[options] <spider>"
    _short_desc = "Run a spider"

    def run(self, args: list[str], opts: Namespace) -> None:
        (name,) = positionals(args, "spider's name")
        self._run_spider(load_spider(self.crawler_process, name), opts)
