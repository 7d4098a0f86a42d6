"""The built-in commands. Each module here is one, under its own name, and defines ``Command``."""

from twscrape.cli.command import BaseRunSpiderCommand, ScrapyCommand
from twscrape.cli.parser import ScrapyHelpFormatter

__all__ = ["BaseRunSpiderCommand", "ScrapyCommand", "ScrapyHelpFormatter"]
