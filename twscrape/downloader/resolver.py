"""Host names to addresses, IPv4 and IPv6, with a cache for each crawl."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from twisted.internet.abstract import isIPAddress, isIPv6Address
from twisted.internet.defer import Deferred, TimeoutError, succeed
from twisted.internet.interfaces import IResolutionReceiver
from twisted.python.failure import Failure
from zope.interface import implementer

from twscrape.base.awaiting import call_deferred
from twscrape.base.legacy import overrides
from twscrape.base.loading import load_setting
from twscrape.base.protocols import Crawler, Reactor
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import CannotResolveHostError

_CACHE_SECONDS = 300.0

# Entries made here by hand pin a name to an address, in every crawl of the process.
dnscache: dict[str, str] = {}


class CachingThreadedResolver:
    """Asks the reactor's resolver. A subclass may override ``getHostByName`` or ``resolveHostName``."""

    def __init__(self, reactor: Reactor, cache_size: int = 0, timeout: float = 60.0) -> None:
        self.reactor = reactor
        self.timeout = timeout

    @classmethod
    def from_crawler(cls, crawler: Crawler, reactor: Reactor) -> "CachingThreadedResolver":
        return cls(reactor, crawler.settings.getint("DNSCACHE_SIZE"), crawler.settings.getfloat("DNS_TIMEOUT"))

    def resolveHostName(
        self, resolutionReceiver: IResolutionReceiver, hostName: str, *args: Any, **kwargs: Any
    ) -> object:
        return self.reactor.nameResolver.resolveHostName(resolutionReceiver, hostName, *args, **kwargs)

    def getHostByName(self, name: str, timeout: Sequence[int] = ()) -> Deferred[str]:
        return _all_addresses(self, name).addCallback(lambda found: found[0])


CachingHostnameResolver = CachingThreadedResolver


class AddressBook:
    """Caches what a resolver finds, and asks once however many requests want the same name."""

    def __init__(self, resolver: CachingThreadedResolver, settings: BaseSettings, reactor: Reactor) -> None:
        self._resolver = resolver
        self._reactor = reactor
        self._size = settings.getint("DNSCACHE_SIZE") if settings.getbool("DNSCACHE_ENABLED") else 0
        self._timeout = settings.getfloat("DNS_TIMEOUT")
        self._cache: OrderedDict[str, tuple[float, list[str]]] = OrderedDict()
        self._waiting: dict[str, list[Deferred[list[str]]]] = {}
        self._lookups: dict[str, Deferred[list[str]]] = {}

    def known(self, host: str) -> str | None:
        entry = self._cache.get(host)
        return dnscache.get(host) or (entry[1][0] if entry else None)

    def look_up(self, host: str) -> Deferred[list[str]]:
        """Fires with at least one address, in the order to try them."""
        host = dnscache.get(host, host)
        if isIPAddress(host) or isIPv6Address(host):
            return succeed([host])
        expiry, addresses = self._cache.get(host, (0.0, []))
        if addresses and self._reactor.seconds() < expiry:
            return succeed(addresses)
        waiter: Deferred[list[str]] = Deferred(lambda waiter: self._withdraw(host, waiter))
        self._waiting.setdefault(host, []).append(waiter)
        if host not in self._lookups:
            self._lookups[host] = lookup = call_deferred(self._ask, host)
            lookup.addTimeout(self._timeout, self._reactor).addBoth(self._answered, host)
        return waiter

    def _ask(self, host: str) -> Deferred[list[str]]:
        name = host.encode("idna").decode()
        cls = type(self._resolver)
        if not hasattr(cls, "getHostByName") or not overrides(cls, CachingThreadedResolver, "getHostByName"):
            return _all_addresses(self._resolver, name)
        return call_deferred(self._resolver.getHostByName, name).addCallback(lambda address: [address])

    def _withdraw(self, host: str, waiter: Deferred[list[str]]) -> None:
        waiters = self._waiting.get(host, [])
        if waiter in waiters:
            waiters.remove(waiter)
            if not waiters:
                self._lookups[host].cancel()

    def _answered(self, result: list[str] | Failure, host: str) -> None:
        del self._lookups[host]
        if isinstance(result, Failure):
            cause = f"no answer in {self._timeout} seconds" if result.check(TimeoutError) else result.getErrorMessage()
            message = f"DNS lookup failed: {host}: {cause.removeprefix('DNS lookup failed: ')}"
        else:
            self._remember(host, result)
        for waiter in self._waiting.pop(host):
            if not waiter.called:
                waiter.callback(Failure(CannotResolveHostError(message)) if isinstance(result, Failure) else result)

    def _remember(self, host: str, addresses: list[str]) -> None:
        self._cache.pop(host, None)
        self._cache[host] = (self._reactor.seconds() + _CACHE_SECONDS, addresses)
        if len(self._cache) > self._size:
            self._cache.popitem(last=False)


@implementer(IResolutionReceiver)
class _Collector:
    """Gathers the addresses of one name into a Deferred."""

    def __init__(self) -> None:
        self.found: Deferred[list[str]] = Deferred(lambda _: None)
        self._addresses: list[str] = []

    def resolutionBegan(self, resolution: object) -> None:
        pass

    def addressResolved(self, address: Any) -> None:
        self._addresses.append(address.host)

    def resolutionComplete(self) -> None:
        if self.found.called:
            return
        if self._addresses:
            # Many machines have an IPv6 address but no route, so IPv4 goes first.
            self.found.callback(sorted(dict.fromkeys(self._addresses), key=isIPv6Address))
        else:
            self.found.errback(CannotResolveHostError("the name has no address"))


def _all_addresses(resolver: CachingThreadedResolver, name: str) -> Deferred[list[str]]:
    collector = _Collector()
    resolver.resolveHostName(collector, name)
    return collector.found


def build_address_book(crawler: Crawler) -> AddressBook:
    settings = crawler.settings
    name = max("TWISTED_DNS_RESOLVER", "DNS_RESOLVER", key=lambda each: settings.getpriority(each) or 0)
    cls = load_setting(settings, name)
    resolver = cls.from_crawler(crawler, crawler.reactor) if hasattr(cls, "from_crawler") else cls(crawler.reactor)
    return AddressBook(resolver, settings, crawler.reactor)
