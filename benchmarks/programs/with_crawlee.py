"""A workload on Crawlee's HttpCrawler, with in-memory storage. Usage: with_crawlee.py WORKLOAD SITE SIZE FEED."""

import asyncio
import logging
import sys

import work
from crawlee import ConcurrencySettings
from crawlee.crawlers import HttpCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main(workload, site, size, feed):
    logging.disable(logging.WARNING)
    count, store = work.CONCURRENCY, work.Store(feed)
    concurrency = ConcurrencySettings(min_concurrency=count, desired_concurrency=count, max_concurrency=count)
    crawler = HttpCrawler(concurrency_settings=concurrency, storage_client=MemoryStorageClient())

    @crawler.router.default_handler
    async def scrape(context):
        if links := store.scrape(workload, context.request.url, await context.http_response.read()):
            await context.add_requests(links)

    stopwatch = work.Stopwatch()
    await crawler.run(list(work.urls(workload, site, size)))
    store.file.close()
    stopwatch.report()


asyncio.run(main(*sys.argv[1:]))
