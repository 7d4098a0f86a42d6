import sys

from tests.support.processes import run

SCRIPT = """
import logging, sys, twscrape
from twisted.logger import Logger
from twscrape.engine import CrawlerProcess

class Talking(twscrape.Spider):
    name = "talking"

    def start_requests(self):
        logging.root.addHandler(logging.StreamHandler(sys.stdout))
        Logger().critical("said by Twisted")
        yield twscrape.Request("data:,")

    def parse(self, response):
        self.logger.info("said by the spider")

process = CrawlerProcess(%r)
process.crawl(Talking)
process.crawl(Talking)
process.start()
"""


def test_a_log_file_is_emptied_once_a_run(tmp_path):
    (tmp_path / "log").write_text("last run\n")
    run(sys.executable, "-c", SCRIPT % {"LOG_FILE": "log", "LOG_FILE_APPEND": False}, cwd=tmp_path)
    log = (tmp_path / "log").read_text()
    assert [log.count(text) for text in ("last run", "started (bot", "Overridden settings")] == [0, 1, 2]


def test_twisteds_errors_show_once_and_a_handler_added_in_start_hears_everything():
    ended = run(sys.executable, "-c", SCRIPT % {"LOG_LEVEL": "ERROR"})
    assert ended.stderr.count("said by Twisted") == 2
    assert "said by the spider" in ended.stdout and "said by the spider" not in ended.stderr
