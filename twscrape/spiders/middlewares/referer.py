"""Sets the Referer header of each request that a response leads to."""

import re
import warnings

from typing_extensions import Self

from twscrape.base.loading import attach, load_object
from twscrape.base.protocols import Crawler
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError, NotConfigured
from twscrape.http import Request, Response
from twscrape.http.referrer import POLICY_CLASSES, DefaultReferrerPolicy, ReferrerPolicy
from twscrape.http.request import offer_referer, peek_meta, url_of
from twscrape.spiders.middlewares.base import BaseSpiderMiddleware

_MAX_REMEMBERED_CHOICES = 256
# These policies ask no more of a link than its scheme, host and port.
_DECIDED_BY_SITE = frozenset(POLICY_CLASSES.values())
_match_site = re.compile(r"https?://[\w.:-]+/").match


class RefererMiddleware(BaseSpiderMiddleware):
    """``meta["referrer_policy"]`` decides, then the Referrer-Policy header, then ``REFERRER_POLICY``."""

    # The policy, the page and the site that were last asked about, and the answer.
    _latest: tuple[ReferrerPolicy | None, str, str, bytes | None] = (None, "", "", None)

    def __init__(self, settings: BaseSettings | None = None) -> None:
        self.policies = dict(POLICY_CLASSES)
        self.default_policy: type[ReferrerPolicy] = DefaultReferrerPolicy
        self._chosen: dict[object, ReferrerPolicy] = {}
        if settings is not None:
            self._configure(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("REFERER_ENABLED"):
            raise NotConfigured
        return attach(cls(crawler.settings), crawler)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is None:
            return request
        policy, page, url = self.policy(response, request), response.url, url_of(request)
        last_policy, last_page, last_site, referer = self._latest
        if policy is not last_policy or page is not last_page or not url.startswith(last_site):
            referrer = policy.referrer(page, url)
            referer = None if referrer is None else referrer.encode()
            if type(policy) in _DECIDED_BY_SITE and (site := _match_site(url)):
                self._latest = (policy, page, site[0], referer)
        if referer is not None:
            offer_referer(request, referer)
        return request

    def policy(self, response: Response | str, request: Request) -> ReferrerPolicy:
        choice = peek_meta(request).get("referrer_policy")
        if choice is None and not isinstance(response, str):
            values = dict.get(response.headers, b"Referrer-Policy")
            choice = values[-1] if values else None
        return self._chosen.get(choice) or self._choose(choice)

    def _configure(self, settings: BaseSettings) -> None:
        for name, path in settings.getdict("REFERRER_POLICIES").items():
            if path is None:
                self.policies.pop(name, None)
            else:
                self.policies[name] = load_object(path)
        default = self._load(settings["REFERRER_POLICY"])
        if default is None:
            raise ConfigurationError(f"Could not load referrer policy {settings['REFERRER_POLICY']!r}")
        self.default_policy = default

    def _choose(self, choice: object) -> ReferrerPolicy:
        # Bytes come from a site's header, which may name a policy but never something to import.
        cls = self._named(choice.decode("latin-1")) if isinstance(choice, bytes) else self._load(choice)
        if cls is None:
            warnings.warn(f"Could not load referrer policy {choice!r}", RuntimeWarning, stacklevel=2)
        if len(self._chosen) >= _MAX_REMEMBERED_CHOICES:
            self._chosen.clear()
        policy = self._chosen[choice] = (cls or self.default_policy)()
        return policy

    def _load(self, choice: object) -> type[ReferrerPolicy] | None:
        if choice is None:
            return self.default_policy
        try:
            return (self._named(choice) if isinstance(choice, str) else None) or load_object(choice)
        except (ImportError, NameError, ValueError):
            return None

    def _named(self, names: str) -> type[ReferrerPolicy] | None:
        """The last known policy in a comma-separated list."""
        known = [self.policies.get(name.strip()) for name in names.lower().split(",")]
        return next(filter(None, reversed(known)), None)
