"""Frees the memory of crawls that have ended.

A crawl's parts refer to one another, so only a full collection frees them, and an idle process never starts one.
"""

import gc
import time

_REST_FACTOR = 20
_FIRST_REST_SECONDS = 1


class Sweeper:
    def __init__(self) -> None:
        self.has_garbage = False
        self._rest_until = time.monotonic() + _FIRST_REST_SECONDS

    def sweep(self) -> None:
        """For when no crawl is running. It takes a twentieth of the time at most."""
        if self.has_garbage and time.monotonic() >= self._rest_until:
            began = time.thread_time()
            gc.collect()
            self.has_garbage = False
            self._rest_until = time.monotonic() + _REST_FACTOR * (time.thread_time() - began)
