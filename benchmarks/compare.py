"""Runs workloads on twscrape and its peers in turn, round after round, and prints the medians."""

import argparse
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.chart import draw
from benchmarks.harness import ENGINES, SIZES, measure, serving

HEADLINE = ["items", "pages", "shop"]
HEADLINE_ENGINES = ["twscrape", "twscrape-pure", "scrapy-2.17", "scrapy-2.19", "tuned", "crawlee", "aiohttp", "floor"]
STYLES = ["deferred", "async-callback", "sync-middleware", "async-middleware", "item-class"]
USERS_CODE = [*(f"{workload}:{style}" for style in STYLES for workload in ("items", "pages")), "pages:https"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("cases", nargs="*", default=HEADLINE, help="WORKLOAD or WORKLOAD:STYLE")
    parser.add_argument("--users-code", action="store_true", help="every style, against the fastest Scrapy")
    parser.add_argument("--engines", nargs="+", choices=ENGINES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every workload's size")
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    options = parser.parse_args()
    medians = {}
    for case in USERS_CODE if options.users_code else options.cases:
        engines = options.engines or (["twscrape", fastest_scrapy(case)] if options.users_code else HEADLINE_ENGINES)
        medians[case] = compare(case, engines, options.rounds, options.scale)
    print_table(medians)
    if options.chart:
        options.chart.write_text(draw(medians))


def fastest_scrapy(case):
    """Later versions refuse a synchronous spider middleware."""
    return "scrapy-2.11" if case.endswith(":sync-middleware") else "tuned"


def compare(case, engines, rounds, scale):
    workload, _, style = case.partition(":")
    runs = defaultdict(list)
    with serving(tls=style == "https") as site:
        for _ in range(rounds):
            for name in engines:
                run = measure(ENGINES[name], workload, site, max(1, round(SIZES[workload] * scale)), style)
                runs[name].append(
                    (run["items"] / run["seconds"], run["cpu_seconds"] / run["items"] * 1e6, run["peak_mb"])
                )
                print(f"{case} on {name}: {runs[name][-1][0]:,.0f} items/s", file=sys.stderr)
    return {name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in runs.items()}


def print_table(medians):
    print(
        "| Workload | Engine | Items a second | CPU µs an item | Peak MB | twscrape's lead |\n|---|---|--:|--:|--:|--:|"
    )
    for case, rows in medians.items():
        for name, (rate, cpu, peak) in rows.items():
            lead = f"{rows['twscrape'][0] / rate:.2f}×" if "twscrape" in rows and name != "twscrape" else ""
            print(f"| {case} | {name} | {rate:,.0f} | {cpu:,.1f} | {peak:.0f} | {lead} |")


if __name__ == "__main__":
    main()
