"""The base class for a user's own store."""

import inspect
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from twscrape.base.text import hide_password
from twscrape.base.values import Row, problem_in, snapshot
from twscrape.pipelines.base import PipelineSettings
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable, Unreachable
from twscrape.pipelines.database.pipeline import BatchingPipeline

logger = logging.getLogger("twscrape.pipelines.database")


class StorePipeline(BatchingPipeline, ABC):
    """Define ``write``, and get batching, retries, rejects, checkpoints and a line in the ledger.

    ``connect``, ``write`` and ``disconnect`` are called on one thread of their own, and may block.
    """

    #: After one of these the same rows are tried again, until ``DATABASE_OUTAGE_TIMEOUT``.
    retry_on: ClassVar[tuple[type[Exception], ...]] = (OSError,)
    #: These mean that some row is bad. The batch is halved until that row is alone, and is then rejected.
    reject_on: ClassVar[tuple[type[Exception], ...]] = (ValueError, TypeError, LookupError, OverflowError)
    #: Whether writing a row twice leaves it there once.
    is_idempotent: ClassVar[bool] = False

    @abstractmethod
    def write(self, rows: list[dict[str, Any]]) -> None:
        """Return once all the rows are safely stored, or raise."""

    def connect(self) -> None:
        """Called before the crawl starts, and again before each retry."""

    def disconnect(self) -> None:
        """Called after an outage, and at the end."""

    def _configure(self, options: PipelineSettings) -> None:
        self._write_to(OwnStore(self, options), options, may_repeat=not self.is_idempotent)


class OwnStore:
    """A ``StorePipeline`` as the loader sees it: both the destination and its one session."""

    def __init__(self, pipeline: StorePipeline, options: PipelineSettings) -> None:
        self._pipeline = pipeline
        self.outage_timeout = options.number("DATABASE_OUTAGE_TIMEOUT", 0)
        self._is_connected = False

    def __str__(self) -> str:
        return f"{type(self._pipeline).__module__}.{type(self._pipeline).__qualname__}"

    def session(self, warn: Callable[[str], None]) -> "OwnStore":
        return self

    def place(self) -> tuple[str, Mapping[str, object]]:
        return str(self), {"pipeline": str(self)}

    def open(self, rows_of_job: int) -> None:
        if not self._is_connected:
            try:
                _call(self._pipeline.connect)
            except BaseException as error:
                is_outage = isinstance(error, (Unavailable, *self._pipeline.retry_on))
                raise (Unreachable if is_outage else DatabaseError)(_reason(error)) from None
            self._is_connected = True

    def write(self, rows: list[Row], before_commit: Callable[[], object]) -> Rejected:
        self.open(0)
        problems = list(map(problem_in, rows))
        # Copies, because clients add ids to what they are given, and the rows may yet go to a file.
        if good := [snapshot(row) for row, problem in zip(rows, problems, strict=True) if not problem]:
            with self._translated():
                _call(self._pipeline.write, good)
        return [(row, problem) for row, problem in zip(rows, problems, strict=True) if problem]

    def disconnect(self) -> None:
        if self._is_connected:
            self._is_connected = False
            try:
                _call(self._pipeline.disconnect)
            except Exception as error:
                logger.warning("%s could not disconnect: %s", self, _reason(error))

    close = disconnect

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            error.args = (hide_password(str(error)),)
            raise
        except Exception as error:
            # The nearest base class decides, since one library's errors often descend from another's.
            for base in type(error).__mro__:
                if base in self._pipeline.retry_on:
                    raise Unavailable(_reason(error)) from None
                if base in self._pipeline.reject_on:
                    raise BadRow(_reason(error)) from None
            raise
        except BaseException as error:  # It would end the thread, and the crawl would wait for ever.
            raise DatabaseError(_reason(error)) from None


def _call(method: Callable[..., object], *arguments: object) -> None:
    result = method(*arguments)
    if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
        if inspect.iscoroutine(result):
            result.close()
        raise DatabaseError(f"{method.__name__}() must be a plain function that blocks until its work is done")


def _reason(error: BaseException) -> str:
    return hide_password(f"{type(error).__name__}: {error}")[:500]
