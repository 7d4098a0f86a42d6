"""Storages: where a feed's file comes from, and what becomes of it when it is finished."""

import sys
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, Protocol

from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThread
from w3lib.url import file_uri_to_path

from twscrape.base.protocols import Spider


class FeedStorageProtocol(Protocol):
    def open(self, spider: Spider) -> IO[bytes]:
        """The file to write the feed into."""

    def store(self, file: IO[bytes]) -> object:
        """Takes the finished file. May return a Deferred or be a coroutine."""


class FileFeedStorage:
    def __init__(self, uri: str, *, feed_options: dict[str, Any] | None = None) -> None:
        self.path = file_uri_to_path(uri) if uri.startswith("file:") else uri
        self.write_mode = "wb" if (feed_options or {}).get("overwrite") else "ab"

    @property
    def replaces(self) -> bool:
        return "w" in getattr(self, "write_mode", "")

    def open(self, spider: Spider) -> IO[bytes]:
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open(self.write_mode)

    def store(self, file: IO[bytes]) -> None:
        file.close()


class StdoutFeedStorage:
    def __init__(
        self, uri: str, _stdout: IO[bytes] | None = None, *, feed_options: dict[str, Any] | None = None
    ) -> None:
        # LOG_STDOUT puts an object without a buffer in the place of sys.stdout.
        text: Any = sys.stdout if hasattr(sys.stdout, "buffer") else sys.__stdout__
        self._stdout: IO[bytes] = _stdout or text.buffer

    def open(self, spider: Spider) -> IO[bytes]:
        return self._stdout

    def store(self, file: IO[bytes]) -> None:
        pass


class BlockingFeedStorage:
    """Collects the feed in a temporary file, for a subclass's ``_store_in_thread`` to send on."""

    def open(self, spider: Spider) -> IO[bytes]:
        return NamedTemporaryFile(prefix="feed-", dir=spider.crawler.settings["FEED_TEMPDIR"])

    def store(self, file: IO[bytes]) -> Deferred[None]:
        return deferToThread(self._store_in_thread, file)

    def _store_in_thread(self, file: IO[bytes]) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _store_in_thread()")
