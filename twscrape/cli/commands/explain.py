from argparse import ArgumentParser, Namespace

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.explanation import explain
from twscrape.cli.parser import add_spider_arguments, named_values, positionals
from twscrape.cli.running import load_spider, probe_crawler
from twscrape.cli.spiderfile import spider_in_file


class Command(ScrapyCommand):
    _syntax = "[options] <spider | spider_file>"
    _short_desc = "Show a spider's middlewares and pipelines in the order they run"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_spider_arguments(parser)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        self.settings.set("LOG_LEVEL", "WARNING", priority="cmdline")  # -L comes later, and wins.
        super().process_options(args, opts)

    def run(self, args: list[str], opts: Namespace) -> None:
        (name,) = positionals(args, "spider")
        spidercls = spider_in_file(name) if name.endswith(".py") else load_spider(self.crawler_process, name)
        crawler = probe_crawler(self.crawler_process, spidercls)
        crawler.prepare(**named_values("-a", opts.spargs))
        print(*explain(crawler), sep="\n")
