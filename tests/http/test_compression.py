import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from twscrape.http import Response
from twscrape.http.compression import (
    DamagedStream,
    DecompressionMaxSizeExceeded,
    gunzip,
    gzip_magic_number,
    inflate,
    unbrotli,
    unzstd,
)

FORMATS = {
    "gzip": (lambda data: gzip.compress(data, 1), gunzip),
    "deflate": (zlib.compress, inflate),
    "raw deflate": (lambda data: zlib.compress(data)[2:-4], inflate),
    "br": (lambda data: brotli.compress(data, quality=1), unbrotli),
    "zstd": (zstandard.compress, unzstd),
}
each_format = pytest.mark.parametrize(("compress", "decode"), FORMATS.values(), ids=FORMATS)
PAGE = random.Random(1).randbytes(150_000).hex().encode()


@each_format
@pytest.mark.parametrize("data", [b"", b"x", PAGE, bytes(3_000_000)], ids=len)
def test_round_trip(compress, decode, data):
    assert decode(compress(data)) == data


@each_format
def test_the_limit_is_inclusive(compress, decode):
    assert decode(compress(PAGE), max_size=len(PAGE)) == PAGE
    with pytest.raises(DecompressionMaxSizeExceeded):
        decode(compress(PAGE), max_size=len(PAGE) - 1)


@each_format
def test_a_bomb_is_refused_in_bounded_memory(compress, decode):
    bomb = compress(bytes(64 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(DecompressionMaxSizeExceeded):
            decode(bomb, max_size=100_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 48 << 20


@each_format
def test_every_truncation_is_noticed(compress, decode):
    data = PAGE[:300]
    whole = compress(data)
    for length in range(1, len(whole)):
        with pytest.raises(DamagedStream) as caught:
            decode(whole[:length])
        assert data.startswith(caught.value.partial)


@each_format
def test_a_truncated_stream_gives_its_beginning(compress, decode):
    with pytest.raises(DamagedStream) as caught:
        decode(compress(PAGE)[:-1000])
    assert len(caught.value.partial) > len(PAGE) // 2
    assert PAGE.startswith(caught.value.partial)


@settings(max_examples=150)
@given(st.sampled_from(list(FORMATS)), st.integers(0, 60), st.binary(min_size=1, max_size=8))
def test_corruption_raises_only_our_errors(name, position, junk):
    compress, decode = FORMATS[name]
    whole = compress(PAGE[:200])
    try:
        size = len(decode(whole[:position] + junk + whole[position:], max_size=1000))
    except DamagedStream as damage:
        size = len(damage.partial)
    except DecompressionMaxSizeExceeded:
        size = 0
    assert size <= 1000


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_members_are_joined_and_limited_together(name):
    compress, decode = FORMATS[name]
    members = compress(PAGE) + compress(b"") + compress(b"end")
    assert decode(members) == PAGE + b"end"
    with pytest.raises(DecompressionMaxSizeExceeded):
        decode(members, max_size=len(PAGE) + 2)


@pytest.mark.parametrize("junk", [b"\r\n", bytes(40), b"<!-- served in 0.1 s -->"])
@pytest.mark.parametrize("name", ["gzip", "deflate"])
def test_junk_after_the_stream_is_ignored(name, junk):
    compress, decode = FORMATS[name]
    assert decode(compress(b"page") + junk) == b"page"


@pytest.mark.parametrize("kept", [1, 2, 12])
def test_a_truncated_second_member_is_not_taken_for_junk(kept):
    with pytest.raises(DamagedStream):
        gunzip(gzip.compress(b"one") + gzip.compress(b"two")[:kept])


def test_a_wrong_checksum_fails_but_keeps_the_content():
    with pytest.raises(DamagedStream, match="incorrect data check") as caught:
        gunzip(gzip.compress(PAGE)[:-8] + bytes(8))
    assert caught.value.partial == PAGE


def test_gzip_magic_number():
    assert gzip_magic_number(Response("http://a/", body=gzip.compress(b"")))
    assert not gzip_magic_number(Response("http://a/", body=b"<urlset>"))
