"""Mails a crawl's stats to ``STATSMAILER_RCPTS`` as it closes."""

from typing_extensions import Self

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.stats import StatsCollector
from twscrape.exceptions import NotConfigured
from twscrape.extensions.mail import MailSender, report_by_mail


class StatsMailer:
    def __init__(self, stats: StatsCollector, recipients: list[str], mail: MailSender) -> None:
        self.stats = stats
        self.recipients = recipients
        self.mail = mail

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        recipients = crawler.settings.getlist("STATSMAILER_RCPTS")
        if not recipients:
            raise NotConfigured
        return attach(cls(crawler.stats, recipients, MailSender.from_crawler(crawler)), crawler, "spider_closed")

    def spider_closed(self, spider: Spider) -> object:
        """The crawl's end waits for the mail."""
        subject = f"Scrapy stats for: {spider.name}"  # People filter their mail by it.
        return report_by_mail(self.mail, self.recipients, subject, f"{spider.name} stats", self.stats.get_stats())
