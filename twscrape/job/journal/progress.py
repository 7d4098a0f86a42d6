"""A job's progress in words, as of its last checkpoint."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path

from twscrape.job.accounts import ledger_of
from twscrape.job.journal.folder import inspect_folder


def progress_lines(folder: Path) -> list[str]:
    record, is_running = inspect_folder(folder)
    lines = [f"{record['spider']}: {'running' if is_running else _ending(record.get('reason'))}"]
    if "figures" not in record:
        return [*lines, "Its requests and its ledger are kept in Redis"]
    figures = Counter(json.loads(record["figures"]))
    return [
        *lines,
        f"Runs: {figures['runs']:,}, last checkpoint at {datetime.fromtimestamp(figures['time'])}",
        f"Requests: {figures['done']:,} done, {figures['running']:,} in flight, {figures['waiting']:,} waiting",
        *ledger_of(json.loads(record["ledger"]), lambda run: is_running).lines(),
    ]


def _ending(reason: str | None) -> str:
    if reason == "finished":
        return reason
    return f"{f'stopped ({reason})' if reason else 'interrupted'}; the same command resumes it"
