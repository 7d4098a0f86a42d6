"""DNS, IPv6, international names and the source address. No name here is asked of a real name server."""

import socket

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import error
from twisted.internet.address import IPv4Address, IPv6Address
from twisted.internet.defer import CancelledError, succeed
from twisted.internet.task import Clock

from tests.downloader.answers import HELLO
from tests.support import make_crawler
from tests.support.versions import needs_ipv6_urls
from twscrape.downloader.resolver import CachingThreadedResolver
from twscrape.exceptions import CannotResolveHostError, DownloadConnectionRefusedError
from twscrape.http import Request

ZONE = {
    "a.test": ["127.0.0.1"],
    "b.test": ["127.0.0.1"],
    "xn--bcher-kva.test": ["127.0.0.1"],
    "two.test": ["::1", "127.0.0.2", "127.0.0.1"],
}


@pytest.fixture
def resolver():
    """Answers from ZONE: at once, or when ``answer()`` is called if ``prompt`` is off."""

    class Resolver(CachingThreadedResolver):
        asked, waiting, prompt = [], [], True

        def resolveHostName(self, receiver, name):
            self.asked.append(name)
            self.waiting.append((receiver, name))
            if self.prompt:
                self.answer()

        @classmethod
        def answer(cls):
            receiver, name = cls.waiting.pop(0)
            for host in ZONE.get(name, []):
                receiver.addressResolved((IPv6Address if ":" in host else IPv4Address)("TCP", host, 0))
            receiver.resolutionComplete()

    return Resolver


def book_for(resolver, clock, **settings):
    return make_crawler(None, {"DNS_RESOLVER": resolver, **settings}, clock).address_book


def outcomes_of(*deferreds):
    outcomes = []
    for deferred in deferreds:
        deferred.addErrback(lambda failure: failure.type).addCallback(outcomes.append)
    return outcomes


def test_answers_are_cached_for_a_while_and_failures_are_not(resolver):
    book = book_for(resolver, clock := Clock())
    outcomes = outcomes_of(*map(book.look_up, ["two.test", "two.test", "none.test", "none.test", "::1"]))
    assert outcomes == [["127.0.0.2", "127.0.0.1", "::1"]] * 2 + [CannotResolveHostError] * 2 + [["::1"]]
    clock.advance(301)
    book.look_up("two.test")
    assert resolver.asked == ["two.test", "none.test", "none.test", "two.test"]


@pytest.mark.parametrize(("settings", "asked"), [({}, 2), ({"DNSCACHE_SIZE": 1}, 3), ({"DNSCACHE_ENABLED": False}, 4)])
def test_the_cache_is_bounded_and_optional(resolver, settings, asked):
    book = book_for(resolver, Clock(), **settings)
    for name in ("a.test", "b.test", "b.test", "a.test"):
        book.look_up(name)
    assert len(resolver.asked) == asked


def test_requests_for_one_name_share_one_question_and_cancel_alone(resolver):
    resolver.prompt = False
    book = book_for(resolver, clock := Clock())
    waiters = [book.look_up(name) for name in ("a.test", "a.test", "a.test", "b.test")]
    outcomes = outcomes_of(*waiters)
    waiters[0].cancel()
    waiters[3].cancel()
    resolver.answer()
    assert outcomes == [CancelledError, CancelledError, ["127.0.0.1"], ["127.0.0.1"]]
    assert resolver.asked == ["a.test", "b.test"] and not clock.getDelayedCalls()


def test_a_slow_answer_times_out(resolver):
    resolver.prompt = False
    outcomes = outcomes_of(book_for(resolver, clock := Clock(), DNS_TIMEOUT=3).look_up("a.test"))
    clock.advance(3)
    resolver.answer()
    assert outcomes == [CannotResolveHostError]


def test_an_old_resolver_subclass_is_asked():
    class Pinned(CachingThreadedResolver):
        def getHostByName(self, name, timeout=None):
            return succeed("127.0.0.9")

    book = make_crawler(None, {"TWISTED_DNS_RESOLVER": Pinned}, Clock()).address_book
    assert outcomes_of(book.look_up("a.test")) == [["127.0.0.9"]]


@pytest.mark.parametrize(("host", "sent"), [("two.test", "two.test"), ("Bücher.test", "xn--bcher-kva.test")])
@ensureDeferred
async def test_each_address_of_a_name_is_tried(serve, bare_downloader, resolver, host, sent):
    wire = serve()
    response = await bare_downloader(DNS_RESOLVER=resolver).fetch(Request(wire.url(host=host)))
    assert str(response.ip_address) == "127.0.0.1"
    assert f"Host: {sent}:{wire.port}\r\n".encode() in wire.requests[0]


@pytest.mark.parametrize("per_ip", [0, 1])
@ensureDeferred
async def test_errors_match_twisteds_classes_too(serve, bare_downloader, resolver, per_ip):
    downloader, wire = bare_downloader(DNS_RESOLVER=resolver, CONCURRENT_REQUESTS_PER_IP=per_ip), serve()
    with pytest.raises(error.DNSLookupError, match=r"none\.test"):
        await downloader.fetch(Request("http://none.test/"))
    with pytest.raises(error.ConnectionRefusedError) as refused:
        await downloader.fetch(Request(wire.url(host="127.0.0.2")))
    assert refused.type is DownloadConnectionRefusedError


@ensureDeferred
async def test_the_first_request_already_waits_in_the_slot_of_its_address(serve, bare_downloader, resolver):
    downloader, wire = bare_downloader(DNS_RESOLVER=resolver, CONCURRENT_REQUESTS_PER_IP=1), serve()
    await downloader.fetch(Request(wire.url(host="a.test")))
    await downloader.fetch(Request("http://behind.test/", meta={"proxy": wire.url()}))
    assert (list(downloader.slots), resolver.asked) == (["127.0.0.1", "behind.test"], ["a.test"])


@ensureDeferred
async def test_the_reactors_resolver_is_the_default(serve, bare_downloader):
    assert (await bare_downloader().fetch(Request(serve().url(host="localhost")))).body == b"hello"


@needs_ipv6_urls
@ensureDeferred
async def test_ipv6(serve, bare_downloader, authority, site_identity):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    downloader = bare_downloader(DOWNLOAD_CA_CERTIFICATES=authority.path)
    for tls in (None, site_identity):
        response = await downloader.fetch(Request(serve(interface="::1", tls=tls).url(host="[::1]")))
        assert str(response.ip_address) == "::1"


@ensureDeferred
async def test_the_source_address_can_be_chosen(serve, bare_downloader):
    peers = []
    wire = serve(lambda connection, _: (peers.append(connection.transport.getPeer().host), connection.write(HELLO)))
    downloader = bare_downloader(DOWNLOAD_BIND_ADDRESS="127.0.0.2")
    for address in (None, ("127.0.0.3", 0), ["127.0.0.4", 0], "127.0.0.5"):
        await downloader.fetch(Request(wire.url(), meta={"bindaddress": address}))
    assert peers == ["127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"]
