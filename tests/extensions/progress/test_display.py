import contextlib
import fcntl
import io
import logging
import os
import re
import struct
import subprocess
import sys
import termios

import pytest
from rich.cells import cell_len

from twscrape.base.ledger import Ledger
from twscrape.exceptions import DropItem
from twscrape.extensions.progress.footer import Footer
from twscrape.extensions.progress.snapshot import Snapshot
from twscrape.extensions.progress.view import Screen

CONTROL = re.compile(r"\r\x1b\[(\d+)A\x1b\[J")


def visible(output):
    """What a terminal shows after this output."""
    shown, *rest = CONTROL.split(re.sub(r"\x1b\[[\d;]*m", "", output).replace("\r\n", "\n"))
    for lines_up, text in zip(rest[::2], rest[1::2], strict=True):
        shown = "".join(shown.splitlines(keepends=True)[: -int(lines_up)]) + text
    return shown


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_logs_and_prints_land_above_the_footer(monkeypatch):
    terminal, logger = Terminal(), logging.getLogger("footer")
    handler = logging.StreamHandler(terminal)
    monkeypatch.setattr(logger, "handlers", [handler])
    monkeypatch.setattr(sys, "stdout", terminal)
    footer = Footer(terminal)
    with footer.below_other_output():
        footer.show("one\ntwo\n")
        logger.error("logged")
        assert visible(terminal.getvalue()) == "logged\none\ntwo\n"
        print("half", end="")
        footer.show("three\n")
        assert visible(terminal.getvalue()) == "logged\nhalf"
        print(" a line")
        footer.show("four\n")
        assert visible(terminal.getvalue()) == "logged\nhalf a line\nfour\n"
    assert visible(terminal.getvalue()) == "logged\nhalf a line\n"
    assert handler.stream is sys.stdout is terminal


def big_crawl():
    ledger = Ledger()
    ledger.count_drop("Picky", DropItem(reason="[bold]坏\x1b[2J\n" * 30))
    ledger.carry({"scraped": 9_876_543, "dropped": 123_455, "in_flight": 2_001})
    ledger.store("mysql://host/" + "x" * 100).carry({"rejected": 7})
    return Snapshot("books", 3725, 1_234_567, 2345.6, 23456.7, 1_000_000, 256, 0.5, 12, ledger, "Picky")


@pytest.mark.parametrize("columns", [20, 80, 200])
def test_no_line_wraps_or_carries_a_pages_escape_codes(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("LINES", "24")
    lines = visible(Screen(Terminal()).draw(big_crawl())).splitlines()
    assert len(lines) == 10
    assert all(cell_len(line) < columns and "\x1b" not in line for line in lines)


def test_a_big_crawls_figures_fit_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")
    text = " ".join(visible(Screen(Terminal()).draw(big_crawl())).split())
    assert "books 1:02:05" in text
    assert "Pages 1,234,567 2,346/s 1,000,000 queued 256 downloading" in text
    assert "Items 9,876,543 23,457/s 123,456 dropped 2,000 in flight" in text
    assert "7 rejected" in text


def test_on_a_real_terminal_the_display_gives_way_to_the_summary(tmp_path):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [sys.executable, "-m", "twscrape", "demo", "-s", "DOWNLOAD_DELAY=0.05", "-s", "CLOSESPIDER_PAGECOUNT=20"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stderr=theirs, cwd=tmp_path, env=environment), open(ours, "rb", 0) as screen:
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := screen.read(65536):
                output += chunk
    assert "the 0.05 s delay for 127.0.0.1" in output.decode()
    lines = visible(output.decode()).splitlines()
    assert lines[1].startswith("books stopped (closespider_pagecount) after")
    assert lines[lines.index("sqlite:///books.db (books):") + 1].endswith("+ 0 saved for replay + 0 buffered")
    assert max(map(len, lines)) <= 80
