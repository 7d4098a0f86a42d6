"""CPU time a page on the Python manual and a JSON API, over TLS and gzipped, beside tuned Scrapy.

The engines take turns, round after round. It fails unless all of them write identical items.
"""

import argparse
import statistics
import sys
from collections import defaultdict

from benchmarks.harness import ENGINES, REAL_SIZES, SIZES, measure, serving

COMPARED = ["tuned", "twscrape", "twscrape-html5"]
IN_BOTH_FORMS = ["pages", "follow"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_pages", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*REAL_SIZES, "pages"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    medians = {workload: median_costs(workload, options.rounds) for workload in options.workloads}
    print("| Workload | Scrapy, ms a page | lxml | Lead | html5 | Lead |\n|---|--:|--:|--:|--:|--:|")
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
    costs, digests = defaultdict(list), defaultdict(set)
    with serving(tls=is_real) as site:
        for name in engines * rounds:
            run = measure(ENGINES[name], workload, site)
            costs[name].append(run["cpu_seconds"] / (run["pages"] if is_real else SIZES[workload]) * 1000)
            digests[run["digest"]].add(name)
            print(f"{workload} on {name}: {costs[name][-1]:.3f} ms a page, {run['items']:,} items", file=sys.stderr)
            if len(digests) > 1:
                sys.exit(f"The items of {workload} differ between these engines: {list(digests.values())}")
    return {name: statistics.median(values) for name, values in costs.items()}


if __name__ == "__main__":
    main()
