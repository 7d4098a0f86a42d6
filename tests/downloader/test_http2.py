"""HTTP/2 against a scripted server, for the frames on the wire and for what real servers seldom do."""

import pytest
import pytest_twisted
from hyperframe.frame import PingFrame, SettingsFrame, WindowUpdateFrame
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.defer import CancelledError, DeferredList, gatherResults
from twisted.protocols.tls import TLSMemoryBIOFactory
from twisted.web.iweb import UNKNOWN_LENGTH

from tests.downloader.frames import CANCEL, HTTP_1_1_REQUIRED, INTERNAL_ERROR, REFUSED, FrameWire, hello
from tests.downloader.wire import silence, until
from tests.support import free_port
from twscrape import signals
from twscrape.downloader.handlers.http2 import H2DownloadHandler
from twscrape.exceptions import (
    DownloadCancelledError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
    StopDownload,
)
from twscrape.http import Headers, HtmlResponse, Request

MAX_STREAMS, WINDOW = SettingsFrame.MAX_CONCURRENT_STREAMS, SettingsFrame.INITIAL_WINDOW_SIZE


@pytest.fixture
def wire(site_identity):
    wire = FrameWire(site_identity)
    yield wire
    pytest_twisted.blockon(wire.stop())


@pytest.fixture
def downloader(bare_downloader, authority):
    handlers = {"http": H2DownloadHandler, "https": H2DownloadHandler}
    return bare_downloader(DOWNLOAD_CA_CERTIFICATES=authority.path, DOWNLOAD_HANDLERS=handlers, DOWNLOAD_TIMEOUT=60)


@pytest.fixture
def get(wire, downloader):
    def fetch(answer=hello, method="GET", body=None, path="/", **meta):
        wire.respond = answer
        return downloader.fetch(Request(wire.url(path), method=method, body=body, meta=meta))

    return fetch


@pytest.fixture
def held(wire, get):
    """Starts requests, and gives their downloads once the server has them all and has answered none."""

    async def start(count, method="GET"):
        before = len(wire.streams)
        downloads = [get(silence, method, path=f"/{number}") for number in range(count)]
        await until(lambda: len(wire.streams) == before + count)
        wire.respond = hello
        return downloads, wire.streams[before:]

    return start


async def outcomes(downloads):
    results = await DeferredList(downloads, consumeErrors=True)
    return [result.body if succeeded else result.type for succeeded, result in results]


@ensureDeferred
async def test_a_request_and_its_response_keep_the_rules_of_http1(wire, downloader, site_identity):
    def answer(peer, request):
        peer.head(request, {"link": "early"}, status=103)
        odd = [("X-Upper", " a\r\nb: c"), ("connection", "close"), ("set-cookie", "a" * 70_000), ("set-cookie", "b")]
        peer.head(request, [("content-type", "text/html"), *odd])
        peer.data(request, b"hi", end=False)
        peer.head(request, {"trailer": "late"}, status=None, end=True)

    wire.respond = answer
    headers = {"Host": "shop.test", "Connection": "keep-alive", "TE": "gzip", "X-A": ["1\r\n2", ""]}
    url = wire.url("/a b?c#d", host="me:pw@127.0.0.1")
    request = Request(url, method="PUT", headers=headers, meta={"verbatim_url": True})
    response = await downloader.fetch(request)
    assert wire.streams[0].fields == [
        *[(":method", "PUT"), (":authority", "shop.test"), (":scheme", "https"), (":path", "/a%20b?c")],
        *[("x-a", "1 2"), ("x-a", ""), ("authorization", "Basic bWU6cHc="), ("content-length", "0")],
    ]
    assert (type(response), response.body, response.flags, response.protocol) == (HtmlResponse, b"hi", [], "h2")
    expected = {"Content-Type": "text/html", "X-Upper": "a  b: c", "Set-Cookie": ["a" * 70_000, "b"]}
    assert response.headers == Headers(expected)
    assert (response.certificate.dumpPEM(), str(response.ip_address)) == (site_identity.pem, "127.0.0.1")
    assert request.meta["download_latency"] > 0
    with pytest.raises(ValueError, match="Invalid header name"):
        await downloader.fetch(Request(wire.url(), headers={":path": "/other"}))


@ensureDeferred
async def test_requests_share_one_connection_and_are_answered_in_any_order(wire, get, held):
    downloads, requests = await held(8)
    for request in requests:
        request.peer.head(request)
    for end in (False, True):
        for request in reversed(requests):
            request.peer.data(request, request.path.encode(), end)
    assert await outcomes(downloads) == [b"/%d/%d" % (number, number) for number in range(8)]
    requests[0].peer.send(PingFrame(opaque_data=b"12345678"))
    await until(lambda: wire.pings == [b"12345678"])
    assert (await get(method="POST")).body == b"hello"
    assert (wire.accepted, wire.resets) == (1, [])


@ensureDeferred
async def test_frames_may_be_split_anywhere(get):
    def answer(peer, request):
        whole = peer.write
        peer.write = lambda data: [reactor.callLater(0.001 * next(turns), whole, bytes([byte])) for byte in data]
        hello(peer, request)

    turns = iter(range(1000))
    assert (await get(answer)).body == b"hello"


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 304), ("GET", 204)])
@pytest.mark.parametrize("end", [True, False])
@ensureDeferred
async def test_some_answers_have_no_body_whatever_they_declare(wire, get, method, status, end):
    response = await get(lambda peer, request: peer.head(request, {"content-length": "50"}, status, end), method)
    assert (response.status, response.body, response.flags) == (status, b"", [])
    assert ((await get()).body, wire.accepted) == (b"hello", 1)


@ensureDeferred
async def test_requests_past_the_servers_limit_wait_in_order(wire, get):
    wire.settings = {MAX_STREAMS: 2}
    downloads = [get(silence, path=f"/{number}") for number in range(6)]
    for answered in range(6):
        await until(lambda answered=answered: len(wire.streams) >= min(answered + 2, 6))
        assert len(wire.streams) == min(answered + 2, 6)
        hello(wire.streams[answered].peer, wire.streams[answered])
    assert await outcomes(downloads) == [b"hello"] * 6
    assert ([request.path for request in wire.streams], wire.accepted) == ([f"/{n}" for n in range(6)], 1)


@ensureDeferred
async def test_a_connection_that_allows_no_stream_is_given_up_at_a_timeout(wire, get):
    wire.settings = {MAX_STREAMS: 0}
    await get()
    with pytest.raises(DownloadTimeoutError):
        await get(download_timeout=0.05)
    assert ((await get()).body, wire.accepted, len(wire.streams)) == (b"hello", 2, 2)


@ensureDeferred
async def test_an_upload_keeps_within_the_window_and_ends_with_an_early_answer(wire, get):
    wire.settings = {WINDOW: 10}
    await get()
    download = get(silence, "POST", bytes(range(100)))
    await until(lambda: wire.streams[-1].body)
    request = wire.streams[-1]
    assert request.body == bytes(range(10))
    request.peer.send(WindowUpdateFrame(request.id, 15))
    await until(lambda: len(request.body) > 10)
    request.peer.head(request, status=413, end=True)
    assert ((await download).status, request.body) == (413, bytes(range(25)))
    await until(lambda: wire.resets == [(request.id, CANCEL)])


@ensureDeferred
async def test_after_goaway_the_answers_due_arrive_and_the_other_posts_are_sent_again(wire, held):
    downloads, requests = await held(4, "POST")
    peer = requests[0].peer
    peer.go_away(2**31 - 1)
    peer.go_away(requests[1].id)
    assert await outcomes(downloads[2:]) == [b"hello"] * 2
    for request in requests[:2]:
        hello(peer, request)
    assert await outcomes(downloads[:2]) == [b"hello"] * 2
    assert [request.path for request in wire.streams[4:]] == ["/2", "/3"]
    await until(lambda: peer not in wire.open)


@pytest.mark.parametrize(
    ("refuse", "cause"),
    [
        (lambda peer, request: peer.reset_stream(request, REFUSED), r"reset the stream \(REFUSED_STREAM\)"),
        (lambda peer, request: peer.go_away(0, 99), r"ended the connection \(error 99\)"),
    ],
    ids=["refused", "goaway"],
)
@ensureDeferred
async def test_a_refused_post_is_sent_again_three_times(wire, get, refuse, cause):
    response = await get(lambda *asked: (refuse if len(wire.streams) < 4 else hello)(*asked), "POST", b"pay")
    assert response.body == b"hello"
    await until(lambda: wire.streams[3].body == b"pay")
    with pytest.raises(DownloadFailedError, match=cause):
        await get(refuse, "POST")
    assert len(wire.streams) == 8


@pytest.mark.parametrize("how", ["reset", "goaway"])
@ensureDeferred
async def test_a_server_may_ask_for_http1(wire, get, how):
    def answer(peer, request):
        peer.reset_stream(request, HTTP_1_1_REQUIRED) if how == "reset" else peer.go_away(1, HTTP_1_1_REQUIRED)

    assert [(await get(answer)).protocol for _ in range(2)] == ["HTTP/1.1"] * 2
    assert (len(wire.streams), len(wire.requests)) == (1, 2)


def body_of(length, then=None):
    def answer(peer, request):
        peer.head(request, {"content-length": length} if length else {})
        peer.data(request, b"hello", end=then is None)
        if then is not None:
            peer.reset_stream(request, then)

    return answer


@ensureDeferred
async def test_a_broken_stream_fails_alone(wire, get, held):
    (bystander,), (request,) = await held(1, "POST")
    for answer in (body_of("9"), body_of("3"), body_of("9", INTERNAL_ERROR), body_of(None, 0), body_of(None, REFUSED)):
        with pytest.raises(ResponseDataLossError, match="after 5 bytes"):
            await get(answer)
        response = await get(answer, download_fail_on_dataloss=False)
        assert (response.body, response.flags) == (b"hello", ["dataloss"])
    for answer, cause in [
        (lambda peer, request: peer.reset_stream(request, INTERNAL_ERROR), "INTERNAL_ERROR"),
        (lambda peer, request: peer.head(request, {"a": "b"}, status=None), "status line"),
        (lambda peer, request: peer.head(request, [("content-length", "1"), ("content-length", "2")]), "disagree"),
    ]:
        with pytest.raises(DownloadFailedError, match=cause):
            await get(answer)
    assert (await get(body_of("5", INTERNAL_ERROR))).flags == []
    hello(request.peer, request)
    assert ((await bystander).body, wire.accepted, len(wire.streams)) == (b"hello", 1, 15)


BREAKS = {
    "closed": lambda peer: peer.close(),
    # A turn later, once what was written is out.
    "reset": lambda peer: reactor.callLater(0, reactor.callLater, 0.01, peer.reset),
    "not HTTP/2": lambda peer: peer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n"),
    "bad frame": lambda peer: peer.write(b"\0\0\1\1\4\0\0\0\1\xff"),
}


@pytest.mark.parametrize("how", BREAKS)
@ensureDeferred
async def test_a_lost_connection_keeps_what_is_whole_and_repeats_only_what_is_safe(wire, held, how):
    gets, (whole, half, _) = await held(3)
    posts, _ = await held(1, "POST")
    hello(whole.peer, whole)
    half.peer.head(half)
    BREAKS[how](half.peer)
    assert await outcomes(gets + posts) == [b"hello", ResponseDataLossError, b"hello", DownloadFailedError]
    assert [request.path for request in wire.streams[4:]] == ["/2"]


@ensureDeferred
async def test_the_retry_of_a_request_that_breaks_connections_cuts_no_neighbour_again(wire, held):
    downloads, streams = await held(3, "POST")
    streams[0].peer.close()
    assert await outcomes(downloads) == [DownloadFailedError] * 3
    downloads, streams = await held(3, "POST")
    culprit, *neighbours = sorted(streams, key=lambda request: request.path)
    culprit.peer.close()
    with pytest.raises(DownloadFailedError):
        await downloads[0]
    for request in neighbours:
        hello(request.peer, request)
    assert await outcomes(downloads[1:]) == [b"hello"] * 2
    await until(lambda: not wire.open)


@ensureDeferred
async def test_a_new_connection_that_breaks_is_not_tried_again(wire, get):
    for answer in BREAKS.values():
        with pytest.raises(DownloadFailedError):
            await get(lambda peer, request, answer=answer: answer(peer))
    with pytest.raises(DownloadFailedError, match="rules of HTTP/2"):
        await get(lambda peer, request: peer.head(request, {"a": "b" * 1_100_000}))
    assert len(wire.streams) == len(BREAKS) + 1


@pytest.mark.parametrize("end", [lambda peer: peer.close(), lambda peer: peer.go_away(1)], ids=["close", "goaway"])
@ensureDeferred
async def test_an_idle_connection_that_the_server_ends_is_replaced(wire, get, end):
    await get()
    end(wire.streams[0].peer)
    await until(lambda: not wire.open)
    assert ((await get(method="POST")).body, len(wire.streams)) == (b"hello", 2)


@ensureDeferred
async def test_after_a_timeout_the_connection_finishes_its_streams_and_takes_no_more(wire, get, held):
    (patient,), (request,) = await held(1)
    with pytest.raises(DownloadTimeoutError, match=r"took longer than 0\.05 seconds"):
        await get(silence, download_timeout=0.05)
    assert ((await get()).body, wire.accepted) == (b"hello", 2)
    hello(request.peer, request)
    assert (await patient).body == b"hello"
    await until(lambda: request.peer not in wire.open)


@ensureDeferred
async def test_a_hung_handshake_lasts_only_as_long_as_its_first_request(serve, downloader):
    mute = serve(silence)
    url = f"https://127.0.0.1:{mute.port}/"
    first, second = (downloader.fetch(Request(url)) for _ in range(2))
    await until(lambda: mute.accepted == 1)
    first.cancel()
    await until(lambda: (mute.accepted, len(mute.open)) == (2, 1))
    second.cancel()
    assert await outcomes([first, second]) == [CancelledError] * 2
    await until(lambda: not mute.open)


@ensureDeferred
async def test_a_failed_dial_fails_all_that_wait_for_it(downloader):
    url = f"https://127.0.0.1:{free_port()}/"
    for _ in range(2):
        downloads = [downloader.fetch(Request(url)) for _ in range(3)]
        assert await outcomes(downloads) == [DownloadConnectionRefusedError] * 3


@ensureDeferred
async def test_sizes_are_limited_at_the_cost_of_one_stream(wire, get, caplog):
    def endless(length):
        return lambda peer, request: (peer.head(request, length), peer.data(request, b"hello", end=False))

    with pytest.raises(DownloadCancelledError, match=r"Expected to receive 6 bytes .* max size \(5\)"):
        await get(endless({"content-length": "6"}), download_maxsize=5)
    with pytest.raises(DownloadCancelledError, match=r"Received 5 bytes .* max size \(4\)"):
        await get(endless({}), download_maxsize=4)
    assert (await get(body_of(None), download_maxsize=5, download_warnsize=4)).body == b"hello"
    assert caplog.text.count("larger than download warn size (4)") == 1
    assert ({(1, CANCEL), (3, CANCEL)} <= set(wire.resets), wire.accepted) == (True, 1)


@ensureDeferred
async def test_signals_follow_the_download(get, downloader):
    seen = []
    connect = downloader.signals.connect
    connect(lambda headers, body_length: seen.append((dict(headers), body_length)), signals.headers_received)
    connect(lambda data: seen.append(data), signals.bytes_received)
    await get()
    await get(body_of(None))
    assert seen == [({b"Content-Length": [b"5"]}, 5), b"hello", ({}, UNKNOWN_LENGTH), b"hello"]


@pytest.mark.parametrize(("signal", "body"), [(signals.headers_received, b""), (signals.bytes_received, b"hello")])
@ensureDeferred
async def test_a_signal_handler_may_stop_the_download(wire, get, downloader, signal, body):
    def stop(request):
        if "fail" in request.meta:
            raise StopDownload(fail=request.meta["fail"])

    downloader.signals.connect(stop, signal)
    with pytest.raises(StopDownload) as stopped:
        await get(fail=True)
    for response in (stopped.value.response, await get(fail=False)):
        assert (response.status, response.body, response.flags) == (200, body, ["download_stopped"])
    assert ((await get()).body, wire.accepted) == (b"hello", 1)


@pytest.mark.parametrize("scheme", ["https", "http"])
@ensureDeferred
async def test_other_sites_get_http1_with_a_connection_for_each_request(serve, site_identity, downloader, scheme):
    old = serve(silence, tls=site_identity if scheme == "https" else None)
    downloads = [downloader.fetch(Request(old.url())) for _ in range(4)]
    await until(lambda: len(old.requests) == 4)
    for connection in old.open:
        connection.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
    assert [response.protocol for response in await gatherResults(downloads)] == ["HTTP/1.1"] * 4
    old.answer = b"HTTP/1.1 204 None\r\n\r\n"
    assert ((await downloader.fetch(Request(old.url()))).status, old.accepted) == (204, 4)


@ensureDeferred
async def test_an_https_proxy_is_not_offered_http2_and_carries_it(wire, serve, site_identity, downloader):
    def tunnel(connection, request):
        agreed.append(connection.transport.negotiatedProtocol)
        connection.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        inner = TLSMemoryBIOFactory(site_identity, False, wire).buildProtocol(None)
        connection.dataReceived = inner.dataReceived
        inner.makeConnection(connection.transport)

    agreed, proxy = [], serve(tunnel, tls=site_identity)
    meta = {"proxy": proxy.url("", "me:secret@127.0.0.1")}
    response = await downloader.fetch(Request("https://a.shop.test/", meta=meta))
    assert (response.body, response.protocol, agreed) == (b"hello", "h2", [None])
    assert [name for name, _ in wire.streams[0].fields] == [":method", ":authority", ":scheme", ":path"]
    wire.open.clear()  # Its socket is the proxy's.


@ensureDeferred
async def test_closing_sends_no_waiting_request_and_leaves_no_socket_or_timer(wire, get, downloader):
    timers = set(reactor.getDelayedCalls())
    wire.settings = {MAX_STREAMS: 2}
    downloads = [get(silence, "POST") for _ in range(5)]
    await until(lambda: len(wire.streams) == 2)
    await downloader.close()
    assert await outcomes(downloads) == [DownloadCancelledError] * 5
    await until(lambda: not wire.open and set(reactor.getDelayedCalls()) <= timers)
    assert len(wire.streams) == 2


@ensureDeferred
async def test_cancelling_at_any_stage_harms_no_other_request(wire, get, downloader):
    for turns in range(8):
        for peer in list(wire.open):
            peer.close()
        await until(lambda: not wire.open)
        cancelled, kept = get(silence), get(lambda *asked: asked[1].path == "/kept" and hello(*asked), path="/kept")
        countdown = iter(range(turns, -1, -1))
        await until(lambda countdown=countdown: not next(countdown))
        cancelled.cancel()
        assert await outcomes([cancelled, kept]) == [CancelledError, b"hello"]
    await downloader.close()
    await until(lambda: not wire.open)
