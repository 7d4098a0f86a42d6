from argparse import Namespace

from twscrape.cli.command import ScrapyCommand
from twscrape.spiders import get_spider_loader


class Command(ScrapyCommand):
    requires_project = True
    requires_crawler_process = False
    _short_desc = "List the spiders"

    def run(self, args: list[str], opts: Namespace) -> None:
        for name in sorted(get_spider_loader(self.settings).list()):
            print(name)
