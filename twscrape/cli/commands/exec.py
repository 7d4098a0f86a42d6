import os
import signal
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from twscrape import compat
from twscrape.cli.command import ScrapyCommand
from twscrape.cli.mistakes import complain
from twscrape.cli.parser import positionals
from twscrape.exceptions import UsageError

# Holds a sitecustomize that turns the alias on, and a "scrapy" executable.
_STARTUP = str(Path(compat.__file__).with_name("startup"))

# As in a shell.
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "<command> [args]"
    _short_desc = "Run any command, and its children, with twscrape standing in for Scrapy"

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("command", nargs=REMAINDER, help="the program and its arguments")

    def process_options(self, args: list[str], opts: Namespace) -> None:
        positionals(args)

    def run(self, args: list[str], opts: Namespace) -> None:
        command = opts.command[1:] if opts.command[:1] == ["--"] else opts.command
        if not command:
            raise UsageError("missing the command", print_help=False)
        # Python ignores this signal, and the command would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        try:
            # In place of this process, so that signals and the exit status need no passing on.
            os.execvpe(command[0], command, _environment())
        except OSError as error:
            complain(f"cannot run {command[0]}: {error.strerror}")
            self.exitcode = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE


def _environment() -> dict[str, str]:
    # "python" means the one that has twscrape, even if its virtual environment is not activated.
    scripts = os.path.dirname(sys.executable) if sys.prefix != sys.base_prefix else None
    return {
        **os.environ,
        "PATH": _joined(_STARTUP, scripts, os.environ.get("PATH", os.defpath)),
        "PYTHONPATH": _joined(_STARTUP, os.environ.get("PYTHONPATH")),
        "TWSCRAPE_PYTHON": sys.executable,
    }


def _joined(*paths: str | None) -> str:
    return os.pathsep.join(filter(None, paths))
