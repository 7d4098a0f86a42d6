"""Policies and storages for the HTTP cache."""

from twscrape.downloader.cache.policies import DummyPolicy, RFC2616Policy
from twscrape.downloader.cache.storages import DbmCacheStorage, FilesystemCacheStorage

__all__ = ["DbmCacheStorage", "DummyPolicy", "FilesystemCacheStorage", "RFC2616Policy"]
