"""A crawl that keeps nothing, so its memory should not grow: -a source=callback|start -a size=N."""

from itertools import count

import scrapy
import work


class Stream(scrapy.Spider):
    name = "stream"

    async def start(self):
        self.stopwatch, self.size = work.Stopwatch(), int(self.size)
        for number in count() if self.source == "start" else [0]:
            yield scrapy.Request(f"{self.site}/page/{number}", dont_filter=True)

    def parse(self, response):
        yield from work.items_of_page(response.url, self.size if self.source == "callback" else 1)
        if self.crawler.stats.get_value("item_scraped_count", 0) >= self.size:
            raise scrapy.exceptions.CloseSpider("enough")

    def closed(self, reason):
        self.stopwatch.report()
