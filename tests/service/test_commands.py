"""``twscrape crawl`` with the page, and the live display of ``--workers``."""

import contextlib
import fcntl
import json
import os
import re
import struct
import termios
import urllib.request

import pytest

from tests.extensions.progress.test_display import visible
from tests.service.processes import wait_until

pytestmark = pytest.mark.once


def test_one_crawl_has_the_page_and_is_stopped_from_it(project, shop):
    project.crawl("endless", "--web=0", "-O", "items.json")
    wait_until(lambda: project.status("endless")["live"]["page_rate"])
    assert project.status("endless")["controls"] == ["pause", "stop"] and "<title>" in project.ask("/").text
    assert project.control("endless", "run").status == 409
    assert project.control("endless", "stop").status == 200
    assert project.wait() == 0 and project.token not in project.log
    assert len(json.loads((project.folder / "items.json").read_text())) == shop.count("/endless")


def test_workers_have_one_display_and_one_page(project, shop):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    options = {"stderr": theirs, "has_page": False, "env": {"TERM": "xterm"}, "CHECKPOINT_INTERVAL": 0.2}
    project.crawl("endless", "--workers=2", "--web=0", "-O", "items.jl", **options)
    os.close(theirs)
    output = b""
    with open(ours, "rb", 0) as screen:
        while not (b"s delay for 127.0.0.1" in output and re.search(rb"[1-9]\d* answered", output)):
            output += screen.read(65536)
        project.url, token = re.search(r"crawl at (\S+)#token=(\S+)", output.decode(errors="ignore")).groups()
        assert project.status("endless")["live"]["ledger"]["scraped"] > 0 and token == project.token
        with urllib.request.urlopen(f"{project.url}metrics") as metrics:
            assert b'twscrape_state{spider="endless",state="running"} 1.0' in metrics.read()
        assert project.control("endless", "stop").status == 200
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := screen.read(65536):
                output += chunk
    assert project.wait() == 0 and b"endless, 2 workers" in output
    left = visible(output.decode())
    assert "│" not in left and left.count("Spider opened") == left.count("Spider closed (shutdown)") == 2
    assert len((project.folder / "items.jl").read_text().splitlines()) == shop.count("/endless")
