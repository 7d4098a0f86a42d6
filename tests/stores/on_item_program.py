"""``on_item_program.py SUMMARY SETTINGS ARGUMENTS`` stores through ``on_item``, and ends as the command line does."""

import json
import signal
import sys
from pathlib import Path

from shelf_spider import Shelf, line_of
from twisted.internet.task import react

import twscrape


def store(item):
    with open("items", "ab") as file:
        file.write(line_of(item))


async def main(reactor, summary, settings, arguments):
    crawl = twscrape.crawl(Shelf, json.loads(settings), on_item=store, **json.loads(arguments))
    reactor.callWhenRunning(signal.signal, signal.SIGTERM, lambda *_: reactor.callFromThread(crawl.cancel))
    result = await crawl
    ending = {"exit_status": result.exit_status(), "reason": result.reason, "ledger": result.ledger.as_dict()}
    Path(summary).write_text(json.dumps(ending))
    sys.exit(result.exit_status())


if __name__ == "__main__":
    react(main, sys.argv[1:])
