"""Telling people what went wrong, in terms of their own code."""

from __future__ import annotations

import logging
import sys
import traceback
from collections.abc import Iterable
from difflib import get_close_matches

from twscrape.base.frames import is_users_file
from twscrape.exceptions import ConfigurationError


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or "" when nothing comes close."""
    matches = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {matches[0]}?" if matches else ""


def report_error(error: Exception, *, whole_traceback: bool = False) -> None:
    print(_explain(error, whole_traceback).rstrip(), file=sys.stderr)


def _explain(error: Exception, whole_traceback: bool) -> str:
    if whole_traceback:
        return "".join(traceback.format_exception(error))
    if isinstance(error, ConfigurationError):
        return f"twscrape: error: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users_file(f.filename)]
    last_line = "".join(traceback.format_exception_only(error))
    if frames or isinstance(error, SyntaxError):
        return "".join(["twscrape: error in\n", *traceback.format_list(frames), last_line])
    return f"twscrape: error: {last_line}"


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
