"""Whole crawls over many addresses of 127.0.0.0/8."""

import os
import socket
import sys

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.task import deferLater

from tests.downloader.answers import HELLO
from tests.downloader.wire import until
from tests.support import PlainSpider, crawl
from twscrape.http import Request

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs all of 127.0.0.0/8 on the loopback device")

HOSTS = [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(1000)]


@pytest.fixture
def everywhere(serve):
    """One server on every loopback address, and on no other."""
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        listener.bind(("", 0))
        listener.listen(128)
        listener.setblocking(False)
        return serve(adopt=listener)


def open_files():
    return len(os.listdir("/proc/self/fd"))


@ensureDeferred
async def test_a_thousand_hosts_need_few_sockets(everywhere):
    before, peaks = open_files(), []

    class Broad(PlainSpider):
        start_urls = [everywhere.url(host=host) for host in HOSTS]

        def parse(self, response):
            peaks.append(len(everywhere.open))
            yield {"host": str(response.ip_address)}

    _, items = await crawl(Broad, {"DOWNLOAD_MAX_IDLE_CONNECTIONS": 50})
    assert sorted(item["host"] for item in items) == sorted(HOSTS)
    # Idle ones, those in use, and as many again whose close the server has yet to see.
    assert 50 <= max(peaks) <= 50 + 3 * 16
    await until(lambda: not everywhere.open and open_files() <= before)


class Suspending:
    def process_request(self, request):
        return deferLater(reactor, 0)


@pytest.mark.parametrize("middlewares", [{}, {Suspending: 1}], ids=["plain", "suspending"])
@ensureDeferred
async def test_a_slow_host_holds_up_nobody(everywhere, middlewares):
    """The slow host comes first and has the most pages, and it answers only when all the others are done."""
    stalled, others, order = [], HOSTS[:100], []

    def answer(connection, request):
        if b"/slow" in request and len(order) < len(others):
            stalled.append(connection)
        else:
            connection.write(HELLO)

    class Mixed(PlainSpider):
        async def start(self):
            for page in range(120):
                yield Request(everywhere.url(f"/slow/{page}"))
            for host in others:
                yield Request(everywhere.url(host=host))

        def parse(self, response):
            order.append("/slow" in response.url)
            while stalled and len(order) >= len(others):
                stalled.pop().write(HELLO)

    everywhere.answer = answer
    await crawl(
        Mixed,
        {
            "DOWNLOADER_MIDDLEWARES": middlewares,
            "DOWNLOAD_TIMEOUT": 20,
            "RETRY_ENABLED": False,
            "CLOSESPIDER_TIMEOUT": 15,
        },
    )
    assert order == [False] * 100 + [True] * 120
