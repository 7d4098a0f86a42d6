"""The ``crawler_process`` of commands."""

import logging

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.settings import Settings
from twscrape.engine import Crawler, CrawlerProcess


def _is_news(record: logging.LogRecord) -> bool:
    """asyncio names its selector before a spider's own LOG_LEVEL is in force."""
    return not str(record.msg).startswith("Using selector")


class CommandProcess(CrawlerProcess):
    """Remembers a failed crawl, so that a custom command which never looks at results does not exit 0."""

    worst_status = 0

    def __init__(self, settings: Settings) -> None:
        logging.getLogger("asyncio").addFilter(_is_news)
        super().__init__(settings)

    def _crawl(self, crawler: Crawler, *args: object, **kwargs: object) -> Deferred[None]:
        def note(outcome: Failure | None) -> Failure | None:
            self.worst_status = max(self.worst_status, crawler.result.exit_status() if crawler.result else 1)
            return outcome

        return super()._crawl(crawler, *args, **kwargs).addBoth(note)
