"""The built-in spider middlewares."""

from twscrape.spiders.middlewares.base import BaseSpiderMiddleware
from twscrape.spiders.middlewares.depth import DepthMiddleware
from twscrape.spiders.middlewares.httperror import HttpError, HttpErrorMiddleware
from twscrape.spiders.middlewares.referer import RefererMiddleware
from twscrape.spiders.middlewares.start import StartSpiderMiddleware
from twscrape.spiders.middlewares.urllength import UrlLengthMiddleware

__all__ = [
    "BaseSpiderMiddleware",
    "DepthMiddleware",
    "HttpError",
    "HttpErrorMiddleware",
    "RefererMiddleware",
    "StartSpiderMiddleware",
    "UrlLengthMiddleware",
]
