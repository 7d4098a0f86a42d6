"""Decoders for compressed bodies. None of them holds much more than `max_size` bytes."""

from collections.abc import Callable
from contextlib import suppress

from zlib_ng import zlib_ng as zlib  # Twice as fast as the standard library's.

from twscrape.http.response import Response

_GZIP_MAGIC = b"\x1f\x8b"
_ENDS_EARLY = "the stream ends early"

# Input is fed in steps, sized by each format's best ratio so that one step yields 16 MB at most.
_ZLIB_STEP = 16_384
_ZSTD_STEP = 512
_BROTLI_OUTPUT_STEP = 1 << 20


class DecompressionMaxSizeExceeded(ValueError):
    def __init__(self, decompressed_size: int, max_size: int) -> None:
        super().__init__(
            f"The number of bytes decompressed so far ({decompressed_size} B) "
            f"exceeded the specified maximum ({max_size} B)."
        )
        self.decompressed_size = decompressed_size
        self.max_size = max_size


class DamagedStream(OSError):
    """The stream is cut short or corrupt. `partial` is what it gave up to that point."""

    def __init__(self, reason: str, partial: bytes) -> None:
        super().__init__(reason)
        self.partial = partial


class _Output:
    def __init__(self, max_size: int) -> None:
        self._pieces: list[bytes] = []
        self._max_size = max_size
        self.size = 0

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if 0 < self._max_size < self.size:
            # The traceback keeps this frame alive until the failure is collected.
            self._pieces.clear()
            del piece
            raise DecompressionMaxSizeExceeded(self.size, self._max_size)
        self._pieces.append(piece)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

    def damaged(self, reason: object) -> DamagedStream:
        return DamagedStream(str(reason), self.take())


def gzip_magic_number(response: Response) -> bool:
    return response.body[:3] == _GZIP_MAGIC + b"\x08"


def gunzip(data: bytes, *, max_size: int = 0) -> bytes:
    """Decode every gzip member of `data`, ignoring padding or junk after the last."""
    output = _Output(max_size)
    position = _inflate_member(data, 0, 16 + zlib.MAX_WBITS, output)
    while position < len(data) and _GZIP_MAGIC.startswith(data[position : position + 2]):
        position = _inflate_member(data, position, 16 + zlib.MAX_WBITS, output)
    return output.take()


def inflate(data: bytes, *, max_size: int = 0) -> bytes:
    """Decode "deflate", which servers send both with the zlib wrapper and without."""
    wrapped = len(data) > 1 and data[0] & 0x8F == 8 and int.from_bytes(data[:2], "big") % 31 == 0
    output = _Output(max_size)
    _inflate_member(data, 0, zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS, output)
    return output.take()


def _inflate_member(data: bytes, position: int, wbits: int, output: _Output) -> int:
    """Decode the stream that starts at `position`, and return where it ends."""
    decoder, start = zlib.decompressobj(wbits), position
    while not decoder.eof:
        step = data[position : position + _ZLIB_STEP]
        if not step:
            raise output.damaged(_ENDS_EARLY)
        before = None if position == start else decoder.copy()
        try:
            output.add(decoder.decompress(step))
        except zlib.error as error:
            _salvage((before or zlib.decompressobj(wbits)).decompress, step, output)
            raise output.damaged(error) from None
        position += len(step)
    return position - len(decoder.unused_data)


def _salvage(decompress: Callable[[bytes], bytes], step: bytes, output: _Output) -> None:
    # A call that fails returns nothing, so go up to the fault a byte at a time.
    with suppress(zlib.error):
        for index in range(len(step)):
            output.add(decompress(step[index : index + 1]))


def unbrotli(data: bytes, *, max_size: int = 0) -> bytes:
    import brotli

    output = _Output(max_size)
    decoder = brotli.Decompressor()
    try:
        while not decoder.is_finished():
            size_before = output.size
            output.add(decoder.process(data, output_buffer_limit=_BROTLI_OUTPUT_STEP))
            if output.size == size_before and not data and not decoder.is_finished():
                raise output.damaged(_ENDS_EARLY)
            data = b""
    except brotli.error as error:
        raise output.damaged(error) from None
    return output.take()


def unzstd(data: bytes, *, max_size: int = 0) -> bytes:
    import zstandard

    output = _Output(max_size)
    context = zstandard.ZstdDecompressor()
    position = 0
    while position < len(data):
        frame = context.decompressobj()
        while not frame.eof:
            step = data[position : position + _ZSTD_STEP]
            if not step:
                raise output.damaged(_ENDS_EARLY)
            try:
                output.add(frame.decompress(step))
            except zstandard.ZstdError as error:
                raise output.damaged(error) from None
            position += len(step)
        position -= len(frame.unused_data)
    return output.take()


DECODERS = {
    b"gzip": gunzip,
    b"x-gzip": gunzip,
    b"deflate": inflate,
    b"br": unbrotli,
    b"zstd": unzstd,
}
