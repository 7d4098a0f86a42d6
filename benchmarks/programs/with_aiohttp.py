"""A workload as a hand-written aiohttp loop on uvloop. Usage: with_aiohttp.py WORKLOAD SITE SIZE FEED."""

import asyncio
import sys

import aiohttp
import uvloop
import work


async def main(workload, site, size, feed):
    stopwatch, store, waiting = work.Stopwatch(), work.Store(feed), asyncio.Queue()
    for url in work.urls(workload, site, size):
        waiting.put_nowait(url)

    async def fetch_forever(session):
        while True:
            url = await waiting.get()
            async with session.get(url) as response:
                for link in store.scrape(workload, url, await response.read()):
                    waiting.put_nowait(link)
            waiting.task_done()

    async with aiohttp.ClientSession() as session:
        workers = [asyncio.create_task(fetch_forever(session)) for _ in range(work.CONCURRENCY)]
        await waiting.join()
        for worker in workers:
            worker.cancel()
    store.file.close()
    stopwatch.report()


uvloop.run(main(*sys.argv[1:]))
