"""``Queries`` for MySQL and MariaDB."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from twscrape.pipelines.database.mysql.connection import MySqlConnection
from twscrape.pipelines.database.mysql.schema import quoted
from twscrape.pipelines.database.queries import END, GAP, NULL, Column, Queries, SideTable, as_lines
from twscrape.pipelines.database.table import NUMERIC_TYPE
from twscrape.pipelines.database.values import Values

_BYTES = ("blob", "binary", "bit")
# With many more, the optimiser gives up on the index.
KEYS_AT_ONCE = 500


class MySqlQueries(Queries):
    TYPES = {
        "serial": "BIGINT AUTO_INCREMENT PRIMARY KEY",
        "integer": "INT",
        "token": "VARCHAR(64)",
        "text": "LONGTEXT",
        "time": "DATETIME(6)",
    }

    def __init__(self, server: MySqlConnection) -> None:
        super().__init__(server.query)
        self._server = server

    def quoted(self, name: str) -> str:
        return quoted(name)

    def literal(self, text: str) -> str:
        return str(self._server.bind("%s", [text]))

    def moment(self, utc: datetime) -> str:
        return f"{utc:%Y-%m-%d %H:%M:%S.%f}"

    def text_of(self, column: Column) -> str:
        if column.type.partition("(")[0].endswith(_BYTES):
            return f"CONCAT(CHAR(92 USING utf8mb4), 'x', LOWER(HEX({quoted(column.name)})))"
        return f"CAST({quoted(column.name)} AS CHAR)"

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = %s"
        return bool(self.execute(sql, [name]))

    def create(self, table: SideTable) -> None:
        parts = self._definition(table) + (f", KEY ({table.indexed})" if table.indexed else "")
        self.execute(f"CREATE TABLE IF NOT EXISTS {table.name} ({parts}) ENGINE=InnoDB COLLATE=utf8mb4_bin")

    def append(self, table: SideTable, same: Mapping[str, object], each: Mapping[str, Values]) -> None:
        if not any(each.values()):
            return
        head = f"INSERT INTO {table.name} ({', '.join([*same, *each])}) VALUES "
        updates = ", ".join(f"{name} = VALUES({name})" for name in [*same, *each])
        tail = f" ON DUPLICATE KEY UPDATE {updates}" if table.primary_key else ""
        for statement in self._server.statements(head, self._server.tuples(each.values(), same.values()), tail):
            self._server.query(statement)

    def lines(self, expressions: Sequence[str], source: str, parameters: Values | None = None) -> list[str]:
        lines = super().lines(expressions, source)
        if not self._server.has_warned:
            return lines
        rows = self.execute(f"SELECT {', '.join(expressions)} FROM {source}")  # The server has cut the text short.
        return as_lines(zip(*rows, strict=True))

    def _joined(self, expressions: Sequence[str]) -> str:
        fields = ", ".join(f"IFNULL({expression}, '{NULL}')" for expression in expressions)
        return f"GROUP_CONCAT(CONCAT_WS('{GAP}', {fields}) SEPARATOR '{END}')"

    def matching(self, key: Sequence[Column], by_column: Sequence[Values]) -> Iterator[tuple[str, Values | None]]:
        names = ", ".join(quoted(column.name) for column in key)
        for start in range(0, len(by_column[0]), KEYS_AT_ONCE):
            columns = map(_comparable, key, (values[start : start + KEYS_AT_ONCE] for values in by_column))
            yield f"({names}) IN ({','.join(self._server.tuples(columns))})", None


def _comparable(column: Column, values: Values) -> Values:
    """Given a number, the server would read every text in the column as a number."""
    if NUMERIC_TYPE.match(column.type) or column.type.startswith("bit") or set(map(type, values)) == {str}:
        return values
    return [str(+value) if type(value) in (bool, int, float) else value for value in values]
