"""What has come of one page, kept in case it fails and has to run again without giving anything twice."""

import copy
import json
import re
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, TypedDict

from twscrape.base.items import ItemAdapter, is_item
from twscrape.exceptions import IgnoreRequest

#: The key of a ``Rerun`` in the meta of a request that has failed before.
RERUN = "twscrape_rerun"
GIVEN_BEFORE = -1
#: The kind of failure of a request whose host is no longer waited for.
HOST_DOWN = "host down"

_DIGEST_SIZE = 8
# Copying an output is far cheaper than a digest, and few pages fail. Past this many, memory matters more.
_MAX_COPIES = 10_000
# What differs each time that a callback runs: moments, as text or as seconds, random ids and addresses in memory.
_VOLATILE = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*|\b[12]\d{9}\.\d+| at 0x[0-9a-fA-F]+"
    r"|[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}"
)


class Rerun(TypedDict, total=False):
    #: The keys of the outputs that earlier attempts delivered, end to end.
    given: bytes
    #: What ``DedupPipeline`` claimed for a page whose items did not all arrive.
    claimed: list[bytes]
    #: The page's record in the file that is being retried.
    record: str
    #: For a media file: the name of the pipeline that wanted it, and the item.
    media: tuple[str, Any]


class Page:
    """Owns the facts that decide how a request ends, from its response or failure until its last item."""

    def __init__(self, status: int, rerun: Rerun | None, key_fields: Sequence[str] | None) -> None:
        """Outputs are noted only if there are ``key_fields``, though those may be none at all."""
        self.status = status
        self.rerun = rerun
        #: Why the callback was not called, and whether an errback took that.
        self.refusal: BaseException | None = None
        self.is_handled = False
        #: Its errback has asked for it again, which is a retry like any other.
        self.is_replaced = False
        #: A download failed because the crawl was stopping, so the page is still waiting.
        self.is_cut_off = False
        self.spider_error: BaseException | None = None
        self.pipeline_error: tuple[str, BaseException] | None = None
        self._key_fields = key_fields
        self._copies: list[object] = []
        self._digests: list[bytes] = []
        self._next_place = 0
        self._unsent: list[int] = []
        self._given: set[bytes] | None = None
        self._met: Counter[bytes] | None = None
        if rerun is not None and (given := rerun.get("given")):
            self._given = {given[at : at + _DIGEST_SIZE] for at in range(0, len(given), _DIGEST_SIZE)}
            self._met = Counter()

    def admit(self, output: Any) -> int:
        """The output's place among the page's, or GIVEN_BEFORE. The pipelines may change it after this."""
        if self._given is not None and self._met is not None:
            self._digests.append(_digest(output, self._key_fields or ()))
            return GIVEN_BEFORE if _numbered(self._digests[-1], self._met) in self._given else len(self._digests) - 1
        if self._key_fields is None:
            return 0
        place = self._next_place
        self._next_place = place + 1
        if place and not place % _MAX_COPIES:
            self._digest_copies()
        self._copies.append(output.copy() if type(output) is dict else _copy(output))
        return place

    def lose_item(self, place: int, pipeline: str, error: BaseException) -> None:
        self._unsent.append(place)
        self.pipeline_error = self.pipeline_error or (pipeline, error)

    def given(self) -> bytes:
        self._digest_copies()
        met, unsent = Counter[bytes](), set(self._unsent)
        keys = [_numbered(digest, met) for digest in self._digests]
        return b"".join({key for place, key in enumerate(keys) if place not in unsent} | (self._given or set()))

    def _digest_copies(self) -> None:
        self._digests += [_digest(each, self._key_fields or ()) for each in self._copies]
        self._copies.clear()


def given_up(message: str, kind: str = "") -> IgnoreRequest:
    """An ``IgnoreRequest`` for a page that was wanted, and so counts as failed and not as skipped."""
    error = IgnoreRequest(message)
    vars(error)["failure_kind"] = kind or message
    return error


def _copy(output: Any) -> object:
    try:
        return dict(output) if hasattr(output, "keys") else copy.copy(output)
    except Exception:
        return output


def _digest(output: object, key_fields: Sequence[str]) -> bytes:
    try:
        key = [ItemAdapter(output).get(name) for name in key_fields] if is_item(output) else []
        is_keyed = bool(key) and all(part not in (None, "") for part in key)
        text = json.dumps(key if is_keyed else output, default=_plain, skipkeys=True)
    except Exception:
        is_keyed, text = False, type(output).__name__
    return blake2b((text if is_keyed else _VOLATILE.sub("", text)).encode(), digest_size=_DIGEST_SIZE).digest()


def _plain(value: object) -> object:
    if isinstance(value, (set, frozenset)):
        return sorted(map(repr, value))
    return dict(ItemAdapter(value)) if is_item(value) else str(value)


def _numbered(digest: bytes, met: Counter[bytes]) -> bytes:
    """Equal outputs are told apart by counting them."""
    met[digest] += 1
    return blake2b(digest + b"%d" % met[digest], digest_size=_DIGEST_SIZE).digest()
