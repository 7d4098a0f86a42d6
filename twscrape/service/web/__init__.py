"""The status page, its JSON, the metrics and the controls, on twisted.web."""

from twscrape.service.web.server import WebServer

__all__ = ["WebServer"]
