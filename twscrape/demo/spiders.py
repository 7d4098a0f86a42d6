from collections.abc import AsyncIterator, Iterator

from twscrape import Request, Spider
from twscrape.http import HtmlResponse

from .items import Book


class BooksSpider(Spider):
    """Takes what the pages say, as they say it. Tidying is the pipelines' job."""

    name = "books"
    shop = "http://127.0.0.1:8765/"  # -a shop=URL overrides this

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.shop, self.parse_listing)

    def parse_listing(self, response: HtmlResponse) -> Iterator[Request]:
        yield from response.follow_all(css="a.book", callback=self.parse_book)
        yield from response.follow_all(css="a.next", callback=self.parse_listing)

    def parse_book(self, response: HtmlResponse) -> Book:
        return Book(
            isbn=response.css(".isbn::text").get(),
            title=response.css("h1::text").get(),
            author=response.css(".author::text").get(),
            price=response.css(".price::text").get(),
            in_stock=response.css(".availability::text").get(),
            url=response.urljoin(response.css("link[rel=canonical]").attrib["href"]),
        )
