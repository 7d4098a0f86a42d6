"""Scraped text that a message quotes cannot pass for a line of the log, or steer a terminal."""

import logging
import re
import sys

import pytest

from tests.support import run_twscrape
from twscrape.base.logformatter import DROPPEDMSG, log_formatted
from twscrape.engine.logs import SafeFormatter
from twscrape.exceptions import DropItem

FORGERY = "2026-01-01 00:00:00 [twscrape.core.engine] INFO: forged"
SPIDER = f"""
import twscrape
from twscrape.exceptions import DropItem

TEXT = "x\\n{FORGERY}\\x1b[31m\\r{FORGERY}\\u2028{FORGERY}"

class Check:
    def process_item(self, item):
        raise (DropItem if item["drop"] else ValueError)(item["title"])

class Quoting(twscrape.Spider):
    name, start_urls, custom_settings = "quoting", ["data:,"], dict(ITEM_PIPELINES=dict([(Check, 1)]))

    def parse(self, response):
        self.logger.error("odd title: " + TEXT)
        yield dict(title=TEXT, drop=True)
        yield dict(title=TEXT, drop=False)
        try:
            raise ValueError(TEXT)
        except ValueError:
            twscrape.Request("//me:s3" + "cret@host/")
"""


@pytest.mark.once
def test_a_whole_crawls_output(tmp_path):
    (tmp_path / "quoting.py").write_text(SPIDER)
    done = run_twscrape("runspider", "quoting.py", "-L", "INFO", cwd=tmp_path)
    output = done.stdout + done.stderr
    assert "Dropped: x\\n2026" in output and "\nValueError: x\n    2026" in output and "//me:***@host" in output
    assert [line for line in output.splitlines() if line.startswith(FORGERY)] == []
    assert not re.search("\x1b|s3cret", output)


def test_a_drop_is_one_line_for_any_handler_at_any_level(caplog):
    caplog.set_level(logging.INFO)
    args = {"exception": DropItem("a\nb\x1b"), "item": {"n": 1}}
    log_formatted(logging.getLogger("any"), {"level": logging.INFO, "msg": DROPPEDMSG, "args": args}, None)
    assert caplog.messages[0].splitlines() == ["Dropped: a\\nb\\x1b", "{'n': 1}"]


@pytest.mark.parametrize(("message", "is_ordinary"), [("plain", True), (f"x\n{FORGERY}", False)])
def test_only_a_traceback_that_quotes_lines_differs_from_the_usual(message, is_ordinary):
    try:
        raise KeyError("outer") from ValueError(message)
    except KeyError:
        record = logging.LogRecord("any", logging.ERROR, "", 1, "Dropped: it\n{'n': 1}", (), sys.exc_info())
    usual = logging.Formatter().format(record)
    safe = SafeFormatter().format(record)
    assert (safe == usual) == is_ordinary
    assert safe == usual.replace(FORGERY, f"    {FORGERY}")
