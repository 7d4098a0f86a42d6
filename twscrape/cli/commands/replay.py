from argparse import Namespace
from pathlib import Path

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.parser import positionals


class Command(ScrapyCommand):
    requires_crawler_process = False
    default_settings = {"LOG_LEVEL": "WARNING"}
    _syntax = "[options] <file>"
    _short_desc = "Load saved or repaired rows into their database"

    def long_desc(self) -> str:
        return (
            "Load a rejects or saved-rows file into the table or store that each row was meant for."
            " -s DATABASE_URL=... and -s DATABASE_TABLE=... choose another."
        )

    def run(self, args: list[str], opts: Namespace) -> None:
        from twscrape.engine.crawler import Crawler
        from twscrape.engine.logs import configure_logging
        from twscrape.pipelines.database.replay import replay
        from twscrape.spiders import Spider

        (file,) = positionals(args, "file")
        configure_logging(self.settings)
        results = replay(Path(file), self.settings, lambda: Crawler(Spider, self.settings))
        for target, ledger in results:
            print(f"{target}: {ledger}", *ledger.notes, sep="\n  ")
        self.exitcode = 0 if all(ledger.is_whole for _, ledger in results) else 1
        if not results:
            print(f"{file} holds no rows.")
        elif not any(ledger.buffered for _, ledger in results):
            print(f"{file} is unchanged. Delete it, so that its rows are not loaded a second time.")
