"""Runs the synthetic workloads on twscrape and its peers in turn, and prints the medians of items a second."""

import argparse
import statistics
from pathlib import Path

from benchmarks.chart import draw
from benchmarks.harness import ENGINES, SIZES, take_turns

USUAL_ENGINES = ["twscrape", "twscrape-pure", "scrapy-2.17", "tuned", "crawlee", "aiohttp", "floor"]
STYLES = ["deferred", "async-callback", "sync-middleware", "async-middleware", "item-class"]
USERS_CODE = [*(f"{workload}:{style}" for style in STYLES for workload in ("items", "pages")), "pages:https"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(SIZES), help="WORKLOAD or WORKLOAD:STYLE")
    parser.add_argument("--users-code", action="store_true", help="every style, against the fastest Scrapy")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=USUAL_ENGINES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every workload's size")
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    options = parser.parse_args()
    rates = {}
    for case in USERS_CODE if options.users_code else options.cases:
        engines = ["twscrape", fastest_scrapy(case)] if options.users_code else options.engines
        rates[case] = median_rates(case, engines, options.rounds, options.scale)
    (print_leads if options.users_code else print_rates)(rates)
    if options.chart:
        options.chart.write_text(draw(rates))


def fastest_scrapy(case):
    """Later versions refuse a synchronous spider middleware."""
    return "scrapy-2.11" if case.endswith(":sync-middleware") else "tuned"


def median_rates(case, engines, rounds, scale):
    workload, _, style = case.partition(":")
    turns = take_turns(engines, workload, rounds, max(1, round(SIZES[workload] * scale)), style)
    return {name: statistics.median(run["items"] / run["seconds"] for run in runs) for name, runs in turns.items()}


def print_rates(rates):
    print("| Engine |", *(f"`{case}` |" for case in rates), "\n|---|" + "--:|" * len(rates))
    for name in next(iter(rates.values())):
        print(f"| `{name}` |", *(f"{by_engine[name]:,.0f}{_lead(by_engine, name)} |" for by_engine in rates.values()))


def _lead(by_engine, name):
    return f" ({by_engine['twscrape'] / by_engine[name]:.2f}×)" if "twscrape" in by_engine.keys() - {name} else ""


def print_leads(rates):
    leads = {case: f"{each['twscrape'] / each[fastest_scrapy(case)]:.1f}× " for case, each in rates.items()}
    print("| Style | `items` | `pages` |\n|---|--:|--:|")
    for style in [*STYLES, "https"]:
        print(f"| `{style}` | {leads.get(f'items:{style}', '')}| {leads[f'pages:{style}']}|")


if __name__ == "__main__":
    main()
