"""Policies and storages for the HTTP cache."""

from twscrape.downloader.cache.policies import DummyPolicy, RFC2616Policy, parse_cachecontrol
from twscrape.downloader.cache.storages import DbmCacheStorage, FilesystemCacheStorage
from twscrape.http.dates import rfc1123_to_epoch

__all__ = [
    "DbmCacheStorage",
    "DummyPolicy",
    "FilesystemCacheStorage",
    "RFC2616Policy",
    "parse_cachecontrol",
    "rfc1123_to_epoch",
]
