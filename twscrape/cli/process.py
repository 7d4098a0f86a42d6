"""The ``crawler_process`` of commands."""

from typing import Any

from twisted.internet.defer import Deferred

from twscrape.engine import Crawler, CrawlerProcess


class CommandProcess(CrawlerProcess):
    """Remembers a failed crawl, so that a custom command which never looks at results does not exit 0."""

    worst_status = 0

    def _crawl(self, crawler: Crawler, *args: Any, **kwargs: Any) -> Deferred[None]:
        def note(outcome: Any) -> Any:
            self.worst_status = max(self.worst_status, crawler.result.exit_status() if crawler.result else 1)
            return outcome

        return super()._crawl(crawler, *args, **kwargs).addBoth(note)
