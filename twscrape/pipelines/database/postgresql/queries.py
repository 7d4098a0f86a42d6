"""``Queries`` for PostgreSQL."""

import json
from collections.abc import Iterator, Mapping, Sequence

from twscrape.pipelines.database.postgresql.types import INTEGERS, cast_for
from twscrape.pipelines.database.queries import END, GAP, NULL, Column, Queries, SideTable, quoted
from twscrape.pipelines.database.values import Values

#: A column's values, as the parameter that ``given_rows`` reads.
encode_column = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class PostgreSqlQueries(Queries):
    TYPES = {
        "serial": "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "integer": "integer",
        "token": 'text COLLATE "C"',
        "text": "text",
        "time": "timestamptz",
    }

    def literal(self, text: str) -> str:
        return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"

    def text_of(self, column: Column) -> str:
        return f'{quoted(column.name)}{"::int" * (column.type == "boolean")}::text COLLATE "C"'

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT to_regclass($1)", [name])[0][0])

    def create(self, table: SideTable) -> None:
        self.execute("SELECT pg_advisory_xact_lock(hashtext('twscrape'), hashtext($1))", [table.name])
        self.execute(f"CREATE TABLE IF NOT EXISTS {table.name} ({self._definition(table)})")
        if table.indexed:
            self.execute(f"CREATE INDEX IF NOT EXISTS {table.name}_index ON {table.name} ({table.indexed})")
        self.execute("COMMIT")

    def column(self, table: SideTable, name: str) -> Column:
        return Column(name, self.TYPES[table.columns[name]].split()[0])

    def append(self, table: SideTable, same: Mapping[str, object], each: Mapping[str, Values]) -> None:
        if not any(each.values()):
            return
        constants = "".join(f", {self.literal(str(value))}" for value in same.values())
        given = given_rows([self.column(table, name).type for name in each], constants)
        updates = ", ".join(f"{name} = excluded.{name}" for name in [*each, *same])
        tail = f" ON CONFLICT ({', '.join(table.primary_key)}) DO UPDATE SET {updates}" if table.primary_key else ""
        sql = f"INSERT INTO {table.name} ({', '.join([*each, *same])}) {given}{tail}"
        self.execute(sql, list(map(encode_column, each.values())))

    def matching(self, key: Sequence[Column], by_column: Sequence[Values]) -> Iterator[tuple[str, Values | None]]:
        if by_column[0]:
            given = given_rows([column.type for column in key], is_for_search=True)
            names = ", ".join(quoted(column.name) for column in key)
            condition = f"{names} = ANY(ARRAY({given}))" if len(key) == 1 else f"({names}) IN ({given})"
            yield condition, list(map(encode_column, by_column))

    def _joined(self, expressions: Sequence[str]) -> str:
        return f"string_agg(array_to_string(ARRAY[{', '.join(expressions)}], '{GAP}', '{NULL}'), '{END}')"


def given_rows(types: Sequence[str], more: str = "", *, is_for_search: bool = False) -> str:
    """A SELECT of the rows whose columns are the parameters. ``more`` follows the columns."""
    places = range(1, len(types) + 1)
    # An integer is read as a numeric, for which its column's index could not be searched.
    casts = [cast_for(kind) + "::bigint" * (is_for_search and kind in INTEGERS) for kind in types]
    columns = [f"c{at}::{cast}" for at, cast in enumerate(casts, 1)]
    return (
        f"SELECT {', '.join(columns)}{more}"
        f" FROM ROWS FROM ({', '.join(f'json_array_elements_text(${at}::json)' for at in places)})"
        f" AS given ({', '.join(f'c{at}' for at in places)})"
    )
