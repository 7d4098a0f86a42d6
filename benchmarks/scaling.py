"""Prints how time and memory grow at ten times the size, and the compiled form's gain on the Scraper alone."""

import json
import os
import statistics
import subprocess
import sys
import time
import timeit

from .harness import ENGINES, PROGRAMS, SIZES, measure, serving

ROUNDS = 3


def growth(site):
    for workload in ("items", "pages", "shop"):
        sizes = (SIZES[workload], 10 * SIZES[workload])
        rounds = [[measure(ENGINES["twscrape"], workload, site, size) for size in sizes] for _ in range(ROUNDS)]
        for runs in zip(*rounds, strict=True):
            each = statistics.median(run["seconds"] / run["items"] * 1e6 for run in runs)
            print(f"{workload}, {runs[0]['items']:,} items: {each:.1f} µs an item, {runs[0]['peak_mb']:.0f} MB")


def flat_memory(site):
    for source, size in [
        ("callback", 1),
        ("callback", 10**5),
        ("callback", 10**6),
        ("start", 20_000),
        ("start", 200_000),
    ]:
        arguments = [
            f"-asource={source}",
            f"-asize={size}",
            f"-asite={site}",
            "-O",
            f"{os.devnull}:jsonl",
            "--nolog",
            "-LERROR",
        ]
        command = [sys.executable, "-m", "twscrape", "runspider", PROGRAMS / "streams.py", *arguments]
        print(f"{size:,} items from one {source}: {json.loads(subprocess.check_output(command))['peak_mb']:.0f} MB")


def compiled_gain():
    def run(form):
        command = [sys.executable, "-m", "benchmarks.scaling", "--scraper-alone"]
        return json.loads(subprocess.check_output(command, env={**os.environ, "TWSCRAPE_SPEEDUPS": form}))

    rounds = [{form: run(form) for form in ("compiled", "pure")} for _ in range(2 * ROUNDS + 1)]
    for count in rounds[0]["pure"]:
        compiled, pure = (statistics.median(each[form][count] for each in rounds) for form in ("compiled", "pure"))
        print(
            f"Scraper alone, {count} items a response: {compiled:.2f} µs each, pure {pure:.2f}: {pure / compiled:.2f}×"
        )


def scraper_alone(count):
    from .scraper import ScraperAlone

    benchmark = ScraperAlone()
    benchmark.setup(count)
    return (
        min(timeit.repeat(lambda: benchmark.time_5000_items(count), "import gc; gc.enable()", time.process_time, 5, 1))
        / 5000
        * 1e6
    )


def main():
    if "--scraper-alone" in sys.argv:
        print(json.dumps({count: scraper_alone(count) for count in (1, 20, 500)}))
        return
    compiled_gain()
    with serving() as site:
        flat_memory(site)
        growth(site)


if __name__ == "__main__":
    main()
