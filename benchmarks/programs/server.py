"""The keep-alive server that the workloads crawl. Usage: server.py [CERTIFICATE_AND_KEY]. Prints its port."""

import asyncio
import os
import ssl
import sys
from functools import cache
from pathlib import Path

import uvloop

MANUAL = Path("/usr/share/doc/python3.11/html")
BOOKS_A_LISTING = 20
SENTENCE = "Lorem ipsum dolor sit amet, consectetur adipiscing elit. "
PARAGRAPH = f'<p class="text"><b>Note:</b> {SENTENCE * 5}</p>\n'
DENSE_PARAGRAPH = f'<p class="text"><b>Note:</b> {SENTENCE}</p>\n'


def answer(body: bytes, status: bytes = b"200 OK") -> bytes:
    head = b"HTTP/1.1 %s\r\nServer: bench\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(body)) + body


def document(content: str, size: int, paragraph: str = PARAGRAPH) -> bytes:
    filling = paragraph * ((size - len(content)) // len(paragraph))
    return f"<html><head><title>Shop</title></head><body>{content}{filling}</body></html>".encode()


PAGE = answer(document("<h1>A page</h1>", 2048))
FIELDS = '<h1> Book NUMBER </h1><p class="price">£NUMBER.99</p><p class="stock">In stock</p>'
BOOK = document(FIELDS, 8192, DENSE_PARAGRAPH if os.environ.get("DENSE_PAGES") else PARAGRAPH)


def listing(number: int) -> bytes:
    books = range(number * BOOKS_A_LISTING, (number + 1) * BOOKS_A_LISTING)
    return document("".join(f'<h3><a class="book" href="../book/{n}">Book {n}</a></h3>' for n in books), 8192)


@cache
def manual_page(name: bytes) -> bytes:
    path = MANUAL / name.decode()
    return answer(path.read_bytes()) if path.is_file() else answer(b"", b"404 Not Found")


def respond(path: bytes) -> bytes:
    _, section, rest = path.split(b"/", 2)
    if section == b"page":
        return PAGE
    if section == b"book":
        return answer(BOOK.replace(b"NUMBER", rest))
    return answer(listing(int(rest))) if section == b"list" else manual_page(rest)


class Connection(asyncio.Protocol):
    unread = b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            self.transport.write(respond(request.split(b" ", 2)[1]))


async def serve(certificate=None):
    context = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if context:
        context.load_cert_chain(certificate)
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, ssl=context, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    # Ends with whoever started it.
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
