from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.credentials import basic_auth
from twscrape.downloader.middlewares.base import Middleware
from twscrape.exceptions import ConfigurationError
from twscrape.http import Request
from twscrape.http.request import origin_of
from twscrape.http.urls import netloc_is_in


class HttpAuthMiddleware(Middleware):
    """Adds Basic credentials from a request's meta, the spider's attributes or the settings."""

    auth: bytes | None = None
    domain: str | None = None  # None lets the credentials go to any host
    domain_unset = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "HttpAuthMiddleware":
        middleware, settings = cls(), crawler.settings
        middleware.auth = _basic(settings["HTTPAUTH_USER"], settings["HTTPAUTH_PASS"])
        middleware.domain = settings["HTTPAUTH_DOMAIN"]
        if middleware.auth and not settings.getpriority("HTTPAUTH_DOMAIN"):
            raise ConfigurationError(
                "HTTPAUTH_DOMAIN must be set when HTTPAUTH_USER or HTTPAUTH_PASS is configured: "
                "to the domain that may see the credentials, or to None for every host."
            )
        return attach(middleware, crawler, "spider_opened")

    def spider_opened(self, spider: Spider) -> None:
        if auth := _basic(getattr(spider, "http_user", ""), getattr(spider, "http_pass", "")):
            self.auth = auth
            self.domain = getattr(spider, "http_auth_domain", None)
            self.domain_unset = not hasattr(spider, "http_auth_domain")

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        meta = request.meta
        if ("http_user" in meta or "http_pass" in meta) and (
            auth := _basic(meta.get("http_user"), meta.get("http_pass"))
        ):
            # Written into meta, so that a redirect inherits the limit along with the password.
            _authorize(request, auth, meta.setdefault("http_auth_domain", origin_of(request).netloc))
        elif self.auth and origin_of(request).netloc:
            if self.domain_unset:
                self.domain, self.domain_unset = origin_of(request).netloc, False
            _authorize(request, self.auth, self.domain)


def _basic(user: str | None, password: str | None) -> bytes | None:
    if not user and not password:
        return None
    user, password = str(user or ""), str(password or "")
    return basic_auth(user, password, "latin-1" if max(user + password) <= "\xff" else "utf-8")


def _authorize(request: Request, auth: bytes, domain: str | None) -> None:
    if not domain or netloc_is_in(origin_of(request).netloc, [domain]):
        request.headers.setdefault(b"Authorization", auth)
