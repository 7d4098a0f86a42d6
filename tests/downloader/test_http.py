"""The HTTP client against untidy and broken servers, each case in plain text and over TLS."""

import ipaddress
import time

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import error, reactor
from twisted.internet.defer import CancelledError
from twisted.internet.task import LoopingCall
from twisted.web.client import ResponseFailed, ResponseNeverReceived
from twisted.web.iweb import UNKNOWN_LENGTH

from tests.downloader.answers import BAD_BODIES, BAD_HEADS, CHUNKED, ENDED_BY_CLOSE, HELLO, OK, READABLE
from tests.downloader.wire import silence, then_close, until
from tests.support import PlainSpider
from twscrape import signals
from twscrape.exceptions import (
    DownloadCancelledError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
    StopDownload,
)
from twscrape.http import HtmlResponse, Request
from twscrape.http.responsetypes import responsetypes

CUT_SHORT = [OK + b"Content-Length: 9\r\n\r\nhello", CHUNKED + b"5\r\nhello\r\n", CHUNKED + b"9\r\nhello"]


@pytest.fixture(params=["http", "https"])
def wire(request, serve, site_identity):
    return serve(tls=site_identity if request.param == "https" else None)


@pytest.fixture
def get(wire, downloader):
    def fetch(answer=HELLO, method="GET", body=None, **meta):
        wire.answer = answer
        return downloader.fetch(Request(wire.url(), method=method, body=body, meta=meta))

    return fetch


@ensureDeferred
async def test_a_response_says_where_it_came_from(wire, downloader, site_identity):
    wire.answer = OK + b"Content-Type: text/html\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi"
    request = Request(wire.url("/a?b#c"))
    response = await downloader.fetch(request)
    assert wire.requests == [b"GET /a?b HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n\r\n" % wire.port]
    assert (type(response), response.url, response.flags) == (HtmlResponse, wire.url("/a?b"), [])
    assert (response.protocol, response.ip_address) == ("HTTP/1.1", ipaddress.ip_address("127.0.0.1"))
    assert response.headers == {b"Content-Type": [b"text/html"], b"Content-Length": [b"2"]}
    assert request.meta["download_latency"] > 0
    if wire.scheme == "https":
        assert response.certificate.dumpPEM() == site_identity.pem
    else:
        assert response.certificate is None


@ensureDeferred
async def test_reads_what_a_browser_reads_one_answer_after_another(get):
    for name, (answer, status, body, headers) in READABLE.items():
        response = await get(answer)
        assert (response.status, response.body, response.flags) == (status, body, []), name
        assert {key: response.headers.getlist(key) or None for key in headers} == headers, name


@ensureDeferred
async def test_an_orderly_close_ends_a_body_of_unknown_length(get):
    for answer, flags in ENDED_BY_CLOSE.values():
        response = await get(then_close(answer))
        assert (response.body, response.flags) == (b"hello", flags)


@ensureDeferred
async def test_a_close_without_a_tls_alert_is_orderly_too(get):
    def answer(connection, request):
        connection.write(b"HTTP/1.0 200 OK\r\n\r\nhello")
        reactor.callLater(0.01, getattr(connection.transport, "transport", connection.transport).loseConnection)

    assert (await get(answer)).body == b"hello"


@ensureDeferred
async def test_head_does_not_wait_for_the_declared_body(get, wire):
    response = await get(OK + b"Content-Length: 5000\r\n\r\n", "HEAD", download_maxsize=10)
    assert (response.body, response.headers["Content-Length"]) == (b"", b"5000")
    await get()
    assert wire.accepted == 1


@pytest.mark.parametrize(("charset", "text"), [("gbk", "书店"), ("shift_jis", "本屋"), ("windows-1252", "café €")])
@ensureDeferred
async def test_pages_in_other_encodings(serve, bare_downloader, charset, text):
    wire = serve(
        then_close(OK + b"Content-Type: text/html\r\n\r\n" + f'<meta charset="{charset}"><p>{text}'.encode(charset))
    )
    response = await bare_downloader().fetch(Request(wire.url()))
    assert response.css("p::text").get() == text


@ensureDeferred
async def test_large_bodies_travel_both_ways(get, wire):
    body = bytes(range(256)) * 24_000

    def echo(connection, request):
        connection.write(OK + b"Content-Length: %d\r\n\r\n" % len(body) + request.partition(b"\r\n\r\n")[2])

    assert (await get(echo, "POST", body)).body == body
    assert (await get()).body == b"hello"


@ensureDeferred
async def test_a_bad_head_fails_and_its_connection_is_dropped(get, wire):
    for answer, cause in BAD_HEADS.values():
        with pytest.raises(DownloadFailedError, match=cause):
            await get(answer)
    for answer in (b"", OK, OK + b"Content-Length: 5\r\n"):
        with pytest.raises(DownloadFailedError, match="closed the connection"):
            await get(then_close(answer))
    await until(lambda: not wire.open)


@ensureDeferred
async def test_half_a_page_fails_unless_data_loss_is_allowed(get, caplog):
    for answer in [*map(then_close, CUT_SHORT), *(answer for answer, _ in BAD_BODIES.values())]:
        with pytest.raises(ResponseDataLossError, match="after 5 bytes"):
            await get(answer)
        response = await get(answer, download_fail_on_dataloss=False)
        assert (response.body, response.flags) == (b"hello", ["dataloss"])
    assert caplog.text.count("Got data loss in") == 1


@ensureDeferred
async def test_a_reset_is_never_the_end_of_a_body(get, wire, downloader):
    downloader.signals.connect(lambda: [connection.reset() for connection in wire.open], signals.bytes_received)
    for answer in (b"HTTP/1.0 200 OK\r\n\r\nhello", *CUT_SHORT):
        with pytest.raises(ResponseDataLossError, match="connection was lost"):
            await get(answer)


@ensureDeferred
async def test_a_drip_ends_at_the_timeout(get, wire):
    drip = LoopingCall(lambda: [connection.write(b"x") for connection in wire.open if connection.served])
    drip.start(0.005)
    with pytest.raises(error.TimeoutError, match=r"took longer than 0\.1 seconds"):
        await get(OK + b"Content-Length: 1000000\r\n\r\n", download_timeout=0.1, download_fail_on_dataloss=False)
    await until(lambda: not wire.open)
    drip.stop()


@ensureDeferred
async def test_each_request_has_its_own_timeout(get):
    order = []
    patient = get(silence).addErrback(lambda failure: order.append(failure.type))
    get(silence, download_timeout="0.02").addErrback(lambda failure: order.append((0.02, failure.type)))
    later = get(silence, download_timeout=0.06).addErrback(lambda failure: order.append((0.06, failure.type)))
    await later
    patient.cancel()
    assert order == [(0.02, DownloadTimeoutError), (0.06, DownloadTimeoutError), CancelledError]


@ensureDeferred
async def test_a_body_past_the_maximum_is_refused_before_it_ends(get, wire):
    with pytest.raises(DownloadCancelledError, match=r"Expected to receive 6 bytes .* max size \(5\)"):
        await get(OK + b"Content-Length: 6\r\n\r\n", download_maxsize=5)
    for head in (OK + b"\r\n", CHUNKED + b"ffffff\r\n"):
        with pytest.raises(DownloadCancelledError, match=r"Received \d+ bytes .* max size \(100000\)"):
            await get(head + b"x" * 100_001, download_maxsize=100_000)
    await until(lambda: not wire.open)
    assert (await get(download_maxsize=5)).body == (await get(download_maxsize=0)).body == b"hello"


@ensureDeferred
async def test_a_large_body_is_warned_of_once(get, caplog):
    await get(CHUNKED + b"30000\r\n" + b"x" * 0x30000 + b"\r\n0\r\n\r\n", download_warnsize=10)
    assert caplog.text.count("larger than download warn size (10)") == 1


@ensureDeferred
async def test_the_spider_may_set_the_maximum(serve, bare_downloader):
    spidercls = type("Small", (PlainSpider,), {"download_maxsize": 4})
    with pytest.raises(DownloadCancelledError):
        await bare_downloader(spidercls).fetch(Request(serve().url()))


@ensureDeferred
async def test_signals_follow_the_download(get, downloader):
    seen = []
    connect = downloader.signals.connect
    connect(lambda request, spider: seen.append("reached"), signals.request_reached_downloader)
    connect(lambda headers, body_length: seen.append((dict(headers), body_length)), signals.headers_received)
    connect(lambda data: seen.append(data), signals.bytes_received)
    connect(lambda response: seen.append(response.status), signals.response_downloaded)
    connect(lambda request, spider: seen.append("left"), signals.request_left_downloader)
    await get()
    assert seen == ["reached", ({b"Content-Length": [b"5"]}, 5), b"hello", 200, "left"]
    seen.clear()
    with pytest.raises(ResponseDataLossError):
        await get(then_close(CHUNKED))
    assert seen == ["reached", ({}, UNKNOWN_LENGTH), "left"]


@pytest.mark.parametrize(("signal", "body"), [(signals.headers_received, b""), (signals.bytes_received, b"hello")])
@ensureDeferred
async def test_a_signal_handler_may_stop_the_download(get, downloader, signal, body):
    def stop(request):
        if "fail" in request.meta:
            raise StopDownload(fail=request.meta["fail"])

    downloader.signals.connect(stop, signal)
    for answer in (HELLO, CUT_SHORT[0]):
        with pytest.raises(StopDownload) as stopped:
            await get(answer, fail=True)
        for response in (stopped.value.response, await get(answer, fail=False)):
            assert (response.status, response.body, response.flags) == (200, body, ["download_stopped"])
        assert (await get()).body == b"hello"


@ensureDeferred
async def test_one_connection_serves_many_requests(get, wire):
    for method in ("GET", "POST", "GET"):
        await get(method=method)
    assert wire.accepted == 1


@pytest.mark.parametrize("stale", [then_close(b""), lambda connection, _: connection.reset(), "late junk"])
@ensureDeferred
async def test_a_stale_connection_is_replaced(get, wire, stale):
    def answer(connection, request):
        if connection.served == 1:
            connection.write(HELLO)
        else:
            stale(connection, request) if callable(stale) else connection.write(b"late junk" + OK)

    assert [(await get(answer)).body for _ in range(3)] == [b"hello"] * 3
    assert wire.accepted == 3


@ensureDeferred
async def test_a_post_that_may_have_arrived_is_not_sent_again(get, wire):
    await get()
    with pytest.raises(DownloadFailedError):
        await get(then_close(b""), "POST", b"pay")
    assert (wire.accepted, len(wire.requests)) == (1, 2)


@ensureDeferred
async def test_a_post_avoids_a_connection_whose_close_has_not_been_noticed(get, wire):
    await get()
    for connection in wire.open:
        getattr(connection.transport, "transport", connection.transport).getHandle().shutdown(1)
    assert (await get(HELLO, "POST", b"pay")).body == b"hello"
    assert len(wire.requests) == 2


@ensureDeferred
async def test_what_arrives_on_an_idle_connection_is_nobodys_answer(get, wire):
    await get()
    for connection in wire.open:
        connection.write(b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n")
    await until(lambda: not wire.open)
    assert (await get()).status == 200


@ensureDeferred
async def test_closing_fails_what_is_in_flight_and_leaves_no_socket_or_timer(get, wire, downloader):
    timers = set(reactor.getDelayedCalls())
    await get()
    pending = [get(silence) for _ in range(10)]
    await until(lambda: len(wire.requests) == 9)
    await downloader.close()
    for download in pending:
        with pytest.raises(DownloadCancelledError):
            await download
    await until(lambda: not wire.open and set(reactor.getDelayedCalls()) <= timers)
    assert not downloader.active


@ensureDeferred
async def test_cancelling_at_any_stage_leaves_no_socket(get, wire):
    for turns in range(8):
        download = get(silence)
        countdown = iter(range(turns, -1, -1))
        await until(lambda countdown=countdown: not next(countdown))
        download.cancel()
        with pytest.raises(CancelledError):
            await download
    await until(lambda: not wire.open)


@pytest.mark.parametrize("kept", [3, 5, 20, -1])
@ensureDeferred
async def test_a_close_inside_a_tls_record_is_data_loss(serve, site_identity, downloader, kept):
    def answer(connection, request):
        connection.write(b"HTTP/1.0 200 OK\r\n\r\n" + bytes(100_000))
        record = (b"\x17\x03\x03\x01\x00" + bytes(256))[:kept]
        reactor.callLater(0.01, lambda tcp: (tcp.write(record), tcp.loseConnection()), connection.transport.transport)

    with pytest.raises(ResponseDataLossError, match=r"after 100000 bytes.*inside a TLS record"):
        await downloader.fetch(Request(serve(answer, tls=site_identity).url()))


@pytest.mark.parametrize(("answer", "twin"), [(b"", ResponseNeverReceived), (CUT_SHORT[0], ResponseFailed)])
@ensureDeferred
async def test_old_errbacks_recognise_a_broken_response(get, answer, twin):
    (failure,) = await get(then_close(answer)).addErrback(lambda failure: [failure])
    assert failure.check(ResponseNeverReceived, ResponseFailed) is twin
    assert [reason.type for reason in failure.value.reasons] == [error.ConnectionLost]


@ensureDeferred
async def test_a_stray_answer_that_a_busy_reactor_has_not_read_is_nobodys(serve, downloader):
    wire = serve()
    await downloader.fetch(Request(wire.url()))
    for connection in wire.open:
        connection.transport.getHandle().send(OK + b"Content-Length: 5\r\n\r\nstray")
    time.sleep(0.02)  # a slow callback
    assert (await downloader.fetch(Request(wire.url()))).body == b"hello"


@ensureDeferred
async def test_a_response_that_cannot_be_built_fails_at_once(get, wire, monkeypatch):
    monkeypatch.setattr(responsetypes, "from_args", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await get(download_timeout=5)
    await until(lambda: not wire.open)
