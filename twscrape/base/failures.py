"""What follows when a user's code raises.

Its callers catch ``BaseException``: ``sys.exit()`` or asyncio's ``CancelledError`` would otherwise leave a request
booked for ever, or end the process with the stores unflushed.
"""

from typing import Any

from twisted.python.failure import Failure

from twscrape.base.protocols import Crawler


def failure_to_exc_info(failure: object) -> Any:
    """What ``exc_info=`` takes, or None for anything but a Failure."""
    if not isinstance(failure, Failure):
        return None
    return failure.type, failure.value, failure.getTracebackObject()


def stop_if_exit(crawler: Crawler, error: BaseException | None) -> None:
    """Turns a wish to end the process into a graceful stop, which fails the crawl if the exit status said so."""
    if isinstance(error, (SystemExit, KeyboardInterrupt)) and getattr(crawler, "engine", None) is not None:
        if getattr(error, "code", None) and repr(error) not in crawler.ledger.failures:
            crawler.ledger.fail(repr(error))
        crawler.engine.stop()
