"""Whole crawls as processes, against the loopback server."""

import os
from contextlib import ExitStack

from .harness import REAL_SIZES, SIZES, Engine, measure, serving

ENGINE = Engine("twscrape", form=os.environ.get("TWSCRAPE_SPEEDUPS", "auto"))


class Crawl:
    params = ["items", "pages", "shop"]
    param_names = ["workload"]
    number, repeat, warmup_time, timeout = 1, 3, 0, 300

    def timer(self):
        """The CPU time of the crawls so far, start-up left out."""
        return self.cpu_seconds

    def setup(self, workload):
        self.cpu_seconds = 0.0
        self.exits = ExitStack()
        self.site = self.exits.enter_context(serving())

    def teardown(self, workload):
        self.exits.close()

    def time_crawl(self, workload):
        self.cpu_seconds += self.run(workload)["cpu_seconds"]

    def track_peak_memory(self, workload):
        return self.run(workload)["peak_mb"]

    track_peak_memory.unit = "MB"

    def run(self, workload):
        return measure(ENGINE, workload, self.site, SIZES[workload] // 2)


class RealPages:
    params = [list(REAL_SIZES), ["lxml", "html5"]]
    param_names = ["workload", "parser"]
    unit, timeout = "ms", 300

    def setup(self, workload, parser):
        if (workload, parser) == ("api", "html5"):
            raise NotImplementedError("JSON needs no tree")  # asv's way to skip

    def track_cpu_a_page(self, workload, parser):
        with serving(tls=True) as site:
            run = measure(ENGINE, workload, site, max(1, REAL_SIZES[workload] // 4), settings={"HTML_PARSER": parser})
        return run["cpu_seconds"] / run["pages"] * 1000
