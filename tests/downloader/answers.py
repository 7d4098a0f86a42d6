"""Untidy and broken answers, which are tried on the parser alone and over sockets."""

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = OK + SIZED

# name: (bytes on the wire, status, body, some of the headers)
READABLE = {
    "plain": (OK + b"x-a: 1\r\nX-A: 2\r\n" + SIZED, 200, b"hello", {b"X-A": [b"1", b"2"]}),
    "no colon": (OK + b"nonsense\r\n: nameless\r\nA: b\r\n" + SIZED, 200, b"hello", {b"A": [b"b"]}),
    "stray spaces": (OK + b" A \t:  b \r\nC D: e\r\nContent-Length : 5\r\n\r\nhello", 200, b"hello", {b"A": [b"b"]}),
    "folded": (OK + b"A: b\r\n \t c\r\n\td\r\n" + SIZED, 200, b"hello", {b"A": [b"b c d"]}),
    "empty value": (OK + b"A:\r\n" + SIZED, 200, b"hello", {b"A": [b""]}),
    "controls in a value": (OK + b"A: b\rc\0d\r\n" + SIZED, 200, b"hello", {b"A": [b"b c d"]}),
    "LF only": (b"HTTP/1.1 200 OK\nContent-Length: 6\n\na\r\n\r\nb", 200, b"a\r\n\r\nb", {}),
    "LF only, chunked": (b"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\nhe\n3\nllo\n0\n\n", 200, b"hello", {}),
    "no reason": (b"HTTP/1.1 404\r\n" + SIZED, 404, b"hello", {}),
    "odd status line": (b"\r\n\xef\xbb\xbfhttp/1.1  999 D\xe9ni\r\n" + SIZED, 999, b"hello", {}),
    "repeated length": (OK + b"Content-Length: 5, 05\r\n" + SIZED, 200, b"hello", {}),
    "padded chunks": (CHUNKED + b"00000000000000000002  \r\nhe\r\n 3\t\r\nllo\r\n000\r\n\r\n", 200, b"hello", {}),
    "extensions, trailers": (CHUNKED + b'5 ;a="b;c"\r\nhello\r\n0;d\r\nE: f\r\nG\r\n\r\n', 200, b"hello", {b"E": None}),
    "chunks beat a length": (
        OK + b"Content-Length: 2\r\nTransfer-Encoding: Chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
        200,
        b"hello",
        {b"Content-Length": None, b"Transfer-Encoding": None},
    ),
    "identity coding": (OK + b"Transfer-Encoding: identity\r\n" + SIZED, 200, b"hello", {}),
    "gzip coding": (
        OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        200,
        b"",
        {b"Content-Encoding": [b"gzip"]},
    ),
    "interim": (b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103\r\nLink: a\r\n\r\n" + HELLO, 200, b"hello", {b"Link": None}),
    "204 with a length": (b"HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n", 204, b"", {}),
    "205 without a length": (b"HTTP/1.1 205 Reset Content\r\n\r\n", 205, b"", {}),
    "304 with chunks": (b"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n", 304, b"", {}),
    "101": (b"HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n\0\0", 101, b"", {}),
    "junk after a body": (HELLO + b"<!-- 3 ms -->", 200, b"hello", {}),
    "junk after chunks": (CHUNKED + b"5\r\nhello\r\n0\r\n\r\njunk", 200, b"hello", {}),
    "70 KB cookie": (
        OK + b"Set-Cookie: %b\r\n" % (b"a" * 70_000) + SIZED,
        200,
        b"hello",
        {b"Set-Cookie": [b"a" * 70_000]},
    ),
    "not ASCII": (
        OK + b"Location: /\xe9\x85\xa0\r\nX-\xff: a\r\n" + SIZED,
        200,
        b"hello",
        {b"Location": [b"/\xe9\x85\xa0"]},
    ),
}

# Whole once the server closes. name: (bytes on the wire, flags); the body is b"hello".
ENDED_BY_CLOSE = {
    "no length": (b"HTTP/1.0 200 OK\r\n\r\nhello", ["partial"]),
    "unreadable length": (OK + b"Content-Length: -1\r\n\r\nhello", ["partial"]),
    "no line after the last chunk": (CHUNKED + b"5\r\nhello\r\n0\r\n", []),
}

# name: (bytes on the wire, part of the error)
BAD_HEADS = {
    "not HTTP": (b"SSH-2.0-OpenSSH", "not HTTP"),
    "no status": (b"HTTP/1.1 OK\r\n\r\n", "status line"),
    "long status": (b"HTTP/1.1 2000 OK\r\n\r\n", "status line"),
    "lengths disagree": (OK + b"Content-Length: 4\r\n" + SIZED, "disagree"),
    "huge length": (OK + b"Content-Length: " + b"9" * 5000 + b"\r\n\r\n", "impossibly large"),
    "endless header": (OK + b"A: " + b"b" * 1_100_000, "headers are longer"),
    "endless headers": (OK + b"A: b\r\n" * 200_000, "headers are longer"),
    "endless interim answers": (b"HTTP/1.1 100 Continue\r\nA: %b\r\n\r\n" % (b"b" * 500) * 2200, "headers are longer"),
    "endless blank lines": (b"\r\n" * 600_000, "headers are longer"),
}

# Each begins with the chunk b"hello".
BAD_BODIES = {
    name: (CHUNKED + b"5\r\nhello" + rest, error)
    for name, rest, error in [
        ("chunk too long", b"!\r\n0\r\n\r\n", "longer than its declared size"),
        ("size is no number", b"\r\nxyz\r\n", "cannot be read"),
        ("negative size", b"\r\n-5\r\n", "cannot be read"),
        ("huge size", b"\r\n" + b"f" * 40 + b"\r\n", "cannot be read"),
        ("endless extension", b"\r\n1;" + b"a" * 70_000, "line of the chunked body"),
        ("endless trailers", b"\r\n0\r\n" + b"A: %b\r\n" % (b"b" * 500) * 2200, "headers are longer"),
    ]
}
