"""The modules that are compiled. The build reads this file too."""

# A twin's file is named after the last part, so those have to differ. Each may have a .pxd here.
HOT_MODULES = (
    "twscrape.base.awaiting",
    "twscrape.base.channel",
    "twscrape.base.hooks",
    "twscrape.base.page",
    "twscrape.base.timeslice",
    "twscrape.downloader.client.exchange",
    "twscrape.downloader.client.parser",
    "twscrape.downloader.client.writer",
    "twscrape.downloader.core",
    "twscrape.downloader.middleware_chain",
    "twscrape.downloader.middlewares.stats",
    "twscrape.engine.request_runner",
    "twscrape.scraper.callback_runner",
    "twscrape.scraper.chain",
    "twscrape.scraper.item_flow",
    "twscrape.scraper.onion",
    "twscrape.scraper.output_reader",
    "twscrape.scraper.pipeline_chain",
    "twscrape.scraper.slot",
    "twscrape.scraper.streams",
)
