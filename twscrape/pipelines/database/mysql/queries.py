"""``Queries`` for MySQL and MariaDB."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from secrets import token_hex

from twscrape.pipelines.database.mysql.connection import MySqlConnection
from twscrape.pipelines.database.mysql.schema import quoted
from twscrape.pipelines.database.queries import Column, Queries, Rows, SideTable
from twscrape.pipelines.database.table import NUMERIC_TYPE
from twscrape.pipelines.database.values import Values

_BYTES = ("blob", "binary", "bit")
# With many more, the optimiser gives up on the index.
KEYS_AT_ONCE = 500
_GAP, _NULL = "\x1f", f"\x1e{token_hex(4)}"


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
        if not (rows := list(zip(*each.values(), strict=True))):
            return
        head = f"INSERT INTO {table.name} ({', '.join([*same, *each])}) VALUES "
        updates = ", ".join(f"{name} = VALUES({name})" for name in [*same, *each])
        tail = f" ON DUPLICATE KEY UPDATE {updates}" if table.primary_key else ""
        opening = self._server.bind("(" + "%s," * len(same), list(same.values()))
        for statement in self._server.statements(head, [opening + row[1:] for row in self._server.tuples(rows)], tail):
            self._server.query(statement)

    def texts(self, expressions: Sequence[str], source: str, parameters: Values | None = None) -> Rows:
        # As one value, since PyMySQL takes longer to read a row than to write one.
        fields = ", ".join(f"IFNULL({expression}, '{_NULL}')" for expression in expressions)
        joined = f"GROUP_CONCAT(CONCAT_WS('{_GAP}', {fields}, '') SEPARATOR '')"
        ((count, text),) = self.execute(f"SELECT count(*), {joined} FROM {source}")
        values: list[str | None] = [*(text or "").split(_GAP)]
        if values.pop() or len(values) != count * len(expressions) or self._server.has_warned:
            return super().texts(expressions, source)  # A value holds the gap, or the server has cut the text short.
        if _NULL in (text or ""):
            values = [None if value == _NULL else value for value in values]
        return list(zip(*[iter(values)] * len(expressions), strict=True))

    def matching(self, key: Sequence[Column], rows: Rows) -> Iterator[tuple[str, Values | None]]:
        names = ", ".join(quoted(column.name) for column in key)
        for start in range(0, len(rows), KEYS_AT_ONCE):
            columns = map(_comparable, key, zip(*rows[start : start + KEYS_AT_ONCE], strict=True))
            yield f"({names}) IN ({','.join(self._server.tuples(list(zip(*columns, strict=True))))})", None


def _comparable(column: Column, values: Values) -> Values:
    """Given a number, the server would read every text in the column as a number."""
    if NUMERIC_TYPE.match(column.type) or column.type.startswith("bit") or set(map(type, values)) == {str}:
        return values
    return [str(+value) if type(value) in (bool, int, float) else value for value in values]
