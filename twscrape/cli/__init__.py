"""The command line."""

from twscrape.cli.cmdline import execute, main
from twscrape.cli.command import BaseRunSpiderCommand, ScrapyCommand

__all__ = ["BaseRunSpiderCommand", "ScrapyCommand", "execute", "main"]
