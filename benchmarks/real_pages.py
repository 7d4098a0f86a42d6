"""CPU time a page on the Python manual and a JSON API, over TLS and gzipped, beside tuned Scrapy.

The engines take turns, round after round. It fails unless all of them write identical items.
"""

import argparse
import statistics

from benchmarks.harness import REAL_SIZES, take_turns

COMPARED = ["tuned", "twscrape", "twscrape-html5"]
IN_BOTH_FORMS = ["pages", "follow"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_pages", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*REAL_SIZES, "pages"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    medians = {workload: median_costs(workload, options.rounds) for workload in options.workloads}
    print("| Spider | Scrapy 2.19, tuned | twscrape | Lead | With `html5` | Lead |\n|---|--:|--:|--:|--:|--:|")
    for workload, costs in medians.items():
        if workload in REAL_SIZES:
            scrapy, *ours = (costs[name] for name in COMPARED)
            print(f"| `{workload}` | {scrapy:.2f} |", *(f"{cost:.2f} | {scrapy / cost:.1f}× |" for cost in ours))
    print("\n| Workload | Pure, ms a page | Compiled | Gain |\n|---|--:|--:|--:|")
    for workload, costs in medians.items():
        if workload in IN_BOTH_FORMS:
            pure, compiled = costs["twscrape-pure"], costs["twscrape"]
            print(f"| `{workload}` | {pure:.3f} | {compiled:.3f} | {pure / compiled:.2f}× |")


def median_costs(workload, rounds):
    is_real = workload in REAL_SIZES
    engines = [*(COMPARED if is_real else ["twscrape"]), *(["twscrape-pure"] if workload in IN_BOTH_FORMS else [])]
    return {
        name: statistics.median(run["cpu_seconds"] / run.get("pages", run["items"]) * 1000 for run in runs)
        for name, runs in take_turns(engines, workload, rounds).items()
    }


if __name__ == "__main__":
    main()
