"""Moves what a release stored into the repository and out again.

Stored files name their folder, the proxy's port and the machine's boot, so a sample has a mark in place of each.
To that end databases are kept as dumps.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import redis

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_DUMP = ".dump"
_PRAGMAS = ("application_id", "user_version", "journal_mode")
_LEFT_OUT = ("*_spider.py", "*.pyc", "log", "pages.json", "*-wal", "*-shm", "*-journal")


def _marks(folder, site):
    boot = _BOOT_ID.read_bytes().strip() if _BOOT_ID.exists() else b""
    return {b"@FOLDER@": bytes(folder), b"@SITE@": site.url("").encode(), b"@BOOT@": boot}


def pack(folder, sample, site):
    for file in sorted(folder.rglob("*")):
        if not file.is_file() or any(file.match(pattern) for pattern in _LEFT_OUT):
            continue
        name, content = str(file.relative_to(folder)), file.read_bytes()
        if content.startswith(b"SQLite format 3"):
            name, content = name + _DUMP, _dump_sqlite(file).encode()
        for mark, value in _marks(folder, site).items():
            content = content.replace(value or mark, mark)
        _write(sample / name, content)


def unpack(sample, folder, site):
    for file in filter(lambda path: path.is_file(), sample.rglob("*")):
        target, content = folder / file.relative_to(sample), file.read_bytes()
        for mark, value in _marks(folder, site).items():
            content = content.replace(mark, value)
        if file.suffix == _DUMP:
            _write(target.with_suffix(""), b"")
            with closing(sqlite3.connect(target.with_suffix(""))) as database:
                database.executescript(content.decode())
        else:
            _write(target, content)


def _write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _dump_sqlite(file):
    with closing(sqlite3.connect(file)) as database:
        pragmas = [f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};" for name in _PRAGMAS]
        return "\n".join([*pragmas, *database.iterdump(), ""])


def dump_redis(url, file):
    """Writes the commands that rebuild every key, one a line, with bytes as Latin-1."""
    with redis.Redis.from_url(url, decode_responses=True, encoding="latin-1") as client:
        commands = [command for key in sorted(client.keys()) for command in _rebuilding(client, key)]
    file.write_text("".join(f"{json.dumps(command)}\n" for command in commands))


def _rebuilding(client, key):
    kind = client.type(key)
    if kind == "hash":
        return [["HSET", key, *pair] for pair in sorted(client.hgetall(key).items())]
    if kind == "set":
        return [["SADD", key, member] for member in sorted(client.smembers(key))]
    assert kind == "zset", kind
    return [["ZADD", key, score, member] for member, score in client.zrange(key, 0, -1, withscores=True)]


def load_redis(url, file):
    with redis.Redis.from_url(url, encoding="latin-1") as client:
        for line in file.read_text().splitlines():
            client.execute_command(*json.loads(line))


def dump_mysql(database, file):
    """Writes the statements that rebuild every table, as a JSON list."""
    statements = []
    with database.connect() as connection:
        for (table,) in database.query("SHOW TABLES"):
            statements.append(database.query(f"SHOW CREATE TABLE `{table}`")[0][1])
            names = [column[0] for column in database.query(f"SHOW COLUMNS FROM `{table}`") if not _is_derived(column)]
            columns = ", ".join(f"`{name}`" for name in names)
            for row in database.query(f"SELECT {columns} FROM `{table}`"):
                values = [
                    f"X'{value.hex()}'" if isinstance(value, bytes) else connection.escape(value) for value in row
                ]
                statements.append(f"INSERT INTO `{table}` ({columns}) VALUES ({', '.join(values)})")
    file.write_text(json.dumps(statements, indent=1) + "\n")


def _is_derived(column):
    return "GENERATED" in column[-1]


def load_mysql(database, file):
    for statement in json.loads(file.read_text()):
        database.query(statement)
