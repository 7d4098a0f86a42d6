from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.middlewares.base import Middleware
from twscrape.http import Request


class UserAgentMiddleware(Middleware):
    user_agent: str | bytes | None = None

    def __init__(self, user_agent: str | bytes | None = "twscrape") -> None:
        self.user_agent = user_agent

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "UserAgentMiddleware":
        return attach(cls(crawler.settings["USER_AGENT"]), crawler, "spider_opened")

    def spider_opened(self, spider: Spider) -> None:
        self.user_agent = getattr(spider, "user_agent", self.user_agent)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        agent = self.user_agent
        if type(agent) is str and agent:
            dict.setdefault(request.headers, b"User-Agent", [agent.encode()])
        elif agent:
            request.headers.setdefault(b"User-Agent", agent)
