"""A price monitor on the day that the setting DAY names. The samples hold what it gave, so it may only grow."""

import twscrape

SHOP = "http://shop.localhost"
#: By day, the price on each page.
PRICES = {
    1: {1: "10", 2: "20", 3: "30", 4: "40"},
    2: {1: "10", 2: "21", 3: "30", 5: "50"},
    3: {1: None, 2: "22", 5: "50"},
}


class Prices(twscrape.Spider):
    name = "prices"
    custom_settings = {"ITEM_PIPELINES": {"twscrape.pipelines.DatabasePipeline": 1}, "ITEM_KEY": "sku"}
    start_urls = [f"{SHOP}/login"]

    def parse(self, response):
        yield self.page_request(1)

    def page_request(self, number):
        return twscrape.Request(f"{SHOP}/page?{number}", self.page, cb_kwargs={"number": number})

    def page(self, response, number):
        prices = PRICES[self.settings.getint("DAY", 1)]
        yield {"sku": f"page-{number}", "title": response.text, "price": prices[number]}
        if number == self.settings.getint("BROKEN_PAGE"):
            raise RuntimeError("a mistake in the spider")
        yield self.page_request(1)
        yield self.page_request(min((later for later in prices if later > number), default=1))
