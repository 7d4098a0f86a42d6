"""Business keys as digests, and a compact set of them."""

import re
from collections.abc import Sequence
from decimal import Decimal
from hashlib import blake2b

from twscrape.base.items import fields_of

DIGEST_SIZE = 16
_BUCKET_KEYS = 24
_each_digest = re.compile(b".{%d}" % DIGEST_SIZE, re.DOTALL).findall
_EMPTY_HASH = blake2b(digest_size=DIGEST_SIZE)


def key_digest(values: Sequence[object]) -> bytes:
    """The same bytes for equal values in any process. Jobs store these, so never change it."""
    return text_digest(",".join(map(_canonical, values)))


def text_digest(canonical: str) -> bytes:
    hashed = _EMPTY_HASH.copy()
    hashed.update(canonical.encode("utf-8", "surrogatepass"))
    return hashed.digest()


def _canonical(value: object) -> str:
    if isinstance(value, str):
        return f"{len(value)}:" + value
    if value is None or isinstance(value, (bool, bytes)):
        return repr(value)
    if isinstance(value, (int, float, Decimal)):
        digits = format(Decimal(str(value)) if isinstance(value, float) else Decimal(value), "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(_canonical, value))}]"
    if isinstance(value, (set, frozenset)):
        return f"{{{','.join(sorted(map(_canonical, value)))}}}"
    if (fields := fields_of(value)) is not None:
        return f"({','.join(sorted(map(_canonical, fields.items())))})"
    if type(value).__str__ is object.__str__:
        raise TypeError(f"ITEM_KEY cannot use a {type(value).__name__}: it has no stable text")
    return _canonical(str(value))


class SeenKeys:
    """The digests met so far, at about 20 bytes each where a ``set`` takes up to 170.

    Digests lie end to end in short buckets. A match across two neighbours is as unlikely
    as a collision. Buckets split one at a time (linear hashing), so growth never pauses.
    """

    __slots__ = ("_buckets", "_mask", "_room")

    def __init__(self) -> None:
        self._buckets = [b""]
        self._mask = 1
        self._room = _BUCKET_KEYS

    def add(self, digest: bytes) -> bool:
        """Remember a digest, and say whether it is new."""
        buckets = self._buckets
        index = hash(digest) & self._mask
        if index >= len(buckets):
            index &= self._mask >> 1
        if buckets[index].find(digest) >= 0:
            return False
        buckets[index] += digest
        self._room -= 1
        if not self._room:
            self._split()
        return True

    def _split(self) -> None:
        buckets = self._buckets
        if len(buckets) > self._mask:
            self._mask = self._mask * 2 + 1
        bit = (self._mask + 1) >> 1
        index = len(buckets) - bit
        digests = _each_digest(buckets[index])
        buckets[index] = b"".join([digest for digest in digests if not hash(digest) & bit])
        buckets.append(b"".join([digest for digest in digests if hash(digest) & bit]))
        self._room = _BUCKET_KEYS
