"""Measures resumable and shared crawls. Usage: python -m benchmarks.frontiers [speed|million|memory|workers|redis]"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import twscrape

ROUNDS = 3
MILLION = 1_000_000
PARSED_PAGES = 8_000
QUERIES = ["b/text()", "text()", "@class", "string()", "normalize-space()", "count(*)", "following-sibling::p[1]", "b"]
QUEUED_IN_REDIS = 100_000


class Frontiers(twscrape.Spider):
    """``mode`` is "queue", which queues ``size`` requests and stops, or "parse", which parses that many pages."""

    name = "frontiers"
    hosts = 1
    custom_settings = {"CONCURRENT_REQUESTS": 32, "CONCURRENT_REQUESTS_PER_DOMAIN": 32, "LOG_LEVEL": "ERROR"}

    async def start(self):
        yield twscrape.Request(f"{self.site}/page/start", getattr(self, self.mode + "_all"))

    def queue_all(self, response):
        self.crawler.engine.pause()
        for number in range(int(self.size)):
            meta = {"download_slot": f"host-{number % int(self.hosts)}.example"} if int(self.hosts) else None
            yield response.follow(f"/page/{number}", self.ignore, meta=meta)
        self.crawler.engine.close_spider()

    def ignore(self, response):
        pass

    def parse_all(self, response):
        return (response.follow(f"/book/{number}") for number in range(int(self.size)))

    def parse(self, response):
        words = [each.xpath(query).getall() for each in response.css("p.text") for query in QUERIES * 3]
        return {"url": response.url, "words": sum(map(len, words))}

    def closed(self, reason):
        from programs.work import peak_mb  # Found only under runspider, which puts this folder on the path.

        print(json.dumps({"peak_mb": peak_mb()}))


def run(folder, site, *options, **arguments):
    """The seconds that a whole process took, and its peak memory."""
    command = [sys.executable, "-m", "twscrape", "runspider", __file__, *options]
    command += [f"-a{name}={value}" for name, value in {"site": site, **arguments}.items()]
    began = time.perf_counter()
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    if ran.returncode:
        raise RuntimeError(ran.stderr)
    return time.perf_counter() - began, json.loads(ran.stdout.splitlines()[-1])["peak_mb"]


def speed(site):
    engine = harness.ENGINES["twscrape"]
    rounds = [[harness.measure(engine, "pages", site, settings=s) for s in ({}, {"JOBDIR": "job"})] for _ in range(5)]
    for clock in ("seconds", "cpu_seconds"):
        plain, job = (median(pair[side][clock] / pair[side]["items"] for pair in rounds) * 1e6 for side in (0, 1))
        print(f"pages, {clock}: {plain:.0f} us a page, {job:.0f} with JOBDIR: {plain / job:.0%} of the speed")


def million(site):
    for hosts in (1, MILLION):
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak = run(folder, site, "-sJOBDIR=job", mode="queue", size=MILLION, hosts=hosts)
            if "1,000,000 waiting" not in "".join(progress_lines(Path(folder, "job"))):
                raise RuntimeError("The job does not hold a million requests")
            size = sum(path.stat().st_size for path in Path(folder, "job").iterdir()) / 2**20
            again, peak_again = run(folder, site, "-sJOBDIR=job", "-sCLOSESPIDER_PAGECOUNT=100", mode="queue")
            print(f"Queueing a million for {hosts:,} hosts: {seconds:.0f} s, {peak:.0f} MB, {size:.0f} MB on disk")
            print(f"  starting again, fetching 100 pages and stopping: {again:.1f} s, {peak_again:.0f} MB")


def memory(site):
    for hosts, kind in enumerate(["links", "links with a meta of their own"]):
        with tempfile.TemporaryDirectory() as folder:
            _, peak = run(folder, site, mode="queue", size=MILLION, hosts=hosts)
            print(f"A million {kind}, waiting in memory: {peak:,.0f} MB")


def workers(site):
    ways = {"no workers": [], "1 worker": ["--workers=1"], "2 workers": ["--workers=2"]}
    rounds = [{way: _parse_pages(site, options) for way, options in ways.items()} for _ in range(ROUNDS)]
    seconds, cpu = ({way: median(each[way][clock] for each in rounds) for way in ways} for clock in (0, 1))
    for way, taken in seconds.items():
        gains = ", ".join(f"{seconds[other] / taken:.2f} times {other}" for other in ("no workers", "1 worker"))
        print(f"{way}: {taken:.1f} s, {cpu[way]:.1f} s of CPU: {gains}")


def _parse_pages(site, options):
    """Seconds on the clock, and seconds of CPU in all processes but the site's."""
    with tempfile.TemporaryDirectory() as folder:
        before = _children_cpu()
        seconds, _ = run(folder, site, "-Oitems.jl", *options, mode="parse", size=PARSED_PAGES)
        lines = Path(folder, "items.jl").read_text().splitlines()
        if not len(lines) == len(set(lines)) == PARSED_PAGES:
            raise RuntimeError(f"{options} wrote {len(lines)} items")
        return seconds, _children_cpu() - before


def _children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def redis(site):
    with _redis_server() as (url, client):
        before = _redis_figures(client)
        requests = harness.measure(harness.ENGINES["twscrape"], "pages", site, settings={"FRONTIER_URL": url})["items"]
        for name, after in _redis_figures(client).items():
            print(f"{name} per request: {(after - before[name]) / requests:.2f}")
    with _redis_server() as (url, client), tempfile.TemporaryDirectory() as folder:
        run(folder, site, f"-sFRONTIER_URL={url}", mode="queue", size=QUEUED_IN_REDIS)
        for what, pattern in (("a waiting request", "*:queue:*"), ("a key", "*:seen")):
            size = sum(client.memory_usage(key, samples=0) for key in client.keys(pattern))
            print(f"bytes of memory for {what}: {size / QUEUED_IN_REDIS:.0f}")


@contextmanager
def _redis_server():
    with tempfile.TemporaryDirectory() as folder:
        server = PrivateRedis(Path(folder))
        try:
            while not server.is_listening() and server.process.poll() is None:
                time.sleep(0.01)
            yield server.url, connect(server.url, timeout=60)
        finally:
            server.end()


def _redis_figures(client):
    info = client.info("all")
    return {
        "round trips": info.get("cmdstat_evalsha", {}).get("calls", 0),
        "commands, those inside the script included,": info["total_commands_processed"],
        "bytes in": info["total_net_input_bytes"],
        "bytes out": info["total_net_output_bytes"],
        "bytes of append-only file": info["aof_current_size"],
        "us of Redis CPU": (info["used_cpu_sys"] + info["used_cpu_user"]) * 1e6,
    }


if __name__ == "__main__":
    # Not at the top, where the crawls that load this file would pay for them.
    from benchmarks import harness
    from twscrape.cli.workers.children import PrivateRedis
    from twscrape.job.journal.progress import progress_lines
    from twscrape.job.redis.script import connect

    measurements = {each.__name__: each for each in (speed, million, memory, workers, redis)}
    with harness.serving() as served:
        for chosen in sys.argv[1:] or measurements:
            measurements[chosen](served)
