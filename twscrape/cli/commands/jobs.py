from argparse import Namespace
from pathlib import Path

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.parser import positionals


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "[options] <jobdir>"
    _short_desc = "Show the progress of the job in a JOBDIR, running or not"

    def run(self, args: list[str], opts: Namespace) -> None:
        from twscrape.job.journal.progress import progress_lines

        (folder,) = positionals(args, "job's folder")
        print(*progress_lines(Path(folder)), sep="\n")
