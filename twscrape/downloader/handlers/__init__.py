"""One download handler for each URL scheme."""

from twscrape.downloader.handlers.base import BaseDownloadHandler
from twscrape.downloader.handlers.registry import DownloadHandlers

__all__ = ["BaseDownloadHandler", "DownloadHandlers"]
