"""Which run this is, and how it was judged. Stores ask that before they destroy anything."""

import json
import re
import secrets
import time
from collections.abc import Mapping
from hashlib import blake2b
from typing import Literal, NamedTuple

from twscrape.base.text import hide_password

#: The finish reason of a crawl that was stopped because it could no longer meet its expectations.
MISSED_REASON = "expectations_missed"
#: After these, ``JOBDIR_RENEW`` starts a job afresh.
FINAL_REASONS = ("finished", MISSED_REASON)

_SECRET_ARGUMENT = re.compile("pass|pwd|secret|token|key|auth|cookie|session", re.I)
_MAX_SHOWN = 200


class Verdict(NamedTuple):
    #: The whole crawl has run to its end. For a job that covers all its runs and workers, as the rest does.
    is_complete: bool
    has_missed: bool
    failed_pages: int
    #: Items may be missing for another reason: an error, a skipped record, or a row that a store did not take.
    has_gaps: bool = False
    #: It ended before its time, with fewer items than a whole run must have.
    falls_short: bool = False


class Run:
    """The facts about a run that are not figures."""

    def __init__(self) -> None:
        #: Replaced, before the pipelines open, by that of the job if there is one.
        self.identity = secrets.token_hex(8)
        self.started = time.monotonic()
        #: Stands for the spider with its arguments.
        self.crawl = self.shown_arguments = ""
        #: The whole crawl, its failed pages, or a look at a few pages.
        self.scope: Literal["whole", "retry", "probe"] = "whole"
        self.is_supervised = self.has_expectations = False
        #: Nobody will resume its job, as under ``--workers`` with no ``JOBDIR``.
        self.is_temporary_job = False
        #: In a retry, the feeds that its command would have overwritten, as ``FEEDS`` names them.
        self.overwriting_feeds = frozenset[str]()
        #: Given before the pipelines and feeds close.
        self.verdict: Verdict | None = None

    def name(self, spider: str, arguments: Mapping[str, object]) -> None:
        plain = {name: str(value) for name, value in sorted(arguments.items()) if _is_plain(value)}
        self.crawl = blake2b(json.dumps([spider, plain]).encode(), digest_size=8).hexdigest()
        shown = (f"{name}={'***' if _SECRET_ARGUMENT.search(name) else value}" for name, value in plain.items())
        self.shown_arguments = hide_password(" ".join(shown))[:_MAX_SHOWN].encode(errors="replace").decode()


def _is_plain(value: object) -> bool:
    """Any other object's text may differ from run to run."""
    members = value if isinstance(value, (list, tuple)) else [value]
    return all(isinstance(member, (str, int, float)) for member in members)
