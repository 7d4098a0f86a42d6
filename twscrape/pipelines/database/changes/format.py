"""What change tracking stores. ``docs/changes.md`` describes it for users, who query it."""

import json
from collections.abc import Sequence
from operator import itemgetter

from twscrape.pipelines.database.queries import Kind, SideTable

_as_json = json.JSONEncoder(ensure_ascii=False).encode

#: Of all that is here. Each row of ``RUNS`` has it.
FORMAT = 1

FIRST_SEEN, LAST_SEEN, LAST_CHANGED, VANISHED, RUN = "_first_seen", "_last_seen", "_last_changed", "_vanished", "_run"
#: The columns that a tracked table gains.
STAMPS: dict[str, Kind] = {FIRST_SEEN: "time", LAST_SEEN: "time", LAST_CHANGED: "time", VANISHED: "time", RUN: "token"}

#: A row for each run and table. ``id`` is a digest of both, and ``crawl`` stands for the spider with its arguments.
RUNS = SideTable(
    "_twscrape_runs",
    {
        "id": "token",
        "run": "token",
        "table_name": "text",
        "spider": "text",
        "crawl": "token",
        "started": "time",
        "format": "integer",
    },
    primary_key=("id",),
)
CHANGES = SideTable(
    "_twscrape_changes",
    {
        "id": "serial",
        "run": "token",
        "table_name": "text",
        "noticed": "time",
        "kind": "token",
        "item_key": "text",
        "field": "text",
        "old_value": "text",
        "new_value": "text",
        "unchanged_since": "time",
    },
    indexed="run, id",
)


def key_texts(keys: Sequence[Sequence[str]]) -> list[str]:
    """As ``item_key`` has them."""
    return list(map(itemgetter(0) if keys and len(keys[0]) == 1 else _as_json, keys))
