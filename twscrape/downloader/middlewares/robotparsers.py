"""The parsers that ROBOTSTXT_PARSER may name."""

from abc import ABC, abstractmethod

from twscrape.base.protocols import Crawler, Spider
from twscrape.base.text import to_unicode


def decode_robotstxt(robotstxt_body: bytes, spider: Spider | None, to_native_str_type: bool = False) -> str:
    return robotstxt_body.decode("utf-8-sig", errors="ignore")


class RobotParser(ABC):
    @classmethod
    @abstractmethod
    def from_crawler(cls, crawler: Crawler, robotstxt_body: bytes) -> "RobotParser":
        """A parser for one site's robots.txt."""

    @abstractmethod
    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        """May `user_agent` fetch `url`?"""

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        """The seconds that `user_agent` is asked to leave between requests."""
        return None


class _LibraryParser(RobotParser):
    def __init__(self, robotstxt_body: bytes, spider: Spider | None) -> None:
        self.spider = spider
        self._parse(decode_robotstxt(robotstxt_body, spider))

    @classmethod
    def from_crawler(cls, crawler: Crawler | None, robotstxt_body: bytes) -> RobotParser:
        return cls(robotstxt_body, crawler.spider if crawler else None)

    @abstractmethod
    def _parse(self, text: str) -> None:
        """Set `self.rp` to the library's own parser."""


class ProtegoRobotParser(_LibraryParser):
    def _parse(self, text: str) -> None:
        from protego import Protego

        self.rp = Protego.parse(text)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return self.rp.can_fetch(to_unicode(url), to_unicode(user_agent))

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return self.rp.crawl_delay(to_unicode(user_agent))


class PythonRobotParser(_LibraryParser):
    def _parse(self, text: str) -> None:
        from urllib.robotparser import RobotFileParser

        self.rp = RobotFileParser()
        self.rp.parse(text.splitlines())

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return self.rp.can_fetch(to_unicode(user_agent), to_unicode(url))

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return float(self.rp.crawl_delay(to_unicode(user_agent)) or 0)


class RerpRobotParser(_LibraryParser):
    """Needs the robotexclusionrulesparser package."""

    def _parse(self, text: str) -> None:
        from robotexclusionrulesparser import RobotExclusionRulesParser

        self.rp = RobotExclusionRulesParser()
        self.rp.parse(text)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return bool(self.rp.is_allowed(to_unicode(user_agent), to_unicode(url)))

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return float(self.rp.get_crawl_delay(to_unicode(user_agent)) or 0)
