"""A PyMySQL connection whose errors say what to do next."""

import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pymysql

from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable, Unreachable
from twscrape.pipelines.database.server import LOCK_WAIT, longest_silence
from twscrape.pipelines.database.target import ServerAddress
from twscrape.pipelines.database.values import Values

# Errors are told apart by code, since PyMySQL calls most of them OperationalError. A server
# code that is not listed is put down to the row, which is then kept in the rejects file.
_UNREACHABLE = {2002, 2003, 2005}
_PASSING = {
    *(1040, 1203, 1226),  # Too many connections or queries.
    *(1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 2006, 2013, 2014, 2055, 4031),  # Cut off.
    *(1205, 1213, 1020, 1412, 1689, 1969, 3024, 3058, 3572),  # Locks, deadlocks and time limits.
    *(1047, 1180, 1297, 1598, 3032, 3098, 3100, 3101, 3169, 3796),  # Offline or not ready, as in a failover.
    *(1036, 1223, 1290, 1792, 1836, 1874, 3989),  # Read-only.
    *(3, 5, 1021, 1026, 1030, 1037, 1041, 1114, 1135, 1206, 1637, 3675),  # Out of disk, memory or threads.
    *(144, 145, 1016, 1034, 1194, 1195, 1712),  # The table awaits repair.
    *(1054, 1146),  # The table has changed; a new connection looks at it again.
}
_SET_UP = {1044, 1045, 1046, 1049, 1103, 1129, 1130, 1142, 1143, 1227, 1698, 1820, 1862, 3118, 3159, 4151}
_FIRST_CLIENT_CODE, _LAST_CLIENT_CODE = 2000, 2999
_STATEMENT_SIZE = 1_000_000
_PACKET_OVERHEAD = 16

_SESSION = """SET SESSION lock_wait_timeout = %s, innodb_lock_wait_timeout = %s,
    group_concat_max_len = 16000000, sql_mode =
    CONCAT(REPLACE(@@sql_mode, 'EMPTY_STRING_IS_NULL', ''), ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')"""


class Sql(str):
    """An expression in place of a value."""


class ServerRefusal(BadRow):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class MySqlConnection:
    """One session with the server, in strict mode and with short waits for locks."""

    def __init__(self, address: ServerAddress, outage_timeout: float) -> None:
        try:
            with _translated():
                self._connection = _connect(address, longest_silence(outage_timeout))
        except BadRow as error:
            raise DatabaseError(str(error)) from None
        self._cursor = self._connection.cursor()
        self.bind = self._cursor.mogrify
        self.query(_SESSION, (LOCK_WAIT, LOCK_WAIT))
        self.max_packet: int = self.query("SELECT @@max_allowed_packet")[0][0]

    def query(self, sql: str | bytes, parameters: Sequence[object] | None = None) -> Sequence[Sequence[Any]]:
        with _translated():
            self._cursor.execute(sql, parameters)
            return list(self._cursor.fetchall())

    @property
    def has_warned(self) -> bool:
        return bool(self._cursor.warning_count)

    def tuples(self, by_column: Iterable[Values], same: Iterable[object] = (), form: str = "({})") -> list[str]:
        """Each row as SQL, after the values that all have. It spares the columns that need no escaping."""
        templates, columns = zip(*map(self._literals, by_column), strict=True)
        constants = [self._connection.escape(value).replace("%", "%%") for value in same]
        return list(map(form.format(",".join([*constants, *templates])).__mod__, zip(*columns, strict=True)))

    def listed(self, texts: Sequence[str]) -> str:
        template, values = self._literals(texts)
        quote = template.partition("%")[0]
        return quote + f"{quote},{quote}".join(values) + quote

    def statements(self, head: str, tuples: list[str], tail: str) -> Iterator[bytes]:
        """Not executemany: a row over the packet limit would cut the connection, like an outage."""
        with _translated():
            first, rows, last = head.encode(), list(map(str.encode, tuples)), tail.encode()
        for part in _chunks(rows, self.max_packet - len(first) - len(last) - _PACKET_OVERHEAD):
            yield first + b",".join(part) + last

    def _literals(self, values: Values) -> tuple[str, Values]:
        kinds = set(map(type, values))
        if kinds == {type(None)}:
            return "%s", ["NULL"] * len(values)
        if kinds == {int}:
            return "%d", values
        if kinds == {str} and "'" not in (text := "".join(values)) and "\\" not in text:
            return "'%s'", values
        if Sql in kinds:
            return "%s", [value if type(value) is Sql else self._connection.escape(value) for value in values]
        return "%s", list(map(self._connection.escape, values))

    def close(self) -> None:
        with suppress(pymysql.Error):
            self._connection.close()


def _chunks(rows: list[bytes], room: int) -> Iterator[list[bytes]]:
    longest = max(map(len, rows))
    if longest > room:
        raise BadRow(f"the row takes {longest:,} bytes, and the server's max_allowed_packet leaves room for {room:,}")
    step = max(min(room, _STATEMENT_SIZE) // (longest + 1), 1)
    for start in range(0, len(rows), step):
        yield rows[start : start + step]


def _connect(address: ServerAddress, silence: float) -> pymysql.Connection:
    return pymysql.connect(
        host=address.host,
        port=address.port,
        user=address.user,
        password=address.password.encode(),
        database=address.database,
        unix_socket=address.options.get("unix_socket"),
        charset="utf8mb4",
        ssl=_tls_context(address.options),
        ssl_disabled=address.options.get("ssl") is False,
        connect_timeout=min(silence, 10),
        read_timeout=silence,
        write_timeout=silence,
    )


def _tls_context(options: dict[str, Any]) -> ssl.SSLContext | None:
    """Any TLS option makes TLS compulsory, and verified unless that is turned off."""
    if not any(name.startswith("ssl") for name in options):
        return None
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_ca"))
        if "ssl_cert" in options:
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"))
    except OSError as error:
        raise DatabaseError(f"cannot load the file in ssl_ca, ssl_cert or ssl_key: {error}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # MySQL's own certificates fail it.
    verifies = options.get("ssl_verify_cert", True)
    context.check_hostname = verifies and options.get("ssl_verify_identity", True)
    context.verify_mode = ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE
    return context


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise BadRow(str(error)) from None
    except (pymysql.InterfaceError, pymysql.InternalError, OSError) as error:
        raise Unavailable(f"the connection broke: {error}") from None
    except pymysql.Error as error:
        raise _classified(error.args[0], f"{error.args[-1]} (error {error.args[0]})") from None


def _classified(code: object, message: str) -> DatabaseError:
    if code in _UNREACHABLE:
        return Unreachable(message)
    if code in _PASSING:
        return Unavailable(message)
    if code in _SET_UP or not isinstance(code, int) or _FIRST_CLIENT_CODE <= code <= _LAST_CLIENT_CODE:
        return DatabaseError(message)
    return ServerRefusal(code, message)
