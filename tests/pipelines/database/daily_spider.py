"""Sixty products, a page each. The file ``day.json`` says what the site has today, and where the process is killed."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

from twisted.internet.task import deferLater

import twscrape


class Daily(twscrape.Spider):
    name = "daily"
    custom_settings = {
        "ITEM_PIPELINES": {"twscrape.pipelines.DatabasePipeline": 1},
        "ITEM_KEY": "sku",
        "DATABASE_TRACK_CHANGES": True,
        "DATABASE_BATCH_SIZE": 1,
        "EXPECT_FIELDS": {"brand": 0.5},
        "CHECKPOINT_INTERVAL": 0.05,
        "CONCURRENT_REQUESTS": 2,
    }

    async def start(self):
        for number in json.loads(Path("day.json").read_text())["listed"]:
            yield twscrape.Request(f"data:,{number}")

    def closed(self, reason):
        """The held rows are settled, and the job has yet to make its last commit."""
        with suppress(FileNotFoundError):
            Path("kill-closed").unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    async def parse(self, response):
        number, day = int(response.text), json.loads(Path("day.json").read_text())
        await deferLater(self.crawler.reactor, 0.005)
        yield {"sku": number, "brand": None if number in day["bare"] else "Acme", "price": 1 + (number in day["dear"])}
        if (switch := Path(f"kill-{number}")).exists():
            switch.unlink()
            # The row is in the database, and the job does not know it.
            await self.crawler.engine.scraper.itemproc.middlewares[0].checkpoint()
            os.kill(os.getpid(), signal.SIGKILL)
