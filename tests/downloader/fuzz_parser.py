"""Fuzzes the response parser with atheris, in both forms at once. See docs/downloader.md.

Coverage cannot be seen in compiled code, so the source guides the search, and both must give the same result.
"""

import importlib.util
import sys
import tempfile
from itertools import cycle
from pathlib import Path

SOURCE = "twscrape.downloader.client.parser"

SEEDS = [
    b"HTTP/1.1 200 OK\r\nContent-Length: 5, 5\r\nConnection: keep-alive\r\nA: b\r\n c\r\n\r\nhellojunk",
    b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200\nTransfer-Encoding: gzip, chunked\n\n 02 ;a=b\nhi\n0\nX: y\n\n",
    b"\r\nhttp/1.0 204 No Content\r\nno colon\r\nConnection: close\r\nContent-Length: +3\r\n\r\n",
    b"HTTP/1.0 200 OK\r\n\r\nuntil the end",
]


def parse(parser_class, pieces, bodiless=False):
    """Everything that can be observed after feeding the pieces and then closing the connection."""
    parser = parser_class(bodiless)
    body = b"".join([parser.feed(piece) for piece in pieces])
    seen = {name: getattr(parser, name) for name in ("status", "protocol", "headers", "length", "reusable", "error")}
    done_before_close = parser.done
    parser.feed_eof()
    return {**seen, "body": body, "done": done_before_close, "done_at_close": parser.done}


def cut(data, sizes):
    position = 0
    for size in cycle(sizes):
        if position >= len(data):
            return
        yield data[position : position + size]
        position += size


def check(parser_classes, data):
    """The first three bytes choose how the rest is read."""
    options, message = data[:3].ljust(3, b"\0"), data[3:]
    bodiless, sizes = options[0] == 255, [options[1] % 8 + 1, options[2] + 1]
    whole = parse(parser_classes[0], [message], bodiless)
    for parser_class in parser_classes:
        assert parse(parser_class, cut(message, sizes), bodiless) == whole
        assert parse(parser_class, [message], bodiless) == whole
    assert not (whole["error"] and whole["done_at_close"])
    assert not whole["done"] or whole["length"] in (None, len(whole["body"]))
    fields = [part for name, values in (whole["headers"] or {}).items() for part in (name, *values)]
    assert not set(b"".join(fields)) & set(b"\r\n\0")


def main():
    import atheris

    from twscrape import _speedups

    with atheris.instrument_imports(include=[SOURCE]):
        source = importlib.import_module(SOURCE)
    twin = importlib.util.spec_from_file_location(SOURCE, _speedups._TWINS[SOURCE])
    compiled = importlib.util.module_from_spec(twin)
    twin.loader.exec_module(compiled)
    modules = [source, compiled]
    assert source.ResponseParser is not compiled.ResponseParser, "run this with TWSCRAPE_SPEEDUPS=pure"
    for module in modules:
        # Short inputs can reach these.
        module.MAX_HEAD_SIZE, module.MAX_CHUNK_LINE_SIZE = 300, 40
    corpus = tempfile.mkdtemp(prefix="parser-corpus-")
    for number, seed in enumerate(SEEDS):
        Path(corpus, f"seed-{number}").write_bytes(b"\0\0\0" + seed)
    classes = [module.ResponseParser for module in modules]
    atheris.Setup([sys.argv[0], "-timeout=10", *sys.argv[1:], corpus], lambda data: check(classes, data))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
