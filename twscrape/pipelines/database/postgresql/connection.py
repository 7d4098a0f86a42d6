"""A psycopg connection whose errors say what to do next."""

import re
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from twscrape.base.extras import how_to_install
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable, Unreachable
from twscrape.pipelines.database.server import LOCK_WAIT, longest_silence
from twscrape.pipelines.database.target import ServerAddress

try:
    import psycopg
except ImportError:
    raise ConfigurationError(
        f"A postgresql:// DATABASE_URL needs the postgresql extra: {how_to_install('postgresql')}"
    ) from None

# Errors are told apart by the start of their SQLSTATE. One that is not listed is put down to the row.
_PASSING = (
    *("08", "57"),  # Cut off, shut down or out of time.
    *("40", "55"),  # Locks and deadlocks.
    "25",  # Read-only, as in a failover.
    *("53", "58"),  # Out of disk, memory or connections.
    *("42P01", "42703", "42804", "42P10"),  # The table has changed; a new connection looks at it again.
)
_SET_UP = ("28", "3D", "3F", "42501", "42809", "F0", "XX")
# libpq gives no SQLSTATE when it cannot connect.
_NOT_READY = re.compile("the database system is|too many (clients|connections)|connection slots")

# The name marks the transaction as ours, so that our next connection can end it.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL application_name = '{name}';
    SET LOCAL lock_timeout = '{wait}s'; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3"""
_END_ABANDONED = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = $1 AND usename = session_user AND pid <> pg_backend_pid()"""


class PostgreSqlConnection:
    """One session with the server. A query begins a transaction if none is open."""

    def __init__(self, address: ServerAddress, outage_timeout: float, writer: str) -> None:
        silence, name = longest_silence(outage_timeout), f"twscrape {writer}"
        self._connection = _connect(address, silence)
        self._cursor = psycopg.RawCursor(self._connection)
        self._watchdog = _Watchdog(self._connection.fileno(), silence)
        self._begin = _BEGIN.format(name=name, wait=LOCK_WAIT)
        self._name = name

    def end_abandoned(self) -> None:
        """The server may not know that our last connection is dead, and would keep its locks.

        We wait for its end, since it may be in a commit whose rows we are about to compare.
        """
        deadline = time.monotonic() + LOCK_WAIT
        with suppress(DatabaseError):
            while self.query(_END_ABANDONED, [self._name]) and time.monotonic() < deadline:
                self.query("ROLLBACK")
                time.sleep(0.01)
        self.query("ROLLBACK")

    def query(self, sql: str, parameters: Sequence[object] | None = None) -> Sequence[Sequence[Any]]:
        with _translated(), self._watchdog.watching():
            if self._connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                if sql in ("COMMIT", "ROLLBACK"):
                    return []
                self._cursor.execute(self._begin)
            self._cursor.execute(sql, parameters)
            return [] if self._cursor.rownumber is None else self._cursor.fetchall()

    @property
    def rows_written(self) -> int:
        return self._cursor.rowcount

    def close(self) -> None:
        self._connection.close()
        self._watchdog.stop()


class _Watchdog:
    """Cuts a connection whose server has gone silent, which libpq would wait on for ever."""

    def __init__(self, descriptor: int, silence: float) -> None:
        self._socket = socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM)
        self._silence = silence
        self._deadline: float | None = None
        self._stopped = threading.Event()
        threading.Thread(target=self._watch, name="twscrape database watchdog", daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._deadline = time.monotonic() + self._silence
        try:
            yield
        finally:
            self._deadline = None

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        with self._socket, suppress(OSError):
            while not self._stopped.wait(self._silence / 10):
                if (deadline := self._deadline) is not None and time.monotonic() > deadline:
                    self._socket.shutdown(socket.SHUT_RDWR)


def _connect(address: ServerAddress, silence: float) -> psycopg.Connection[Any]:
    """The URL's options are libpq's own. What it leaves out, libpq looks for in PGUSER, ~/.pgpass and the like."""
    place = {"host": address.host, "port": address.port, "dbname": address.database}
    login = {"user": address.user or None, "password": address.password or None}
    options = {"connect_timeout": int(min(silence, 10)), **place, **login, **address.options, "client_encoding": "utf8"}
    try:
        return psycopg.connect(psycopg.conninfo.make_conninfo("", **options), autocommit=True, prepare_threshold=None)
    except psycopg.OperationalError as error:
        raise (Unavailable if _NOT_READY.search(str(error)) else Unreachable)(_on_one_line(error)) from None
    except psycopg.Error as error:
        raise DatabaseError(_on_one_line(error)) from None


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise BadRow(str(error)) from None
    except psycopg.Error as error:
        raise _classified(error) from None


def _classified(error: psycopg.Error) -> DatabaseError:
    if error.sqlstate is None:
        return Unavailable(f"the connection broke: {_on_one_line(error)}")
    words = filter(None, [error.diag.message_primary, error.diag.message_detail])
    message = f"{': '.join(words):.500} (error {error.sqlstate})"
    if error.sqlstate.startswith(_PASSING):
        return Unavailable(message)
    return DatabaseError(message) if error.sqlstate.startswith(_SET_UP) else BadRow(message)


def _on_one_line(error: Exception) -> str:
    return " ".join(str(error).split())
