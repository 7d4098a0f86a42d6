"""The referrer policies of https://www.w3.org/TR/referrer-policy/."""

from abc import ABC, abstractmethod

from twscrape.http.shortcuts import is_ordinary
from twscrape.http.urls import strip_url

LOCAL_SCHEMES = ("about", "blob", "data", "filesystem")

POLICY_NO_REFERRER = "no-referrer"
POLICY_NO_REFERRER_WHEN_DOWNGRADE = "no-referrer-when-downgrade"
POLICY_SAME_ORIGIN = "same-origin"
POLICY_ORIGIN = "origin"
POLICY_STRICT_ORIGIN = "strict-origin"
POLICY_ORIGIN_WHEN_CROSS_ORIGIN = "origin-when-cross-origin"
POLICY_STRICT_ORIGIN_WHEN_CROSS_ORIGIN = "strict-origin-when-cross-origin"
POLICY_UNSAFE_URL = "unsafe-url"
POLICY_SCRAPY_DEFAULT = "scrapy-default"


def _scheme(url: str) -> str:
    return url[: url.find(":") + 1][:-1].lower()


class ReferrerPolicy(ABC):
    """Decides what a request may reveal about the page that led to it."""

    NOREFERRER_SCHEMES: tuple[str, ...] = LOCAL_SCHEMES
    name: str

    # All the links of a page ask about the same URL, one after another.
    _last_stripped = ("", "")

    @abstractmethod
    def referrer(self, response_url: str, request_url: str) -> str | None:
        """The Referer header's value, or None to send none."""

    def stripped_referrer(self, url: str) -> str | None:
        return None if _scheme(url) in self.NOREFERRER_SCHEMES else self.strip_url(url)

    def origin_referrer(self, url: str) -> str | None:
        return None if _scheme(url) in self.NOREFERRER_SCHEMES else self.origin(url)

    def strip_url(self, url: str, origin_only: bool = False) -> str | None:
        """*url* without credentials, default port and fragment."""
        if not url:
            return None
        if origin_only:
            return _stripped(url[: url.index("/", 8) + 1]) if is_ordinary(url) else _origin(url)
        if self._last_stripped[0] != url:
            self._last_stripped = (url, _stripped(url))
        return self._last_stripped[1]

    def origin(self, url: str) -> str | None:
        return self.strip_url(url, origin_only=True)

    def potentially_trustworthy(self, url: str) -> bool:
        return self.tls_protected(url)

    def tls_protected(self, url: str) -> bool:
        return url[:6].lower().startswith(("https:", "ftps:"))

    def _is_downgrade(self, response_url: str, request_url: str) -> bool:
        return self.tls_protected(response_url) and not self.potentially_trustworthy(request_url)

    def _is_same_origin(self, response_url: str, request_url: str) -> bool:
        return self.origin(response_url) == self.origin(request_url)


def _origin(url: str) -> str:
    return strip_url(url, origin_only=True)


def _stripped(url: str) -> str:
    if is_ordinary(url) and ":80/" not in url and ":443/" not in url:
        return url.partition("#")[0]
    return strip_url(url)


class NoReferrerPolicy(ReferrerPolicy):
    name = POLICY_NO_REFERRER

    def referrer(self, response_url: str, request_url: str) -> str | None:
        return None


class NoReferrerWhenDowngradePolicy(ReferrerPolicy):
    name = POLICY_NO_REFERRER_WHEN_DOWNGRADE

    def referrer(self, response_url: str, request_url: str) -> str | None:
        if self._is_downgrade(response_url, request_url):
            return None
        return self.stripped_referrer(response_url)


class SameOriginPolicy(ReferrerPolicy):
    name = POLICY_SAME_ORIGIN

    def referrer(self, response_url: str, request_url: str) -> str | None:
        if self._is_same_origin(response_url, request_url):
            return self.stripped_referrer(response_url)
        return None


class OriginPolicy(ReferrerPolicy):
    name = POLICY_ORIGIN

    def referrer(self, response_url: str, request_url: str) -> str | None:
        return self.origin_referrer(response_url)


class StrictOriginPolicy(ReferrerPolicy):
    name = POLICY_STRICT_ORIGIN

    def referrer(self, response_url: str, request_url: str) -> str | None:
        if self._is_downgrade(response_url, request_url):
            return None
        return self.origin_referrer(response_url)


class OriginWhenCrossOriginPolicy(ReferrerPolicy):
    name = POLICY_ORIGIN_WHEN_CROSS_ORIGIN

    def referrer(self, response_url: str, request_url: str) -> str | None:
        if self._is_same_origin(response_url, request_url):
            return self.stripped_referrer(response_url)
        return self.origin(response_url)


class StrictOriginWhenCrossOriginPolicy(ReferrerPolicy):
    name = POLICY_STRICT_ORIGIN_WHEN_CROSS_ORIGIN

    def referrer(self, response_url: str, request_url: str) -> str | None:
        if self._is_same_origin(response_url, request_url):
            return self.stripped_referrer(response_url)
        if self._is_downgrade(response_url, request_url):
            return None
        return self.origin_referrer(response_url)


class UnsafeUrlPolicy(ReferrerPolicy):
    name = POLICY_UNSAFE_URL

    def referrer(self, response_url: str, request_url: str) -> str | None:
        return self.stripped_referrer(response_url)


class DefaultReferrerPolicy(NoReferrerWhenDowngradePolicy):
    """Also hides the addresses of local files and S3 objects."""

    NOREFERRER_SCHEMES = (*LOCAL_SCHEMES, "file", "s3")
    name = POLICY_SCRAPY_DEFAULT


POLICY_CLASSES: dict[str, type[ReferrerPolicy]] = {
    "": NoReferrerWhenDowngradePolicy,
    POLICY_NO_REFERRER: NoReferrerPolicy,
    POLICY_NO_REFERRER_WHEN_DOWNGRADE: NoReferrerWhenDowngradePolicy,
    POLICY_SAME_ORIGIN: SameOriginPolicy,
    POLICY_ORIGIN: OriginPolicy,
    POLICY_STRICT_ORIGIN: StrictOriginPolicy,
    POLICY_ORIGIN_WHEN_CROSS_ORIGIN: OriginWhenCrossOriginPolicy,
    POLICY_STRICT_ORIGIN_WHEN_CROSS_ORIGIN: StrictOriginWhenCrossOriginPolicy,
    POLICY_UNSAFE_URL: UnsafeUrlPolicy,
    POLICY_SCRAPY_DEFAULT: DefaultReferrerPolicy,
}
