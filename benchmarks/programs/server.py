"""The keep-alive server that the workloads crawl. Usage: server.py [CERTIFICATE_AND_KEY]. Prints its port."""

import asyncio
import gzip
import json
import ssl
import sys
from functools import cache
from pathlib import Path

import uvloop

MANUAL = Path("/usr/share/doc/python3.11/html")
BOOKS_A_LISTING = 20
PRODUCTS_A_PAGE = 48
SENTENCE = "Lorem ipsum dolor sit amet, consectetur adipiscing elit. "
PARAGRAPH = f'<p class="text"><b>Note:</b> {SENTENCE * 5}</p>\n'
DENSE_PARAGRAPH = f'<p class="text"><b>Note:</b> {SENTENCE}</p>\n'


def answer(body: bytes, status: str = "200 OK", kind: str = "text/html; charset=utf-8", zipped: bool = False) -> bytes:
    head = f"HTTP/1.1 {status}\r\nServer: bench\r\nContent-Type: {kind}\r\n"
    if zipped:
        head, body = head + "Content-Encoding: gzip\r\n", gzip.compress(body, 6)
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def document(content: str, size: int, paragraph: str = PARAGRAPH) -> bytes:
    filling = paragraph * ((size - len(content)) // len(paragraph))
    return f"<html><head><title>Shop</title></head><body>{content}{filling}</body></html>".encode()


PAGE = answer(document("<h1>A page</h1>", 2048))
FIELDS = '<h1> Book NUMBER </h1><p class="price">£NUMBER.99</p><p class="stock">In stock</p>'
BOOK = document(FIELDS, 8192, DENSE_PARAGRAPH)


def listing(number: int) -> bytes:
    books = range(number * BOOKS_A_LISTING, (number + 1) * BOOKS_A_LISTING)
    return document("".join(f'<h3><a class="book" href="../book/{n}">Book {n}</a></h3>' for n in books), 8192)


@cache
def manual_page(name: bytes) -> bytes:
    path = MANUAL / name.decode()
    return answer(path.read_bytes(), zipped=True) if path.is_file() else answer(b"", "404 Not Found")


@cache
def api_page(number: int) -> bytes:
    products = [
        {
            "id": n,
            "name": f" Product {n} ",
            "price": {"amount": f"{n % 500}.99", "currency": "GBP"},
            "available": n % 7 != 0,
            "tags": ["books", f"shelf-{n % 40}"],
            "description": SENTENCE * 3,
        }
        for n in range(number * PRODUCTS_A_PAGE, (number + 1) * PRODUCTS_A_PAGE)
    ]
    return answer(json.dumps({"page": number, "products": products}).encode(), kind="application/json", zipped=True)


def respond(path: bytes) -> bytes:
    section, _, rest = path[1:].partition(b"/")
    if section == b"api":
        return api_page(int(rest))
    if section == b"page":
        return PAGE
    if section == b"book":
        return answer(BOOK.replace(b"NUMBER", rest))
    return answer(listing(int(rest))) if section == b"list" else manual_page(rest if section == b"manual" else b"")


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
