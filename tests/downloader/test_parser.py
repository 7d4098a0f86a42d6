import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.downloader.answers import BAD_BODIES, BAD_HEADS, CHUNKED, ENDED_BY_CLOSE, HELLO, OK, READABLE, SIZED
from tests.downloader.fuzz_parser import SEEDS, check, cut, parse
from twscrape.downloader.client.parser import ResponseParser

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def parse_any_way(wire, **options):
    """The result, having checked that it is the same in one piece and in many."""
    whole = parse(ResponseParser, [wire], **options)
    for sizes in ([1], [2], [3, 7]) if len(wire) < 1000 else ([1, 9973],):
        assert parse(ResponseParser, cut(wire, sizes), **options) == whole
    return whole


@pytest.mark.parametrize("name", READABLE)
def test_reads_what_a_browser_reads(name):
    wire, status, body, headers = READABLE[name]
    seen = parse_any_way(wire)
    assert (seen["done"], seen["status"], seen["body"]) == (True, status, body)
    assert {key: seen["headers"].get(key) for key in headers} == headers


@pytest.mark.parametrize("name", ENDED_BY_CLOSE)
def test_some_bodies_end_only_at_close(name):
    seen = parse_any_way(ENDED_BY_CLOSE[name][0])
    assert (seen["done"], seen["done_at_close"], seen["body"]) == (False, True, b"hello")


@pytest.mark.parametrize("name", [*BAD_HEADS, *BAD_BODIES])
def test_gives_up_without_waiting_for_more(name):
    wire, error = {**BAD_HEADS, **BAD_BODIES}[name]
    seen = parse_any_way(wire)
    assert error in seen["error"]
    assert not seen["done_at_close"]
    assert seen["body"] == (b"hello" if name in BAD_BODIES else b"")


@pytest.mark.parametrize("wire", [HELLO, CHUNKED + b"2\r\nhe\r\n3\r\nllo\r\n0\r\n"])
def test_no_truncation_passes_for_a_whole_answer(wire):
    assert parse(ResponseParser, [wire])["done_at_close"]
    assert not any(parse(ResponseParser, [wire[:size]])["done_at_close"] for size in range(len(wire)))


@pytest.mark.parametrize(
    ("wire", "reusable"),
    [
        (HELLO, True),
        (HELLO + b"x", False),
        (CHUNKED + b"0\r\n\r\n", True),
        (CHUNKED + b"0\r\n\r\nx", False),
        (OK + b"Connection: Upgrade, Close\r\n" + SIZED, False),
        (b"HTTP/1.0 200 OK\r\n" + SIZED, False),
        (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + SIZED, True),
        (b"HTTP/1.1 101 Switching\r\n\r\n", False),
        (OK + b"\r\n", False),
    ],
)
def test_knows_whether_the_connection_can_serve_again(wire, reusable):
    assert parse_any_way(wire)["reusable"] is reusable


def test_an_answer_to_head_has_no_body_whatever_it_declares():
    seen = parse_any_way(OK + b"Content-Length: 5\r\n\r\n", bodiless=True)
    assert (seen["done"], seen["reusable"], seen["headers"]) == (True, True, {b"Content-Length": [b"5"]})


def test_answers_do_not_share_their_header_lists():
    parse(ResponseParser, [HELLO])["headers"][b"Content-Length"].append(b"changed")
    assert parse(ResponseParser, [HELLO])["headers"] == {b"Content-Length": [b"5"]}


@st.composite
def damaged_answers(draw):
    wire = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(wire)))
        patch = draw(st.sampled_from([b"", b"\r", b"\n", b" ", b":", b"0", b"\r\n\r\n"]) | st.binary(max_size=3))
        wire = wire[:at] + patch + wire[at + draw(st.integers(0, 3)) :]
    return wire


@quick
@given(st.binary(min_size=3, max_size=3), damaged_answers())
def test_splitting_changes_nothing(options, wire):
    check([ResponseParser], options + wire)


names = st.text("abcXYZ019-_.!", min_size=1, max_size=8)
values = st.binary(max_size=12).map(lambda raw: bytes(b for b in raw if b >= 32 and b != 127).strip())


@quick
@given(
    st.sampled_from([200, 201, 301, 404, 500]),
    st.lists(st.tuples(names, values), max_size=4),
    st.lists(st.binary(min_size=1, max_size=40), max_size=4),
    st.booleans(),
    st.lists(st.integers(1, 60), min_size=1, max_size=4),
)
def test_agrees_with_h11_on_valid_messages(status, fields, chunks, sized, sizes):
    server, client = h11.Connection(h11.SERVER), h11.Connection(h11.CLIENT)
    server.receive_data(client.send(h11.Request(method="GET", target="/", headers=[("Host", "a")])))
    server.next_event()
    framing = [("Content-Length", str(len(b"".join(chunks))))] if sized else []
    events = [h11.Response(status_code=status, headers=fields + framing), *map(h11.Data, chunks), h11.EndOfMessage()]
    wire = b"".join(server.send(event) for event in events)

    client.receive_data(wire)
    head, *data = iter(client.next_event, h11.EndOfMessage())
    headers = {}
    for name, value in head.headers:
        headers.setdefault(name.title(), []).append(value)
    headers.pop(b"Transfer-Encoding", None)

    seen = parse(ResponseParser, cut(wire, sizes))
    assert (seen["done"], seen["status"], seen["headers"]) == (True, head.status_code, headers)
    assert seen["body"] == b"".join(event.data for event in data)
