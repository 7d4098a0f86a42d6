"""Logging Twisted's Failures through the standard library."""

from typing import Any

from twisted.python.failure import Failure


def failure_to_exc_info(failure: object) -> Any:
    """What ``exc_info=`` takes, or None for anything but a Failure."""
    if not isinstance(failure, Failure):
        return None
    return failure.type, failure.value, failure.getTracebackObject()
