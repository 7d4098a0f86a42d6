import logging
from gzip import BadGzipFile
from typing import Any

from twscrape import signals
from twscrape.base.legacy import call_with_accepted
from twscrape.base.loading import attach
from twscrape.base.page import given_up
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.stats import StatsCollector
from twscrape.downloader.middlewares.base import Middleware
from twscrape.exceptions import IgnoreRequest, NotConfigured, ResponseDataLossError
from twscrape.http import Request, Response, TextResponse
from twscrape.http.compression import DECODERS, DamagedStream, DecompressionMaxSizeExceeded
from twscrape.http.responsetypes import responsetypes

logger = logging.getLogger("twscrape.downloadermiddlewares.httpcompression")

ACCEPTED_ENCODINGS = [b"gzip", b"deflate", b"br", b"zstd"]
_MAX_LAYERS = 5


class UndecodableBodyError(ResponseDataLossError, BadGzipFile):
    """Also what code written for Scrapy catches when a body is not the gzip that it claims to be."""


class HttpCompressionMiddleware(Middleware):
    """Asks for compressed bodies and decodes them."""

    stats: StatsCollector | None = None
    _max_size = 1 << 30
    _warn_size = 32 << 20
    _fail_on_dataloss = True

    def __init__(self, stats: StatsCollector | None = None, *, crawler: Crawler | None = None) -> None:
        self.stats = stats
        if crawler is not None:
            self._configure(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "HttpCompressionMiddleware":
        if not crawler.settings.getbool("COMPRESSION_ENABLED"):
            raise NotConfigured
        middleware: HttpCompressionMiddleware = call_with_accepted(cls, stats=crawler.stats, crawler=crawler)
        middleware._configure(crawler)
        return attach(middleware, crawler)

    def _configure(self, crawler: Crawler) -> None:
        self.stats = crawler.stats
        self._max_size = crawler.settings.getint("DOWNLOAD_MAXSIZE")
        self._warn_size = crawler.settings.getint("DOWNLOAD_WARNSIZE")
        self._fail_on_dataloss = crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        crawler.signals.connect(self.open_spider, signals.spider_opened)

    def open_spider(self, spider: Spider) -> None:
        self._max_size = getattr(spider, "download_maxsize", self._max_size)
        self._warn_size = getattr(spider, "download_warnsize", self._warn_size)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        dict.setdefault(request.headers, b"Accept-Encoding", [b", ".join(ACCEPTED_ENCODINGS)])

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        declared = dict.get(response.headers, b"Content-Encoding")
        if not declared or request.method == "HEAD":
            return response
        layers, undecodable = self._split_encodings(declared)
        body, flags = self._decode_layers(request, response, layers)
        if undecodable:
            self._warn_unknown_encoding(response, undecodable)
        self._count("response_bytes", len(body))
        self._count("response_count")
        return _with_decoded_body(response, body, flags, undecodable)

    @staticmethod
    def _split_encodings(content_encoding: list[bytes]) -> tuple[list[bytes], list[bytes]]:
        """The layers that we can take off, outermost first, and those that then remain."""
        names = (name.strip().lower() for name in b",".join(content_encoding).split(b","))
        remaining = [name for name in names if name not in (b"", b"identity")]
        layers = []
        while remaining and remaining[-1] in DECODERS:
            layers.append(remaining.pop())
        return layers, remaining

    def _decode_layers(self, request: Request, response: Response, layers: list[bytes]) -> tuple[bytes, list[str]]:
        body, flags = response.body, response.flags
        max_size = request.meta.get("download_maxsize", self._max_size) or 0
        if len(layers) > _MAX_LAYERS:
            raise self._refusal(response, f"it is compressed more than {_MAX_LAYERS} times over.")
        for encoding in layers:
            try:
                body = body and self._decode(body, encoding, max_size)
            except DecompressionMaxSizeExceeded as excess:
                raise self._refusal(
                    response,
                    f"its body ({len(response.body)} B compressed, {excess.decompressed_size} B "
                    f"decompressed so far) exceeded DOWNLOAD_MAXSIZE ({max_size} B) "
                    "during decompression.",
                ) from None
            except DamagedStream as damage:
                body, flags = damage.partial, self._admit_damage(request, response, damage)
        self._warn_if_large(request, response, len(body))
        return body, flags

    @staticmethod
    def _decode(body: bytes, encoding: bytes, max_size: int) -> bytes:
        return DECODERS[encoding](body, max_size=max_size)

    def _admit_damage(self, request: Request, response: Response, damage: DamagedStream) -> list[str]:
        """The flags of a response that the user accepts in part. Otherwise it fails."""
        if "download_stopped" in response.flags:
            return response.flags
        self._count("damaged_count")
        if request.meta.get("download_fail_on_dataloss", self._fail_on_dataloss):
            damage.partial = b""  # or it lives as long as the failure does
            raise UndecodableBodyError(
                f"Could not decompress {response}: {damage}. To receive the part that can be "
                "read, set DOWNLOAD_FAIL_ON_DATALOSS = False."
            ) from None
        return list(dict.fromkeys([*response.flags, "dataloss"]))

    def _refusal(self, response: Response, reason: str) -> IgnoreRequest:
        message = f"Ignored response {response} because {reason}"
        logger.warning(message)
        self._count("ignored_count")
        return given_up(message, kind="too large once decompressed")

    def _warn_if_large(self, request: Request, response: Response, size: int) -> None:
        limit = request.meta.get("download_warnsize", self._warn_size) or 0
        if len(response.body) < limit <= size:
            logger.warning(
                f"{response} body size after decompression ({size} B) is larger than the "
                f"download warning size ({limit} B)."
            )

    def _warn_unknown_encoding(self, response: Response, encodings: list[bytes]) -> None:
        logger.warning(
            f"{type(self).__name__} cannot decode the response for {response.url} "
            f"from unsupported encoding(s) '{b','.join(encodings).decode('latin-1')}'."
        )

    def _count(self, name: str, amount: int = 1) -> None:
        if self.stats is not None:
            self.stats.inc_value(f"httpcompression/{name}", amount)


def _with_decoded_body(response: Response, body: bytes, flags: list[str], undecodable: list[bytes]) -> Response:
    headers = response.headers.copy()
    if undecodable:
        headers[b"Content-Encoding"] = undecodable
    else:
        del headers[b"Content-Encoding"]
    cls = responsetypes.from_args(headers=headers, url=response.url, body=body)
    # Any encoding found so far was a guess at compressed bytes.
    text: dict[str, Any] = {"encoding": None} if issubclass(cls, TextResponse) else {}
    return response.replace(cls=cls, body=body, headers=headers, flags=flags, **text)
