"""How the shop differs from one day to the next."""

from random import Random

#: The ways in which the shop can break a crawl that raises no error.
FAULTS = ("prices", "paging", "authors", "login")

_BOOKS = 500
_NEW, _WITHDRAWN, _REDUCED_EVERY = (501, 502, 503), (101, 202), 47
_BROKEN_DAY = 3
_ORDINARY_SHARE = 0.03


class Day:
    """Day 2 has 3 new books, 2 fewer old ones and 10 lower prices. Day 3 is day 2 with a broken layout.

    On each later day a few books are also missing, are cheaper, or have no author.
    """

    def __init__(self, number: int = 1, broken: str | None = None) -> None:
        self._number = number
        self.broken = broken or ("authors" if number == _BROKEN_DAY else None)
        self.books = list(range(1, _BOOKS + 1))
        if number > 1:
            self.books = [b for b in (*self.books, *_NEW) if b not in _WITHDRAWN and not self._varies("listed", b)]

    def discount(self, book: int) -> int:
        return 2 * (self._number > 1 and book % _REDUCED_EVERY == 0) + self._varies("price", book)

    def names_author(self, book: int) -> bool:
        return not self._varies("author", book)

    def _varies(self, what: str, book: int) -> bool:
        return self._number > _BROKEN_DAY and Random(f"{self._number} {what} {book}").random() < _ORDINARY_SHARE
