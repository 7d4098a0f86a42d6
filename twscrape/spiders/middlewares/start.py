"""Marks the requests that a crawl starts with."""

from twscrape.http import Request, Response
from twscrape.spiders.middlewares.base import BaseSpiderMiddleware


class StartSpiderMiddleware(BaseSpiderMiddleware):
    """Sets ``meta["is_start_request"]``, by which the scheduler keeps them in order."""

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is None:
            request.meta.setdefault("is_start_request", True)
        return request
