"""Each worker writes its own part of every feed, and the supervisor joins the parts."""

import shutil
from hashlib import sha256
from pathlib import Path
from typing import Any

from twscrape.base.protocols import Crawler
from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.merge import can_merge, merge_feed_parts
from twscrape.feeds.options import FeedSpec, configured_feeds
from twscrape.feeds.outputs import has_content
from twscrape.feeds.slot import FeedSlot


def part_of(template: str, folder: Path) -> Path:
    return folder / f"part-{sha256(template.encode(errors='replace')).hexdigest()[:12]}"


def as_parts(settings: Settings, folder: Path) -> dict[str, Any]:
    """The ``FEEDS`` of the worker that has this folder."""
    specs = [FeedSpec(template, options, settings) for template, options in configured_feeds(settings).items()]
    return {str(part_of(spec.template, folder)): spec.options | {"overwrite": True} for spec in specs}


class MergedFeed:
    """Raises ConfigurationError now for a feed that could not be merged later."""

    def __init__(self, template: str, options: object, crawler: Crawler) -> None:
        self._settings = crawler.settings
        self.spec = spec = FeedSpec(template, options, crawler.settings)
        if spec.batch_size or not can_merge(spec):
            raise ConfigurationError(
                f"--workers cannot merge the feed {spec.name}: that takes one local file or standard output, "
                "in a built-in format, without batches"
            )
        try:
            self._uri = spec.uri(spec.uri_params(crawler.spider, 1))
            slot = FeedSlot(spec, self._uri)
            slot.prepare()
            slot.output.close()
        except (OSError, ValueError) as error:
            raise ConfigurationError(f"Cannot write feed {spec.name}: {error}") from error
        self._path = slot.path

    def refuse_to_overwrite(self, renewed: float) -> None:
        """For a crawl that is under way, of which no parts were kept."""
        if self._path is not None and self.spec.options.get("overwrite") and has_content(self._path):
            if self._path.stat().st_mtime < renewed:
                return
            raise ConfigurationError(
                f"{self._path} may hold items of this crawl, which would be overwritten. Name another file, or append "
                "to it (-o); for a new crawl, set another FRONTIER_NAME"
            )

    def merge(self, workers: list[Path], job: Path | None) -> None:
        parts = [part for folder in workers if (part := part_of(self.spec.template, folder)).exists()]
        options = self.spec.options
        if job is not None and self._path is not None and not options.get("overwrite"):
            # The parts hold the items of every run, so appending them after each would repeat the earlier ones.
            parts, options = [self._as_first_found(self._path, job), *parts], options | {"overwrite": True}
        merge_feed_parts(parts, self._uri, options, self._settings)

    def _as_first_found(self, path: Path, job: Path) -> Path:
        kept = part_of(self._uri, job)
        if not kept.exists():
            draft = kept.with_suffix(".new")
            shutil.copyfile(path, draft) if path.exists() else draft.write_bytes(b"")
            draft.replace(kept)
        return kept
