"""A keep-alive HTTP/1.1 client on a bare Twisted protocol. Private: the HTTP handler is its public face."""

from twscrape.downloader.client.client import Client

__all__ = ["Client"]
