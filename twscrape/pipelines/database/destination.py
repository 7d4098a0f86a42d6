"""What the loader needs of a place for rows, be it a table or a user's own store."""

from collections.abc import Callable, Mapping
from typing import Protocol

from twscrape.base.values import Row

#: Rows, each with the reason why it was refused.
Rejected = list[tuple[Row, str]]


class Session(Protocol):
    """Blocking, and used by one thread. It raises the errors of ``errors.py``."""

    def open(self, rows_of_job: int) -> None:
        """``rows_of_job``: how many were stored here by the earlier runs of a job that is being resumed."""

    def write(self, rows: list[Row], before_commit: Callable[[], object]) -> Rejected:
        """Store the good rows and return the others. BadRow asks for the rows again in smaller parts."""

    def disconnect(self) -> None:
        """The next call connects afresh."""

    def close(self) -> None: ...


class Destination(Protocol):
    """Its ``str`` is its name in the ledger and the log."""

    @property
    def outage_timeout(self) -> float: ...

    def session(self, warn: Callable[[str], None]) -> Session: ...

    def place(self) -> tuple[str, Mapping[str, object]]:
        """The ``store`` and the further keys of a record, by which ``replay`` finds its way back here."""
