"""A made-up book shop on loopback, as untidy as a real one."""

import re
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .days import Day

PER_PAGE = 20
UNPRICED_EVERY = 25
ON_OFFER_EVERY = 12  # these are linked at a second address too
_LAST_PAGE_WHEN_BROKEN = 10

_ADJECTIVES = ["Silent", "Crooked", "Last", "Amber", "Hollow", "Patient", "Northern", "Borrowed", "Salt", "Winter"]
_NOUNS = ["Harbour", "Orchard", "Signal", "Atlas", "Lantern", "Café", "Ledger", "Meadow", "Engine", "Tide"]
_SEQUELS = ("", " Returns", " & Other Stories", ": A Memoir", " Revisited", " Illustrated")
_AUTHORS = ("Ada Quill", "Bruno Lindqvist", "Chloé Marchand", "Dev Anand Rao", "李文", "Eve O'Hara")
_TITLE_STYLES = ("{}", "\n      {}\n    ", "  {}&nbsp;", "{}\t")
_PRICE_STYLES = ("£{}.{:02}", " £ {}.{:02} ", "GBP {}.{:02}", "{},{:02}&nbsp;€", "Price: £{}.{:02}")
_LOGIN_PAGE = '<title>Sign in</title>\n<form method="post"><input name="password" type="password"></form>'
_STOCK = ("In stock", "\n  In stock (7 available)\n", "Out of stock", "In Stock", "0 in stock")


def _title(number: int) -> str:
    sequel, rest = divmod(number - 1, 100)
    return escape(f"The {_ADJECTIVES[rest % 10]} {_NOUNS[rest // 10]}{_SEQUELS[sequel]}")


def _price(number: int, day: Day) -> str:
    if number % UNPRICED_EVERY == 0:
        return ""
    style = _PRICE_STYLES[number // 2 % len(_PRICE_STYLES)]
    name = "cost" if day.broken == "prices" and number > 1 else "price"
    return f'<p class="{name}">{style.format(5 + number * 7 % 45 - day.discount(number), number * 37 % 100)}</p>'


def _author(number: int, day: Day) -> str:
    name = "byline" if day.broken == "authors" else "author"
    return f'<p class="{name}">{_AUTHORS[number % len(_AUTHORS)]}</p>' if day.names_author(number) else ""


def _book_page(number: int, day: Day) -> str:
    return f"""<title>{_title(number)}</title>
<link rel="canonical" href="/books/{number}">
<h1>{_TITLE_STYLES[number % len(_TITLE_STYLES)].format(_title(number))}</h1>
{_author(number, day)}
{_price(number, day)}
<p class="availability">{_STOCK[number // 3 % len(_STOCK)]}</p>
<p>ISBN <span class="isbn">979{number:010}</span></p>
<a href="/">All books</a>"""


def _listing_page(page: int, day: Day) -> str | None:
    if not (numbers := day.books[(page - 1) * PER_PAGE : page * PER_PAGE]):
        return None
    links = [(f"/books/{n}", _title(n)) for n in numbers]
    links += [(f"/offers/{n}", f"On offer: {_title(n)}") for n in numbers if n % ON_OFFER_EVERY == 0]
    rows = "".join(f'<li><a class="book" href="{href}">{text}</a></li>\n' for href, text in links)
    name = "more" if day.broken == "paging" and page >= _LAST_PAGE_WHEN_BROKEN else "next"
    onward = f'<a class="{name}" href="/pages/{page + 1}">Next</a>' if numbers[-1] != day.books[-1] else ""
    return f"<title>Bookstation</title>\n<h1>Bookstation</h1>\n<ul>\n{rows}</ul>\n{onward}"


def _page_at(path: str, day: Day) -> str | None:
    if day.broken == "login":
        return _LOGIN_PAGE
    match = re.fullmatch(r"/(pages|books|offers)/([1-9]\d{0,5})", "/pages/1" if path == "/" else path)
    if match is None:
        return None
    number = int(match[2])
    if match[1] == "pages":
        return _listing_page(number, day)
    return _book_page(number, day) if number in day.books else None


class _Handler(BaseHTTPRequestHandler):
    server: "Shop"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self.path == "/robots.txt":
            self._answer(200, "text/plain", "User-agent: *\nDisallow: /basket\n")
        elif page := _page_at(self.path, self.server.day):
            self._answer(200, "text/html", f"<!doctype html>\n{page}\n")
        else:
            self._answer(404, "text/plain", "No such page\n")

    def _answer(self, status: int, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # A crawler that is killed hangs up mid-request.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Keep the terminal for the crawl."""


class Shop(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int = 0, day: Day | None = None) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.day = day or Day()
        self.url = f"http://127.0.0.1:{self.server_port}/"
