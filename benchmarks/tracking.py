"""What change tracking and holding cost DatabasePipeline.

``python -m benchmarks.tracking [DATABASE...]`` prints, for each, its speed as a share of the plain pipeline's: on a
first run, and on a second in which one price in fifty has changed. CPU time is this process's, without the server's.
"""

import statistics
import sys
from contextlib import ExitStack

from benchmarks.stores import DATABASES, ROWS, books, by_pipeline, execute

ROUNDS = 5
WAYS = {"plain": {}, "tracked": {"DATABASE_TRACK_CHANGES": True}, "expectations": {"EXPECT_ITEMS": 1}}
RUNS = ("first run", "second run")


def two_runs(database, settings):
    """The seconds of each, by the clock and by CPU time."""
    for table in ("items", "_twscrape_changes", "_twscrape_runs"):
        execute(database, f"DROP TABLE IF EXISTS {table}")
    items = books(ROWS)
    repriced = [book | {"price": book["price"] + (at % 50 == 0)} for at, book in enumerate(items)]
    seconds = [by_pipeline(database, each, settings) for each in (items, repriced)]
    if settings is WAYS["tracked"]:
        assert execute(database, "SELECT COUNT(*) FROM _twscrape_changes")[0][0] == ROWS + ROWS // 50
    return seconds


def main():
    print(f"{'Median of ' + str(ROUNDS):40}{'rows/s':>10}{'% plain':>10}{'% by CPU':>10}")
    for name in sys.argv[1:] or DATABASES:
        with ExitStack() as stack:
            database = DATABASES[name](stack)
            rounds = [{way: two_runs(database, settings) for way, settings in WAYS.items()} for _ in range(ROUNDS)]
        for way in WAYS:
            for run, title in enumerate(RUNS):
                rate = ROWS / statistics.median(each[way][run][0] for each in rounds)
                shares = (statistics.median(r["plain"][run][at] / r[way][run][at] for r in rounds) for at in (0, 1))
                print(f"{f'{name}: {way}, {title}':40}{rate:10,.0f}" + "".join(f"{100 * s:10.0f}" for s in shares))


if __name__ == "__main__":
    main()
