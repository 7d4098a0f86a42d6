"""Where cached responses are kept.

Both layouts are Scrapy's, with a format version and checksums added, so either program reads
what the other wrote. Reading never runs code from the cache.
"""

import ast
import gzip
import io
import logging
import pickle
import shutil
import time
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from w3lib.http import headers_dict_to_raw, headers_raw_to_dict

from twscrape.base.project import data_path
from twscrape.base.protocols import Spider
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError
from twscrape.http import Headers, Request, Response
from twscrape.http.responsetypes import responsetypes

logger = logging.getLogger("twscrape.extensions.httpcache")

_FORMAT_VERSION = 1
_CREDENTIAL_HEADERS = (b"Authorization", b"Proxy-Authorization")


class _Storage(ABC):
    def __init__(self, settings: BaseSettings) -> None:
        self.cachedir = data_path(settings["HTTPCACHE_DIR"])
        self.expiration_secs = settings.getint("HTTPCACHE_EXPIRATION_SECS")
        _agree_on_format(Path(self.cachedir))

    def _key(self, spider: Spider, request: Request) -> str:
        return spider.crawler.request_fingerprinter.fingerprint(request).hex()

    def _has_expired(self, stored_at: float) -> bool:
        return 0 < self.expiration_secs < time.time() - stored_at

    @abstractmethod
    def _load(self, spider: Spider, request: Request) -> Response | None: ...

    def retrieve_response(self, spider: Spider, request: Request) -> Response | None:
        try:
            return self._load(spider, request)
        except Exception as fault:  # Arbitrary bytes can break a parser in arbitrary ways.
            logger.warning("Ignoring a damaged cache entry for %s: %r", request, fault, extra={"spider": spider})
            spider.crawler.stats.inc_value("httpcache/damaged")
            return None


def _agree_on_format(directory: Path) -> None:
    """Refuses a cache in a newer format, and marks any other as being in ours."""
    marker = directory / ".format"
    # A cache that cannot be written can still be read.
    with suppress(OSError):
        found = marker.read_text(errors="replace").strip() if marker.exists() else ""
        if not found.isdecimal():
            directory.mkdir(parents=True, exist_ok=True)
            marker.write_text(f"{_FORMAT_VERSION}\n")
        elif int(found) > _FORMAT_VERSION:
            raise ConfigurationError(
                f"The HTTP cache in {directory} has format {found}, and this twscrape reads up to "
                f"{_FORMAT_VERSION}. Upgrade it, or choose another HTTPCACHE_DIR."
            )


def _checksum(url: str, status: int, raw_headers: bytes, body: bytes) -> int:
    return zlib.crc32(body, zlib.crc32(f"{status} {url} ".encode() + raw_headers))


def _restore(record: dict[str, Any], url: str, raw_headers: bytes, body: bytes, request: Request) -> Response:
    headers, status = Headers(headers_raw_to_dict(raw_headers)), record["status"]
    if "checksum" in record:
        intact = record["checksum"] == _checksum(url, status, raw_headers, body)
    else:
        intact = status != 200 or request.method == "HEAD" or len(body) >= int(headers.get(b"Content-Length") or 0)
    if not intact:
        raise ValueError("its content is not what was stored")
    cls = responsetypes.from_args(headers=headers, url=url, body=body)
    return cls(url, status=status, headers=headers, body=body)


def _seal(response: Response, raw_headers: bytes) -> dict[str, Any]:
    checksum = _checksum(response.url, response.status, raw_headers, response.body)
    return {"status": response.status, "checksum": checksum}


class FilesystemCacheStorage(_Storage):
    """One directory for each response."""

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self.use_gzip = settings.getbool("HTTPCACHE_GZIP")
        self._open: Callable[..., Any] = gzip.open if self.use_gzip else open

    def open_spider(self, spider: Spider) -> None:
        logger.debug(
            "Using filesystem cache storage in %(cachedir)s", {"cachedir": self.cachedir}, extra={"spider": spider}
        )
        self._fingerprinter = spider.crawler.request_fingerprinter

    def close_spider(self, spider: Spider) -> None:
        """Nothing is held open."""

    def _load(self, spider: Spider, request: Request) -> Response | None:
        record = self._read_meta(spider, request)
        if record is None:
            return None
        entry = Path(self._get_request_path(spider, request))
        raw_headers, body = self._read(entry / "response_headers"), self._read(entry / "response_body")
        return _restore(record, record["response_url"], raw_headers, body, request)

    def request_headers(self, spider: Spider, request: Request) -> Headers | None:
        """Those that the stored response was an answer to, apart from credentials."""
        path = Path(self._get_request_path(spider, request), "request_headers")
        try:
            return Headers(headers_raw_to_dict(self._read(path)))
        except (OSError, EOFError, zlib.error):
            return None

    def _read_meta(self, spider: Spider, request: Request) -> dict[str, Any] | None:
        path = Path(self._get_request_path(spider, request), "meta")
        if not path.exists() or self._has_expired(path.stat().st_mtime):
            return None
        record: dict[str, Any] = ast.literal_eval(self._read(path).decode())
        return record

    def _read(self, path: Path) -> bytes:
        with self._open(path, "rb") as file:
            return bytes(file.read())

    def _get_request_path(self, spider: Spider, request: Request) -> str:
        key = self._key(spider, request)
        return str(Path(self.cachedir, spider.name, key[:2], key))

    def store_response(self, spider: Spider, request: Request, response: Response) -> None:
        """Fill a draft directory and rename it, so that a reader finds a whole entry or none."""
        entry = Path(self._get_request_path(spider, request))
        draft = entry.with_name(f".{uuid.uuid4().hex}")
        draft.mkdir(parents=True)
        try:
            for name, content in _entry_files(request, response).items():
                with self._open(draft / name, "wb") as file:
                    file.write(content)
            _move_into_place(draft, entry)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            raise

    def forget_response(self, spider: Spider, request: Request) -> None:
        for name in ("meta", "pickled_meta"):
            Path(self._get_request_path(spider, request), name).unlink(missing_ok=True)


def _entry_files(request: Request, response: Response) -> dict[str, bytes]:
    raw_headers = headers_dict_to_raw(response.headers)
    record = {"url": request.url, "method": request.method, "response_url": response.url, "timestamp": time.time()}
    record |= _seal(response, raw_headers)
    sent = {name: values for name, values in request.headers.items() if name not in _CREDENTIAL_HEADERS}
    return {
        "response_headers": raw_headers,
        "response_body": response.body,
        "request_headers": headers_dict_to_raw(sent),
        "request_body": request.body,
        "pickled_meta": pickle.dumps(record, protocol=4),  # for Scrapy; never read here
        "meta": repr(record).encode(),
    }


def _move_into_place(draft: Path, entry: Path) -> None:
    if not entry.exists():
        draft.rename(entry)
        return
    # The directory may also hold a subclass's files, or other entries. Until the last file has
    # moved, the checksum marks a mixture of old and new as damaged.
    for file in draft.iterdir():
        file.replace(entry / file.name)
    draft.rmdir()


class _PlainDataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"refusing to load {module}.{name}")


class DbmCacheStorage(_Storage):
    """One DBM file for each spider."""

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self.dbmodule = import_module(settings["HTTPCACHE_DBM_MODULE"])
        self.db: Any = None

    def open_spider(self, spider: Spider) -> None:
        path = Path(self.cachedir, f"{spider.name}.db")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.db = self.dbmodule.open(str(path), "c")
        logger.debug("Using DBM cache storage in %(cachepath)s", {"cachepath": path}, extra={"spider": spider})

    def close_spider(self, spider: Spider) -> None:
        if self.db is not None:
            self.db.close()

    def _load(self, spider: Spider, request: Request) -> Response | None:
        record = None if self.db is None else self._read_data(spider, request)
        if record is None:
            return None
        return _restore(record, record["url"], headers_dict_to_raw(record["headers"]), record["body"], request)

    def _read_data(self, spider: Spider, request: Request) -> dict[str, Any] | None:
        key = self._key(spider, request)
        if f"{key}_time" not in self.db or self._has_expired(float(self.db[f"{key}_time"])):
            return None
        record: dict[str, Any] = _PlainDataUnpickler(io.BytesIO(self.db[f"{key}_data"])).load()
        return record

    def store_response(self, spider: Spider, request: Request, response: Response) -> None:
        if self.db is None:
            raise OSError("its DBM file could not be opened")
        key, headers = self._key(spider, request), dict(response.headers.items())
        record = {"url": response.url, "headers": headers, "body": response.body}
        self.db[f"{key}_data"] = pickle.dumps(record | _seal(response, headers_dict_to_raw(headers)), protocol=4)
        self.db[f"{key}_time"] = str(time.time())

    def forget_response(self, spider: Spider, request: Request) -> None:
        key = f"{self._key(spider, request)}_time"
        if self.db is not None and key in self.db:
            del self.db[key]
