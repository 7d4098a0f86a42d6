"""Where rows go, as read from the settings."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from twscrape.base import defaults
from twscrape.base.loading import load_object
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.base import PipelineSettings

if TYPE_CHECKING:
    from twscrape.pipelines.database.table import Table


class Dialect(NamedTuple):
    name: str
    #: The path of its ``Table``, since drivers are slow to import, and some are extras.
    table: str
    port: int = 0


_SQLITE = Dialect("sqlite", "twscrape.pipelines.database.sqlite.SqliteTable")
_MYSQL = Dialect("mysql", "twscrape.pipelines.database.mysql.table.MySqlTable", 3306)
_POSTGRESQL = Dialect("postgresql", "twscrape.pipelines.database.postgresql.table.PostgreSqlTable", 5432)
_SERVER_SCHEMES = {"mysql": _MYSQL, "mariadb": _MYSQL, "postgresql": _POSTGRESQL, "postgres": _POSTGRESQL}

# Not urlsplit: people leave "#", "/", "?" and "@" unescaped in passwords.
_SERVER_URL = re.compile(
    rf"(?P<scheme>{'|'.join(_SERVER_SCHEMES)})(?:\+\w+)?://(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?"
    r"(?P<host>\[[^\]]+\]|[^:/?@]*)(?::(?P<port>[0-9]{1,5}))?/(?P<database>[^/?@]+)(?:\?(?P<query>[^@]*))?",
    re.IGNORECASE,
)
_MYSQL_FLAGS = ("ssl", "ssl_verify_cert", "ssl_verify_identity")
_MYSQL_OPTIONS = (*_MYSQL_FLAGS, "ssl_ca", "ssl_cert", "ssl_key", "unix_socket")
_FLAG_VALUES = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class SqliteAddress:
    dialect: ClassVar[Dialect] = _SQLITE
    path: Path

    def absolute(self) -> SqliteAddress:
        return SqliteAddress(self.path.resolve())

    def __str__(self) -> str:
        return f"sqlite:///{self.path}"


@dataclass(frozen=True)
class ServerAddress:
    dialect: Dialect
    host: str
    port: int
    database: str
    user: str = field(compare=False)
    password: str = field(compare=False, repr=False)
    options: dict[str, Any] = field(compare=False, repr=False)

    def absolute(self) -> ServerAddress:
        return self

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else quote(self.host)
        return f"{self.dialect.name}://{host}:{self.port}/{quote(self.database)}"


Address = SqliteAddress | ServerAddress


@dataclass(frozen=True)
class Target:
    """Which table of which database gets the rows, and how their fields become its columns."""

    address: Address
    table: str
    key: tuple[str, ...]
    columns: dict[str, str | None]
    outage_timeout: float

    @classmethod
    def from_options(cls, options: PipelineSettings, url: str) -> Target:
        key, columns = options.names("ITEM_KEY"), options.mapping("DATABASE_COLUMNS")
        if not all(column is None or isinstance(column, str) for column in columns.values()):
            raise options.refusal("DATABASE_COLUMNS", "a dict of field names to column names or None")
        if not all(columns.get(name, name) for name in key):
            raise ConfigurationError("DATABASE_COLUMNS leaves out a field of ITEM_KEY")
        timeout = options.number("DATABASE_OUTAGE_TIMEOUT", 0)
        return cls(parse_url(url), options.text("DATABASE_TABLE"), key, columns, timeout)

    def column_for(self, field_name: str) -> str | None:
        return self.columns.get(field_name, field_name) or None

    def session(self, warn: Callable[[str], None]) -> Table:
        table: Table = load_object(self.address.dialect.table)(self, warn)
        return table

    def place(self) -> tuple[str, Mapping[str, object]]:
        return str(self.address.absolute()), {"table": self.table, "key": self.key, "columns": self.columns}

    def __str__(self) -> str:
        return f"{self.address} ({self.table})"


def parse_url(url: str) -> Address:
    """No error quotes the URL, because a password cannot be found in a malformed one."""
    if url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")) not in ("", ":memory:"):
        return SqliteAddress(Path(path).expanduser())
    if not (parts := _SERVER_URL.fullmatch(url)) or int(parts["port"] or 0) > 65535:
        raise ConfigurationError(
            "DATABASE_URL must look like sqlite:///relative.db, sqlite:////absolute.db,"
            " mysql://user:password@host:port/database or postgresql://user:password@host:port/database"
        )
    dialect = _SERVER_SCHEMES[parts["scheme"].lower()]
    user, password, database = (unquote(parts[name] or "") for name in ("user", "password", "database"))
    host, port = unquote(parts["host"].strip("[]")), int(parts["port"] or dialect.port)
    options: dict[str, Any] = dict(parse_qsl(parts["query"] or "", keep_blank_values=True))
    if dialect is _MYSQL:
        options = _mysql_options(options)
    elif not host:
        options.setdefault("host", None)  # To libpq, that is the usual Unix socket.
    return ServerAddress(dialect, host or "localhost", port, database, user, password, options)


def _mysql_options(options: dict[str, Any]) -> dict[str, Any]:
    if options.get("charset") in ("utf8mb4", "utf8"):  # Usual in such URLs, and always so here.
        del options["charset"]
    for name, value in options.items():
        if name not in _MYSQL_OPTIONS:
            raise ConfigurationError(f"Unknown MySQL option {name!r}; there are {', '.join(_MYSQL_OPTIONS)}")
        if name in _MYSQL_FLAGS:
            if value.lower() not in _FLAG_VALUES:
                raise ConfigurationError(f"The MySQL option {name} must be true or false")
            options[name] = _FLAG_VALUES[value.lower()]
    return options


def url_in(options: PipelineSettings) -> str:
    """``DATABASE_URL``, unless that has its default beside ``MYSQL_*`` settings."""
    url = options.text("DATABASE_URL")
    return mysql_url(options) if options["MYSQL_DATABASE"] and url == defaults.DATABASE_URL else url


def mysql_url(options: PipelineSettings) -> str:
    """The URL that the separate ``MYSQL_*`` settings amount to."""
    user, database = (quote(options.text(name), safe="") for name in ("MYSQL_USER", "MYSQL_DATABASE"))
    password = quote("" if options["MYSQL_PASSWORD"] is None else str(options["MYSQL_PASSWORD"]), safe="")
    host, port = options.text("MYSQL_HOST"), int(options.number("MYSQL_PORT", 1))
    if port > 65535:
        raise options.refusal("MYSQL_PORT", "a port number")
    if not re.fullmatch(r"[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*", host):
        raise ConfigurationError("MYSQL_HOST must be a host name or address alone, with no port or scheme")
    return f"mysql://{user}:{password}@[{host}]:{port}/{database}?{urlencode(options.mapping('MYSQL_OPTIONS'))}"
