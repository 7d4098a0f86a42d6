"""Reading and changing the shape of a MySQL table.

In our own tables the unique key is an invisible SHA-256 of the key columns. An index on the
columns themselves would be too short for a long URL, and would ignore trailing spaces.
"""

import json
from collections import defaultdict
from collections.abc import Sequence

from twscrape.pipelines.database.mysql_connection import MySqlConnection
from twscrape.pipelines.database.mysql_types import TEXT, UNDECIDED
from twscrape.pipelines.database.table import OWNER_MARK, Column, Schema, has_owner_mark

_ID, _KEY = "_twscrape_id", "_twscrape_key"
_NO_VALUE_YET = "No value yet: twscrape sets the type when one comes"
_TABLE = """SELECT table_comment, transactions FROM information_schema.tables
    LEFT JOIN information_schema.engines USING (engine) WHERE table_schema = DATABASE() AND table_name = %s"""


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def describe(connection: MySqlConnection, table: str, key: Sequence[str]) -> Schema:
    if not (found := connection.query(_TABLE, [table])):
        return Schema()
    comment, transactions = found[0]
    described = connection.query(f"SHOW FULL COLUMNS FROM {quoted(table)}")
    columns = {name.lower(): Column(name, _type(kind, note)) for name, kind, *_, note in described}
    collations = {name.lower(): collation for name, _, collation, *_ in described}
    wanted = {name.lower() for name in key}
    hashed = next((set(json.loads(note)) for name, *_, note in described if name == _KEY), None)
    unique_keys = _unique_keys(connection, table)
    matching = [parts for parts in unique_keys if parts.keys() == wanted]
    return Schema(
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
    )


def _type(declared: str, comment: str) -> str:
    return UNDECIDED if comment == _NO_VALUE_YET else declared.replace("bigint(20)", "bigint")


def _unique_keys(connection: MySqlConnection, table: str) -> list[dict[str, int | None]]:
    """Each key as its columns, with how much of each it looks at."""
    keys: dict[str, dict[str, int | None]] = defaultdict(dict)
    for _, non_unique, name, _, column, _, _, prefix, *_ in connection.query(f"SHOW INDEX FROM {quoted(table)}"):
        if not non_unique:
            keys[name][(column or "").lower()] = prefix
    return list(keys.values())


def creation(table: str, columns: Sequence[Column], key: Sequence[str], connection: MySqlConnection) -> str:
    parts = [_definition(column, key) for column in columns]
    parts.append(f"{_ID} BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")
    if key:
        parts += _key_parts(key, connection)
    return f"CREATE TABLE {quoted(table)} ({', '.join(parts)}) ENGINE=InnoDB CHARSET=utf8mb4 COMMENT '{OWNER_MARK}'"


def keying(table: str, key: Sequence[str], schema: Schema, connection: MySqlConnection) -> str:
    missing = [_definition(Column(name, UNDECIDED), key) for name in key if name.lower() not in schema.columns]
    return f"ALTER TABLE {quoted(table)} " + ", ".join(f"ADD {part}" for part in missing + _key_parts(key, connection))


def _key_parts(key: Sequence[str], connection: MySqlConnection) -> list[str]:
    hashes = ", ".join(f"SHA2({quoted(name)}, 256)" for name in key)
    note = connection.bind("%s", [json.dumps([name.lower() for name in key])])
    column = f"{_KEY} BINARY(32) AS (UNHEX(SHA2(CONCAT({hashes}), 256))) STORED INVISIBLE COMMENT {note}"
    return [column, f"UNIQUE ({_KEY})"]


def alteration(table: str, columns: Sequence[Column], key: Sequence[str], schema: Schema) -> str:
    changes = [f"{'MODIFY' if c.name.lower() in schema.columns else 'ADD'} {_definition(c, key)}" for c in columns]
    return f"ALTER TABLE {quoted(table)} {', '.join(changes)}"


def _definition(column: Column, key: Sequence[str]) -> str:
    if column.type == UNDECIDED:
        return f"{quoted(column.name)} {TEXT} COMMENT '{_NO_VALUE_YET}'"
    is_text_key = column.type == TEXT and column.name.lower() in map(str.lower, key)
    return f"{quoted(column.name)} {column.type}{' COLLATE utf8mb4_bin' if is_text_key else ''}"
