"""A job's progress in words, as of its last checkpoint."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path

from twscrape.job.accounts import ledger_of
from twscrape.job.journal.folder import inspect_folder


def progress_lines(folder: Path) -> list[str]:
    record, is_running = inspect_folder(folder)
    ledger = ledger_of(json.loads(record.get("ledger", "{}")), lambda run: is_running)
    lines = [
        f"{record['spider']}: {'running' if is_running else _ending(record.get('reason'), ledger.requests.failed)}"
    ]
    if "figures" not in record:
        return [*lines, "Its requests and its ledger are kept in Redis"]
    figures = Counter(json.loads(record["figures"]))
    return [
        *lines,
        f"Runs: {figures['runs']:,}, last checkpoint at {datetime.fromtimestamp(figures['time'])}",
        f"Requests: {figures['done']:,} done, {figures['running']:,} in flight, {figures['waiting']:,} waiting",
        *ledger.lines(),
    ]


def _ending(reason: str | None, failed: int) -> str:
    if reason == "finished":
        return f"incomplete; the same command tries its failed pages again ({failed:,})" if failed else reason
    return f"{f'stopped ({reason})' if reason else 'interrupted'}; the same command resumes it"
