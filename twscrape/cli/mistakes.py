"""Telling people what went wrong, in terms of their own code."""

import logging
import sys
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from twscrape.base.frames import is_users_file
from twscrape.base.text import hide_password
from twscrape.exceptions import ConfigurationError


class CommandError(Exception):
    """A command could not do its job, for a reason that the message gives in full."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or "" when nothing comes close."""
    matches = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {matches[0]}?" if matches else ""


def save(option: str, path: str, text: str) -> None:
    """Write the file that an option names, and its folder if need be."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise CommandError(f"Cannot write {option} {path}: {error.strerror}") from None


def complain(message: str) -> None:
    """Under cron or systemd, standard error is a log."""
    print(f"twscrape: error: {hide_password(message).rstrip()}", file=sys.stderr)


def report_error(error: Exception, *, whole_traceback: bool = False) -> None:
    if whole_traceback:
        print(hide_password("".join(traceback.format_exception(error))), end="", file=sys.stderr)
    else:
        complain(_explain(error))


def users_frames(error: BaseException | None) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__) if error else []
    return [frame for frame in frames if is_users_file(frame.filename)]


def _explain(error: Exception) -> str:
    """One line, and then the user's own frames, if there are any."""
    if isinstance(error, (CommandError, ConfigurationError)):
        message, frames = f"{error}\n", users_frames(error.__cause__)
    else:
        message, frames = "".join(traceback.format_exception_only(error)), users_frames(error)
    if isinstance(error, SyntaxError) and error.lineno:  # Python puts the place first.
        *place, what = traceback.format_exception_only(error)
        return "".join([what, *place])
    return "".join([message, *traceback.format_list(frames)])


def debug_logged_errors() -> None:
    """Open pdb on every exception that is logged as an error, whatever the handlers are."""
    import pdb

    make_record = logging.getLogRecordFactory()

    def debugging_factory(*args: object, **kwargs: object) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if record.levelno >= logging.ERROR and record.exc_info and record.exc_info[2]:
            traceback.print_exception(*record.exc_info)
            pdb.post_mortem(record.exc_info[2])
        return record

    logging.setLogRecordFactory(debugging_factory)
