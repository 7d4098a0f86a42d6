"""Sends a finished file to a storage, tries again, and keeps the file on disk if that fails."""

import json
import logging
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from twisted.internet.defer import inlineCallbacks
from twisted.internet.task import deferLater

from twscrape.base.awaiting import Steps, call_deferred
from twscrape.base.protocols import Crawler
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.options import FeedSpec, configured_feeds
from twscrape.feeds.replacing import new_file_beside, shown
from twscrape.feeds.uris import masked, scrubbed, unmasked

logger = logging.getLogger("twscrape.extensions.feedexport")

VERSION = 1
_LABEL = ".delivery"


class Upload:
    """Owns the tries of one file to one URI."""

    def __init__(self, spec: FeedSpec, path: Path, uri: str, crawler: Crawler, storage: Any = None) -> None:
        self._spec, self._path, self._uri, self._crawler = spec, path, uri, crawler
        self.storage = storage or spec.storage(uri, crawler)

    @inlineCallbacks
    def run(self, first_try: Callable[[], object] | None = None) -> Steps[None]:
        """Fails with the last try's error."""
        attempt = first_try or self._try
        for delay in map(float, self._crawler.settings.getlist("FEED_RETRY_DELAYS")):
            try:
                yield self._named(attempt)
                return
            except ConfigurationError:
                raise
            except Exception as error:
                message = "Cannot store %s in %s: %s. Trying again in %g s"
                logger.warning(message, self._path, masked(self._uri), scrubbed(str(error), self._uri), delay)
            yield self._named(lambda: deferLater(self._crawler.reactor, delay))  # noqa: B023
            attempt = self._try_again
        yield self._named(attempt)

    def _named(self, step: Callable[[], object]) -> object:
        return self._crawler.waits.name(call_deferred(step), f"the upload of {self._path} to {masked(self._uri)}")

    def _try_again(self) -> object:
        # A storage of the user's may expect to be opened only once. Ours remember how far they got.
        if not hasattr(self.storage, "check_at_start"):
            self.storage = self._spec.storage(self._uri, self._crawler)
        return self._try()

    def _try(self) -> object:
        file = self.storage.open(self._crawler.spider)
        with self._path.open("rb") as source:
            shutil.copyfileobj(source, file)
        if hasattr(file, "flush"):
            file.flush()
        return self.storage.store(file)


def log_error(message: str, error: BaseException, uri: str) -> None:
    """With the traceback, unless it is a fault of the service or the disk, whose message says it all."""
    if isinstance(error, (OSError, ConfigurationError)):
        logger.error("%s", scrubbed(f"{message}: {error}", uri))
    elif masked(uri) == uri:
        logger.error("%s", message, exc_info=error)
    else:
        logger.error("%s\n%s", message, scrubbed("".join(traceback.format_exception(error)), uri))


def keep(spec: FeedSpec, path: Path, uri: str, items: int, crawler: Crawler) -> str:
    """Moves an undelivered file to where it lasts, with a label that says where it goes. Returns what to tell."""
    folder = Path(crawler.settings["FEED_UNDELIVERED"])
    name = "".join(each if each.isalnum() or each in "._-" else "_" for each in masked(uri).rpartition("/")[2])
    label = {"version": VERSION, "feed": spec.name, "uri": masked(uri), "items": items}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        kept = shown(new_file_beside(folder / (name[-100:].strip(".") or "feed"), "kept"))
        _label_of(kept).write_text(json.dumps(label) + "\n", "ascii")
        shutil.move(path, kept)
    except OSError as error:
        return f"The file is in {path}. It could not be moved to {folder}: {error}"
    return f"The file is kept. To deliver it, run the same command with: --deliver {kept}"


@inlineCallbacks
def deliver_kept(path: Path, crawler: Crawler) -> Steps[None]:
    """Sends a file that ``keep`` left, and removes it. Fails with ConfigurationError if it is not such a file."""
    label = _read_label(path)
    specs = [FeedSpec(uri, options, crawler.settings) for uri, options in configured_feeds(crawler.settings).items()]
    spec = next((each for each in specs if each.name == label["feed"]), None)
    if spec is None:
        raise ConfigurationError(f"{path} belongs to the feed {label['feed']}: name that feed to deliver it")
    uri = unmasked(label["uri"], spec.uri(spec.uri_params(crawler.spider, 1)))
    ledger = crawler.ledger.store(f"feed {spec.name}")
    ledger.offer(label["items"])
    try:
        yield Upload(spec, path, uri, crawler).run()
    except Exception as error:
        log_error(f"Error storing {path} in: {label['uri']}", error, uri)
        crawler.ledger.fail(scrubbed(f"Error storing {path} in: {label['uri']}: {error}", uri))
        ledger.save(label["items"])
    else:
        ledger.commit(label["items"])
        ledger.note(f"{path} was delivered to {label['uri']}, and removed")
        _label_of(path).unlink()
        path.unlink()


def _label_of(path: Path) -> Path:
    return path.with_name(path.name + _LABEL)


def _read_label(path: Path) -> dict[str, Any]:
    try:
        path.open("rb").close()
        label = json.loads(_label_of(path).read_bytes())
        if label["version"] > VERSION:
            raise ConfigurationError(f"{path} was kept by a newer twscrape (format {label['version']})")
        return {"feed": str(label["feed"]), "uri": str(label["uri"]), "items": int(label["items"])}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ConfigurationError(f"{path} is not a file that a failed upload left, with its label: {error}") from None
