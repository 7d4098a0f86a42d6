"""The workloads on real pages, which run on twscrape and on Scrapy: -a workload=... -a site=... -a size=..."""

import re
from pathlib import Path

import scrapy
import work
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.spiders import CrawlSpider, Rule

# isort: split
from itemloaders.processors import Join, MapCompose, TakeFirst

MANUAL = Path("/usr/share/doc/python3.11/html")
leads_to_no_other_page = re.compile(r"#|//|\w+:").match


class Article(scrapy.Item):
    url = scrapy.Field(output_processor=TakeFirst())
    title = scrapy.Field(input_processor=MapCompose(str.strip), output_processor=TakeFirst())
    heading = scrapy.Field(output_processor=Join(""))
    sections = scrapy.Field(input_processor=MapCompose(str.strip))
    next = scrapy.Field(output_processor=TakeFirst())
    external = scrapy.Field()


class RealPages(CrawlSpider):
    name = "real"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(allow=r"127\.0\.0\.1:\d+/manual/.*\.html$"), "parse_title", follow=True)]
    custom_settings = {
        "CONCURRENT_REQUESTS": work.CONCURRENCY,
        "CONCURRENT_REQUESTS_PER_DOMAIN": work.CONCURRENCY,
        "LOG_LEVEL": "ERROR",
    }

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.names = sorted(path.relative_to(MANUAL) for path in MANUAL.rglob("*.html"))
        crawler.signals.connect(spider.start_timing, scrapy.signals.engine_started)
        crawler.signals.connect(spider.stop_timing, scrapy.signals.engine_stopped)
        return spider

    def start_timing(self):
        self.stopwatch = work.Stopwatch()

    def stop_timing(self):
        self.stopwatch.report(pages=self.crawler.stats.get_value("response_received_count"))

    async def start(self):
        if self.workload == "api":
            urls = [f"{self.site}/api/{number}" for number in range(int(self.size))]
        elif self.workload in ("follow", "rules"):
            urls = [f"{self.site}/manual/index.html"]
        else:
            urls = [f"{self.site}/manual/{name}" for name in self.names[: int(self.size)]]
        for url in urls:
            yield scrapy.Request(url, getattr(self, f"parse_{self.workload}", None))

    def parse_fields(self, response):
        yield {
            "url": response.url,
            "title": response.css("title::text").get(),
            "heading": "".join(response.css("h1 ::text").getall()),
            "next": response.css("link[rel=next]::attr(href)").get(),
            "summary": response.css("div.body p::text").get(),
            "language": response.xpath("/html/@lang").get(),
            "sections": response.xpath("//h2/text()").getall(),
            "external": response.xpath('//a[@class="reference external"]/@href').getall(),
            "examples": response.xpath("count(//pre)").get(),
            "functions": [
                {"id": entry.css("dt::attr(id)").get(), "summary": entry.xpath("normalize-space(dd/p)").get()}
                for entry in response.css("dl.function")
            ],
        }

    def parse_loader(self, response):
        loader = ItemLoader(Article(), response=response)
        loader.add_value("url", response.url)
        loader.add_css("title", "title::text")
        loader.add_css("heading", "h1 ::text")
        loader.add_css("next", "link[rel=next]::attr(href)")
        loader.add_xpath("sections", "//h2/text()")
        loader.add_xpath("external", '//a[@class="reference external"]/@href')
        yield loader.load_item()

    def parse_follow(self, response):
        yield from self.parse_title(response)
        for href in response.css("a::attr(href)").getall():
            if not leads_to_no_other_page(href):
                yield response.follow(href, self.parse_follow)

    def parse_title(self, response):
        yield {"url": response.url.partition("#")[0], "title": response.css("title::text").get()}

    def parse_api(self, response):
        for product in response.json()["products"]:
            yield {
                "url": f"{response.url}#{product['id']}",
                "title": product["name"].strip(),
                "price": float(product["price"]["amount"]),
                "available": product["available"],
                "tags": product["tags"],
            }
