"""Marks the requests that a crawl starts with."""

from twscrape.http import Request, Response
from twscrape.http.request import MetaSeed, peek_meta, update_meta
from twscrape.spiders.middlewares.base import BaseSpiderMiddleware

_MARK: MetaSeed = {"is_start_request": True}


class StartSpiderMiddleware(BaseSpiderMiddleware):
    """Sets ``meta["is_start_request"]``, by which the scheduler keeps them in order."""

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is None and "is_start_request" not in peek_meta(request):
            update_meta(request, _MARK)
        return request
