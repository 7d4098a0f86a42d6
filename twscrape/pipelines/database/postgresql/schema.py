"""Reading and changing the shape of a PostgreSQL table.

Our own tables begin with an ordinary unique index on the key. An entry in one holds about 2,700 bytes, so when a
longer key comes, the index is made again on the SHA-256 of the key's text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

from twscrape.pipelines.database.errors import BadRow, DatabaseError
from twscrape.pipelines.database.postgresql.connection import PostgreSqlConnection
from twscrape.pipelines.database.postgresql.types import TEXT
from twscrape.pipelines.database.queries import Column, quoted
from twscrape.pipelines.database.server import NO_VALUE_YET, UNDECIDED
from twscrape.pipelines.database.table import OWNER_MARK, Schema, has_owner_mark

#: The server cuts a longer name short.
MAX_NAME_BYTES = 63

_OWN_INDEX = "_twscrape_key_"
_KEY_PART = re.compile(r'(?P<digest>sha256\((?:decode\(replace\()?)?(?:"(?P<quoted>(?:[^"]|"")+)"|(?P<bare>\w+))')
_TABLE = "SELECT oid, obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1)"
# A domain counts as the type that it is made from.
_COLUMNS = """WITH RECURSIVE typed AS (
        SELECT attnum, atttypid AS type, atttypmod AS size FROM pg_attribute
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT attnum, typbasetype, typtypmod FROM typed JOIN pg_type ON oid = type AND typtype = 'd'
    )
    SELECT attname::text, format_type(type, size), col_description(attrelid, attnum),
        attidentity <> '' OR coalesce(pg_get_expr(adbin, adrelid) LIKE 'nextval(%', false),
        CASE WHEN typname = 'citext' THEN 'citext' WHEN NOT collisdeterministic THEN 'COLLATE ' || collname END
    FROM typed JOIN pg_type ON pg_type.oid = type AND typtype <> 'd' JOIN pg_attribute USING (attnum)
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    LEFT JOIN pg_collation ON pg_collation.oid = attcollation
    WHERE attrelid = $1 ORDER BY attnum"""
_UNIQUE_INDEXES = """SELECT relname::text, indexrelid::regclass::text, indexprs IS NULL,
        ARRAY(SELECT pg_get_indexdef(indexrelid, at, false) FROM generate_series(1, indnkeyatts) at),
        pg_get_indexdef(indexrelid) LIKE '%) NULLS NOT DISTINCT%'
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    WHERE indrelid = $1 AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL"""


@dataclass
class PostgreSqlSchema(Schema):
    #: The unique index that we gave the table, as SQL names it.
    own_index: str | None = None
    #: The lower-cased names of the columns whose SHA-256 it holds.
    digested: set[str] = field(default_factory=set)


def describe(connection: PostgreSqlConnection, table: str, key: Sequence[str]) -> PostgreSqlSchema:
    if not (found := connection.query(_TABLE, [quoted(table)])):
        return PostgreSqlSchema()
    oid, comment = found[0]
    schema = PostgreSqlSchema(is_ours=has_owner_mark(comment or ""), has_unique_key=False)
    wanted = {name.lower() for name in key}
    loose_parts = []
    for name, kind, note, is_numbered, looseness in connection.query(_COLUMNS, [oid]):
        if twin := schema.columns.get(name.lower()):
            raise DatabaseError(f"the columns {twin.name!r} and {name!r} differ only in case; rename one")
        schema.columns[name.lower()] = Column(name, UNDECIDED if note == NO_VALUE_YET else kind, is_numbered)
        if looseness and name.lower() in wanted:
            loose_parts.append(f"{name} ({looseness})")
    for name, in_sql, is_plain, parts, merges_nulls in connection.query(_UNIQUE_INDEXES, [oid]):
        if not (is_plain or name.startswith(_OWN_INDEX)):
            continue
        columns = dict(map(_column_of, parts))
        if name.startswith(_OWN_INDEX):
            schema.own_index, schema.own_key = in_sql, list(columns)
        if columns.keys() == wanted:
            schema.has_unique_key = True
            schema.digested |= {column for column, is_digested in columns.items() if is_digested}
            schema.loose_key_parts = loose_parts + [f"{name} (NULLS NOT DISTINCT)"] * merges_nulls
    return schema


def _column_of(part: str) -> tuple[str, bool]:
    found = _KEY_PART.match(part)
    assert found
    return (found["bare"] or found["quoted"].replace('""', '"')).lower(), bool(found["digest"])


def key_parts(key: Sequence[Column], digested: set[str]) -> str:
    return ", ".join(_digest(column) if column.name.lower() in digested else quoted(column.name) for column in key)


def _digest(column: Column) -> str:
    # Not convert_to, which an index may not use.
    as_bytes = f"decode(replace({quoted(column.name)}, chr(92), repeat(chr(92), 2)), 'escape')"
    return f"sha256({quoted(column.name) if column.type == 'bytea' else as_bytes})"


def keying(table: str, key: Sequence[Column], digested: set[str]) -> str:
    # A table that was renamed keeps its index's name.
    return f"CREATE UNIQUE INDEX {_OWN_INDEX}{uuid4().hex} ON {quoted(table)} ({key_parts(key, digested)})"


def digesting(table: str, key: Sequence[Column], names: set[str], schema: PostgreSqlSchema) -> Iterator[str]:
    """The statements that give the table our unique index, with the SHA-256 of these columns in it."""
    if schema.own_index:
        yield f"DROP INDEX {schema.own_index}"
    yield keying(table, key, schema.digested | names)
    for column in key:
        if column.name.lower() in names:  # Joins and searches still want an index on the column itself.
            yield f"CREATE INDEX ON {quoted(table)} USING hash ({quoted(column.name)})"


def changing(table: str, columns: Sequence[Column], schema: Schema) -> Iterator[str]:
    """The statements that create the table with these columns, or add and widen them."""
    for column in columns:
        if len(column.name.encode(errors="replace")) > MAX_NAME_BYTES:
            raise BadRow(f"{column.name!r} is too long for a column's name; rename it in DATABASE_COLUMNS")
    if not schema.columns:
        yield f"CREATE TABLE {quoted(table)} ()"
        yield f"COMMENT ON TABLE {quoted(table)} IS '{OWNER_MARK}'"
    yield f"ALTER TABLE {quoted(table)} " + ", ".join(_change(c, schema.columns.get(c.name.lower())) for c in columns)
    for column in columns:
        old = schema.columns.get(column.name.lower(), column)
        if UNDECIDED in (old.type, column.type):
            comment = f"'{NO_VALUE_YET}'" if column.type == UNDECIDED else "NULL"
            yield f"COMMENT ON COLUMN {quoted(table)}.{quoted(column.name)} IS {comment}"


def _change(column: Column, old: Column | None) -> str:
    name, new_type = quoted(column.name), TEXT if column.type == UNDECIDED else column.type
    if old is None:
        return f"ADD {name} {new_type}"
    # By way of text, since the direct cast from a float keeps only 15 digits.
    return f"ALTER {name} TYPE {new_type} USING {name}{'::int' * (old.type == 'boolean')}::text::{new_type}"
