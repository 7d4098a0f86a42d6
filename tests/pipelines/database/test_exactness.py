"""A value is stored as it is, or its row is rejected. Users' own columns, on every dialect that has their type."""

from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest
from pytest_twisted import ensureDeferred

from tests.pipelines.database.harness import dialect_of, records, store

DAY, NOON = date(2024, 5, 12), datetime(2024, 5, 12, 12)
NOON_IN_UTC = datetime(2024, 5, 12, 14, tzinfo=timezone(timedelta(hours=2)))
NO_DATES = ["12.05.24", "05/12/2024", "240512", 240512, "2024-02-30", "today", "", time(12, 5, 24), True]
DAYS = [(value, DAY) for value in (DAY, "2024-05-12", " 2024/5/12", "20240512")]
NOONS = [(value, NOON) for value in (NOON, NOON_IN_UTC, "2024-05-12 12:00", "2024-05-12T14:00:00+02:00")]
NOONS.append(("2024-05-12T12:00:00.5Z", NOON.replace(microsecond=500_000)))
NO_TIMES = ["1230", 1230, NOON, time(12, tzinfo=timezone.utc)]

# The dialects, the column's type, pairs of what is given and what is read back, and what is rejected.
COLUMNS = [
    ("sqlite", "STRING", [("7", 7), ("a7", "a7"), ("1.5", 1.5), (7, 7)], ["007", "1.10", "1e3", " 7", "+7", "7.0"]),
    ("sqlite", "DATE", [("12.05.24", "12.05.24"), (DAY, "2024-05-12")], ["05.20"]),
    ("sqlite", "POINT", [("7", 7)], ["07"]),
    ("sqlite", "TEXT", [("007", "007"), (0.1 + 0.2, "0.30000000000000004")], []),
    ("mysql postgresql", "DATE", DAYS, NO_DATES),
    ("mysql", "DATETIME(6)", NOONS, NO_DATES),
    ("postgresql", "TIMESTAMP", NOONS, NO_DATES),
    ("mysql", "TIME", [("12:30", timedelta(hours=12.5)), (time(1), timedelta(hours=1))], NO_TIMES),
    ("postgresql", "TIME", [("12:30", time(12, 30))], NO_TIMES),
    ("mysql", "YEAR", [(2024, 2024), ("1999", 1999)], [24, "24", 0]),
    ("mysql", r"ENUM('5', 'it''s', '1', 'a\\b')", [(1, "1"), ("it's", "it's"), ("a\\b", "a\\b")], [2, "2", "IT'S"]),
    ("mysql", "SET('a', 'b', '1')", [("a,b", "a,b"), (1, "1"), ("", "")], [3, "3"]),
    ("mysql", "BIT(8)", [(1, b"\x01")], ["1"]),
    ("mysql", "BINARY(2)", [(b"ab", b"ab")], [b"a"]),
    ("mysql postgresql", "VARCHAR(3)", [("ab ", "ab "), ("", ""), (True, "1")], ["abc ", "abcd", b"\xff"]),
    ("mysql postgresql", "CHAR(2)", [("ab", "ab")], ["a ", "abc"]),
    ("mysql postgresql", "INT", [(Decimal("2.00"), 2), ("05", 5), (True, 1)], [1.5, "1.5", "many", 2**40]),
    ("mysql postgresql", "NUMERIC(5,2)", [("1.5", Decimal("1.5"))], ["nan", Decimal("0.125"), 1000]),
    ("mysql", "VARCHAR(5)", [(1.25, "1.25"), (2.0, "2"), (1e20, "1e20")], [1.23456789, 123456789.0]),
    ("postgresql", "NAME", [("a" * 63, "a" * 63)], ["a" * 64]),
    ("postgresql", '"char"', [("a", "a")], ["ab", "é"]),
    ("postgresql", "OID", [(7, 7)], [-1]),
    ("postgresql", "INTERVAL", [("2 days", timedelta(2)), (timedelta(hours=1), timedelta(hours=1))], [30, "30"]),
    ("postgresql", "TIMETZ", [("12:30+00", time(12, 30, tzinfo=timezone.utc))], ["now", NOON]),
    ("postgresql", "NUMERIC(5,-2)", [(1200, 1200)], [1250]),
    ("postgresql", "REAL", [(Decimal("1.25"), 1.25)], [Decimal("12345.67"), "inf"]),
    ("postgresql", "MONEY", [(Decimal("1.25"), "$1.25")], [Decimal("1.255")]),
    ("postgresql", "TEXT", [('"\\{,}\n😀', '"\\{,}\n😀'), ("NULL", "NULL")], ["a\0b"]),
    ("postgresql", "BYTEA", [(b"\\x\0", b"\\x\0"), ("\\x41", b"\\x41")], []),
    ("postgresql", "JSONB", [({"a": [1]}, '{"a": [1]}'), (True, "true")], ["not JSON", ["\0"]]),
    ("postgresql", "VARCHAR(4)[]", [(['"\\,', None, "NULL"], ['"\\,', None, "NULL"]), ([], [])], [["abcde"], "{a}"]),
    ("postgresql", "INT[]", [([1, 2], [1, 2])], [[1.5]]),
    ("postgresql", "short", [("abc", "abc")], ["abcd"]),
    ("postgresql", "size", [("1", "1"), (1, "1")], [2]),
]
CASES = [
    pytest.param(dialect, *case, id=f"{dialect}-{case[0]}", marks=[] if dialect == "sqlite" else [pytest.mark.once])
    for dialects, *case in COLUMNS
    for dialect in dialects.split()
]


@pytest.mark.parametrize(("database", "column_type", "kept", "refused"), CASES, indirect=["database"])
@ensureDeferred
async def test_a_users_column(database, column_type, kept, refused):
    if column_type in ("short", "size"):
        database.query("CREATE DOMAIN short AS VARCHAR(3); CREATE TYPE size AS ENUM ('5', '1')")
    database.query(f"CREATE TABLE items (url INT PRIMARY KEY, value {column_type})")
    values = [*refused, *(given for given, _ in kept), None]
    await store(database, [{"url": at, "value": value} for at, value in enumerate(values)])
    assert sorted(record["item"]["url"] for record in records()) == list(range(len(refused))), records()
    assert database.query("SELECT value FROM items ORDER BY url") == [*((read,) for _, read in kept), (None,)]


@pytest.mark.parametrize("column_type", ["STRING", "INTEGER", "NUMERIC", "REAL"])
@ensureDeferred
async def test_sqlite_merges_no_keys_by_affinity(sqlite_database, column_type):
    sqlite_database.query(f"CREATE TABLE items (url {column_type} UNIQUE, n)")
    ledger = await store(sqlite_database, [{"url": key, "n": key} for key in ("7", "007", "7e0", "+7")])
    assert (ledger.stored, ledger.rejected) == (1, 3)
    assert sqlite_database.query("SELECT * FROM items") == [(7, "7")]


@ensureDeferred
async def test_a_strict_sqlite_table_keeps_text_in_any_column(sqlite_database):
    sqlite_database.query("CREATE TABLE items (url ANY UNIQUE) STRICT")
    await store(sqlite_database, [{"url": "007"}, {"url": "7"}])
    assert sqlite_database.query("SELECT * FROM items") == [("007",), ("7",)]


def create_numbered(database):
    kinds = {"sqlite": "INTEGER", "mysql": "INT AUTO_INCREMENT", "postgresql": "SERIAL"}
    database.query(f"CREATE TABLE items (id {kinds[dialect_of(database)]} PRIMARY KEY, url VARCHAR(9) UNIQUE)")


@ensureDeferred
async def test_an_auto_numbered_key_is_the_items_own(database):
    create_numbered(database)
    items = [{"url": "keyless"}, {"id": "", "url": "blank"}, *({"id": n, "url": str(n)} for n in range(3))]
    ledger = await store(database, items, ITEM_KEY="id")
    assert database.query("SELECT * FROM items ORDER BY id") == [(0, "0"), (1, "1"), (2, "2")]
    assert (ledger.stored, ["the key is missing" in record["reason"] for record in records()]) == (3, [True, True])


@ensureDeferred
async def test_an_auto_numbered_column_beside_the_key_still_counts(database):
    create_numbered(database)
    await store(database, [{"url": "a"}, {"url": "b"}])
    assert database.query("SELECT * FROM items ORDER BY id") == [(1, "a"), (2, "b")]


@ensureDeferred
async def test_a_wide_row_is_stored_and_updated(database):
    def wide(url, text):
        return {"url": url} | {f"field {n}": f"{n} {text}".ljust(40 if n % 9 else 400, ".") for n in range(210)}

    first, second = wide("a", 'é"\\'), wide("b", "other") | {"field 209": None}
    patch = {"url": "a", "field 0": "new", "field 207": "null", "field 208": None, "late": "😀"}
    assert (await store(database, [first, second])).stored == 2
    assert (await store(database, [patch])).stored == 1
    expected = [tuple((first | patch).values()), (*second.values(), None)]
    assert database.query("SELECT * FROM items ORDER BY url") == expected


@ensureDeferred
async def test_a_field_name_with_an_emoji(database):
    for stars in (4, 5):
        ledger = await store(database, [{"id🔑": "a", "rating🌟": stars, "rating🔥": 1}], ITEM_KEY="id🔑")
    assert database.query("SELECT * FROM items") == [("a", 5, 1)]
    is_mysql = database.url.startswith("mysql")
    assert database.query(f"SELECT `rating{'u1f31f' if is_mysql else '🌟'}` FROM items") == [(5,)]
    assert any("'ratingu1f31f'" in note for note in ledger.notes) == is_mysql
