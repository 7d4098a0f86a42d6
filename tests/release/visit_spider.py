"""The short crawl that the samples of caches hold."""

import twscrape

SHOP = "http://shop.localhost"


class Visit(twscrape.Spider):
    name = "visit"
    start_urls = [f"{SHOP}/login"]

    def parse(self, response):
        yield from self.seen(response)
        yield twscrape.FormRequest(f"{SHOP}/echo", self.seen, formdata={"q": "é"})

    def seen(self, response):
        yield {"status": response.status, "class": type(response).__name__, "text": response.text}
