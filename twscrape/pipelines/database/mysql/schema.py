"""Reading and changing the shape of a MySQL table.

In our own tables the unique key is an invisible SHA-256 of the key columns. An index on the
columns themselves would be too short for a long URL, and would ignore trailing spaces, so
that one serves only for joins and searches.

An InnoDB row has room for about 190 text columns. Past that, a new column is virtual, and
reads its text from one invisible JSON column.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from twscrape.pipelines.database.changes.format import STAMPS
from twscrape.pipelines.database.mysql.connection import MySqlConnection
from twscrape.pipelines.database.mysql.types import TEXT
from twscrape.pipelines.database.queries import Column
from twscrape.pipelines.database.server import NO_VALUE_YET, UNDECIDED
from twscrape.pipelines.database.table import OWNER_MARK, Schema, has_owner_mark

OVERFLOW = "_twscrape_overflow"

_ID, _KEY, _LOOKUP = "_twscrape_id", "_twscrape_key", "_twscrape_lookup"
_OVERFLOWED = f"Kept in {OVERFLOW}"
# Of a row's 8,126 bytes. The rest is for InnoDB, for our own columns, and for widening.
_ROW_BYTES = 7600
_LOOKUP_CHARACTERS, LOOKUP_CHARACTERS_OF_ONE = 700, 191
_TABLE = """SELECT table_comment, transactions FROM information_schema.tables
    LEFT JOIN information_schema.engines USING (engine) WHERE table_schema = DATABASE() AND table_name = %s"""

#: An index's columns, with how much of each it looks at.
_Parts = dict[str, int | None]


@dataclass
class MySqlSchema(Schema):
    #: The lower-cased names of the virtual columns that read from ``OVERFLOW``.
    overflowed: set[str] = field(default_factory=set)
    #: The names of the indexes that begin with the columns of ITEM_KEY.
    lookups: list[str] = field(default_factory=list)
    #: The names of our two indexes on the key, if the table has both.
    own_indexes: Sequence[str] = ()


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def slot_of(name: str) -> str:
    """A column's key in ``OVERFLOW``, which needs no quoting in a JSON path."""
    return "c" + sha256(name.lower().encode(errors="replace")).hexdigest()[:16]


def describe(connection: MySqlConnection, table: str, key: Sequence[str]) -> MySqlSchema:
    if not (found := connection.query(_TABLE, [table])):
        return MySqlSchema()
    comment, transactions = found[0]
    described = connection.query(f"SHOW FULL COLUMNS FROM {quoted(table)}")
    columns = {
        name.lower(): Column(name, _type(kind, note), "auto_increment" in extra)
        for name, kind, *_, extra, _, note in described
    }
    collations = {name.lower(): collation for name, _, collation, *_ in described}
    wanted = {name.lower() for name in key}
    hashed = next((set(json.loads(note)) for name, *_, note in described if name == _KEY), None)
    indexes, unique_keys = _indexes(connection, table)
    matching = [parts for parts in unique_keys if parts.keys() == wanted]
    return MySqlSchema(
        columns=columns,
        is_ours=has_owner_mark(comment),
        has_unique_key=bool(matching) or (hashed == wanted and {_KEY: None} in unique_keys),
        own_key=sorted(hashed or ()),
        loose_key_parts=[
            f"{name} ({f'first {prefix} characters' if prefix else collations[name]})"
            for parts in matching
            for name, prefix in parts.items()
            if prefix or not (collations[name] or "_bin").endswith("_bin")
        ],
        is_transactional=transactions != "NO",
        overflowed={name.lower() for name, *_, note in described if note == _OVERFLOWED},
        own_indexes=(_LOOKUP, _KEY) if hashed == wanted and indexes.keys() >= {_LOOKUP, _KEY} else (),
        lookups=[name for name, parts in indexes.items() if set(list(parts)[: len(wanted)]) == wanted],
    )


def _type(declared: str, comment: str) -> str:
    return UNDECIDED if comment == NO_VALUE_YET else declared.replace("bigint(20)", "bigint")


def _indexes(connection: MySqlConnection, table: str) -> tuple[dict[str, _Parts], list[_Parts]]:
    """All of them by name, and the unique ones."""
    indexes: dict[str, _Parts] = defaultdict(dict)
    unique = set()
    for _, non_unique, name, _, column, _, _, prefix, *_ in connection.query(f"SHOW INDEX FROM {quoted(table)}"):
        indexes[name][(column or "").lower()] = prefix
        if not non_unique:
            unique.add(name)
    return indexes, [parts for name, parts in indexes.items() if name in unique]


def creation(table: str, columns: Sequence[Column], key: Sequence[str], connection: MySqlConnection) -> str:
    parts = _new_columns(columns, key, MySqlSchema())
    parts.append(f"{_ID} BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")
    if key:
        parts += [*_key_parts(key, connection), _lookup(key, columns)]
    return f"CREATE TABLE {quoted(table)} ({', '.join(parts)}) ENGINE=InnoDB CHARSET=utf8mb4 COMMENT '{OWNER_MARK}'"


def keying(table: str, key: Sequence[str], schema: Schema, connection: MySqlConnection) -> str:
    missing = [_definition(Column(name, UNDECIDED), key) for name in key if name.lower() not in schema.columns]
    return f"ALTER TABLE {quoted(table)} " + ", ".join(f"ADD {part}" for part in missing + _key_parts(key, connection))


def indexing(table: str, key: Sequence[str], schema: Schema) -> str:
    return f"ALTER TABLE {quoted(table)} ADD {_lookup(key, list(schema.columns.values()))}"


def alteration(table: str, columns: Sequence[Column], key: Sequence[str], schema: MySqlSchema) -> str:
    widened = [column for column in columns if column.name.lower() in schema.columns]
    changes = [f"MODIFY {_definition(column, key)}" for column in widened]
    changes += [f"ADD {part}" for part in _new_columns([c for c in columns if c not in widened], key, schema)]
    if _LOOKUP in schema.lookups and any(_is_in(column, key) for column in widened):
        changes = [f"DROP KEY {_LOOKUP}", *changes, f"ADD {_lookup(key, [*schema.columns.values(), *widened])}"]
    return f"ALTER TABLE {quoted(table)} {', '.join(changes)}"


def _key_parts(key: Sequence[str], connection: MySqlConnection) -> list[str]:
    hashes = ", ".join(f"SHA2({quoted(name)}, 256)" for name in key)
    note = connection.bind("%s", [json.dumps([name.lower() for name in key])])
    column = f"{_KEY} BINARY(32) AS (UNHEX(SHA2(CONCAT({hashes}), 256))) STORED INVISIBLE COMMENT {note}"
    return [column, f"UNIQUE ({_KEY})"]


def hashed_key_in(texts: Sequence[str], connection: MySqlConnection) -> str:
    """A condition for a key of one text column. It must agree with ``_key_parts``."""
    return f"{_KEY} IN ({','.join(connection.tuples([texts], form='UNHEX(SHA2(SHA2({},256),256))'))})"


def _lookup(key: Sequence[str], columns: Sequence[Column]) -> str:
    by_name = {column.name.lower(): column for column in columns}
    prefix = f"({min(_LOOKUP_CHARACTERS // len(key), LOOKUP_CHARACTERS_OF_ONE)})"
    return f"KEY {_LOOKUP} ({', '.join(quoted(name) + prefix * _is_long(by_name[name.lower()]) for name in key)})"


def _new_columns(columns: Sequence[Column], key: Sequence[str], schema: MySqlSchema) -> list[str]:
    used = sum(_bytes_in_row(column) for name, column in schema.columns.items() if name not in schema.overflowed)
    has_overflow, parts = OVERFLOW in schema.columns, []
    for column in columns:
        used += _bytes_in_row(column)
        if used <= _ROW_BYTES or _is_in(column, [*key, *STAMPS]):
            parts.append(_definition(column, key))
            continue
        if not has_overflow:
            parts.append(f"{OVERFLOW} {TEXT} INVISIBLE")
            has_overflow = True
        slot = f"JSON_EXTRACT({OVERFLOW}, '$.{slot_of(column.name)}')"
        text = f"IF(JSON_TYPE({slot}) = 'NULL', NULL, JSON_UNQUOTE({slot}))"
        parts.append(f"{quoted(column.name)} {TEXT} AS ({text}) VIRTUAL COMMENT '{_OVERFLOWED}'")
    return parts


def _bytes_in_row(column: Column) -> int:
    """At most. InnoDB moves a text out of the row only if it has over 40."""
    return 41 if _is_long(column) else 31 if column.type.startswith("decimal") else 9


def _is_long(column: Column) -> bool:
    return column.type == UNDECIDED or column.type.endswith(("text", "blob"))


def _is_in(column: Column, key: Sequence[str]) -> bool:
    return column.name.lower() in map(str.lower, key)


def _definition(column: Column, key: Sequence[str]) -> str:
    if column.type == UNDECIDED:
        return f"{quoted(column.name)} {TEXT} COMMENT '{NO_VALUE_YET}'"
    is_text_key = column.type == TEXT and _is_in(column, key)
    return f"{quoted(column.name)} {column.type}{' COLLATE utf8mb4_bin' if is_text_key else ''}"
