from argparse import Namespace
from pathlib import Path

from twscrape.cli.command import BaseRunSpiderCommand
from twscrape.cli.parser import positionals
from twscrape.cli.spiderfile import spider_in_file
from twscrape.exceptions import UsageError


class Command(BaseRunSpiderCommand):
    default_settings = {"SPIDER_LOADER_WARN_ONLY": True}
    _takes_workers = True
    _syntax = "[options] <spider_file>"
    _short_desc = "Run the spider in a file, with no need for a project"

    def run(self, args: list[str], opts: Namespace) -> None:
        (filename,) = positionals(args, "spider's file")
        if not Path(filename).is_file() and filename in self.crawler_process.spider_loader.list():
            raise UsageError(f'File not found: {filename}. That is a spider: "twscrape crawl {filename}" runs it.')
        self._run_spider(spider_in_file(filename), opts)
