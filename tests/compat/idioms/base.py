import json
from pathlib import Path

import scrapy


class Showing(scrapy.Spider):
    """Fetches ``paths`` and yields each page's text. Leaves ``expected`` in a file for the test."""

    paths = ["/a"]

    def __init__(self, site, **kwargs):
        super().__init__(**kwargs)
        self.site = site
        self.start_urls = [site + path for path in self.paths]
        Path("expected.json").write_text(json.dumps(self.expected))

    def __init_subclass__(cls):
        cls.name = cls.__name__

    def parse(self, response):
        yield {"saw": response.text}
