"""Turns requests into responses: middleware, per-host slots, and a handler for each URL scheme."""

from twscrape.downloader.core import Downloader
from twscrape.downloader.middleware_chain import DownloaderMiddlewareManager
from twscrape.downloader.slot import Slot

__all__ = ["Downloader", "DownloaderMiddlewareManager", "Slot"]
