"""Renews a supervisor's crawl, and keeps the parts of one round out of the next."""

import logging
import shutil
import tempfile
import time
from pathlib import Path

from twscrape.base.run import FINAL_REASONS
from twscrape.exceptions import ConfigurationError
from twscrape.job.journal.folder import JobFolder, inspect_folder
from twscrape.job.redis.script import Message

logger = logging.getLogger("twscrape.crawler")


def record_of(folder: Path) -> dict[str, str]:
    try:
        return inspect_folder(folder)[0]
    except ConfigurationError:
        return {}


def may_renew(folder: JobFolder) -> bool:
    """Not before the last run's feeds are merged."""
    return folder.record.get("reason", "finished") in FINAL_REASONS


def follow_round(folder: JobFolder, crawl: Message, wants_renewal: bool, asked_at: float) -> float:
    """Empties the folder if the crawl has been renewed, by this machine or another. Returns when that was, or 0."""
    this_round = crawl.get("round", "")
    known = {record_of(worker).get("crawl") for worker in folder.path.glob("worker-*")}
    # If Redis has been emptied, or the crawl is another one, the workers refuse it unless they start afresh.
    is_ours = "id" in crawl and known <= {crawl["id"], None}
    if this_round != folder.record.get("round", "") if is_ours else wants_renewal:
        _clear(folder)
        folder.write({"round": this_round})
    return asked_at - crawl["renewed_ago"] if this_round else 0


def _clear(folder: JobFolder) -> None:
    workers = list(folder.path.glob("worker-*"))
    if workers and not folder.record.get("reason"):
        kept = tempfile.mkdtemp(prefix=time.strftime("unmerged-%Y-%m-%d-"), dir=folder.path)
        logger.warning("The crawl was renewed before this machine had merged its feeds. Their parts are in %s", kept)
        for worker in workers:
            worker.rename(Path(kept, worker.name))
    else:
        for worker in workers:
            shutil.rmtree(worker)
    for first_found in folder.path.glob("part-*"):
        first_found.unlink()
    folder.empty()
