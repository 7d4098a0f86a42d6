import re
from pathlib import Path

import pytest

from tests.support import run_oracle, run_twscrape

SPIDER = Path(__file__).with_name("every_way_spider.py")


def outcome(folder, run, *command):
    folder.mkdir()
    process = run(*command, "runspider", SPIDER, "-L", "INFO", "-s", "TELNETCONSOLE_ENABLED=0", cwd=folder)
    assert process.returncode == 0, process.stderr
    reports = set(re.findall(r"INFO: (Stored .*)|('feedexport/.*': \d+)", process.stderr))
    return {path.name: path.read_bytes() for path in folder.glob("out/*")}, reports


@pytest.mark.once
def test_bytes_messages_and_stats_equal_scrapys(tmp_path):
    theirs, their_reports = outcome(tmp_path / "scrapy", run_oracle, "2.17.0")
    ours, our_reports = outcome(tmp_path / "twscrape", run_twscrape)
    assert len(theirs) > 80
    assert ours == theirs
    assert our_reports == their_reports
