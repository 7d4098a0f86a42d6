"""Whole crawls as processes, against the loopback server."""

import os
from contextlib import ExitStack

from twscrape import Settings

from .harness import REAL_SIZES, SIZES, Engine, measure, serving

ENGINE = Engine("twscrape", form=os.environ.get("TWSCRAPE_SPEEDUPS", "auto"))


class Timed:
    number, warmup_time, timeout = 1, 0, 300

    def __init__(self):
        self.exits = ExitStack()

    def timer(self):
        """The CPU time of the crawls so far, start-up left out."""
        return self.cpu_seconds

    def serve(self, tls):
        self.cpu_seconds = 0.0
        self.site = self.exits.enter_context(serving(tls))

    def teardown(self, *params):
        self.exits.close()


class Crawl(Timed):
    params = list(SIZES)
    param_names = ["workload"]
    repeat = 3

    def setup(self, workload):
        self.serve(tls=False)

    def time_crawl(self, workload):
        self.cpu_seconds += self.run(workload)["cpu_seconds"]

    def track_peak_memory(self, workload):
        return self.run(workload)["peak_mb"]

    track_peak_memory.unit = "MB"

    def run(self, workload):
        return measure(ENGINE, workload, self.site, SIZES[workload] // 2)


class Job(Timed):
    repeat = 3

    def setup(self):
        self.serve(tls=False)

    def time_crawl(self):
        run = measure(ENGINE, "pages", self.site, SIZES["pages"] // 2, settings={"JOBDIR": "job"})
        self.cpu_seconds += run["cpu_seconds"]


class RealPages(Timed):
    params = [list(REAL_SIZES), ["lxml", "html5"]]
    param_names = ["workload", "parser"]
    repeat = 1

    def setup(self, workload, parser):
        if parser == "html5" and (workload == "api" or "HTML_PARSER" not in Settings()):
            raise NotImplementedError("JSON needs no tree, and 0.1.0 has only lxml's")  # asv's way to skip
        self.serve(tls=True)

    def time_crawl(self, workload, parser):
        size = max(1, REAL_SIZES[workload] // 4)
        self.cpu_seconds += measure(ENGINE, workload, self.site, size, settings={"HTML_PARSER": parser})["cpu_seconds"]
