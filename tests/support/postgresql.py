"""A throwaway PostgreSQL server. Import both fixtures into a conftest.py."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from functools import cache
from glob import glob
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from psycopg.types.string import TextLoader

from tests.support.mariadb import PASSWORD, USER
from tests.support.processes import free_port, require, session_server

_PATH = os.pathsep.join([os.environ.get("PATH", ""), *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)])
# The server refuses to run as root.
_OWNER = "nobody" if os.geteuid() == 0 else None


class Server:
    """Commits are flushed to disk as in production, so it survives ``kill()`` and ``start()``."""

    def __init__(self):
        self._programs = Path(require(shutil.which("initdb", path=_PATH), "PostgreSQL (postgresql)")).resolve().parent
        # Not tmp_path: the path of a Unix socket must be short, and its owner must be able to reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="twscrape-db-"))
        self.port = free_port()
        self._process = None
        self._numbers = count()

    def __enter__(self):
        try:
            self.give(self.folder)
            options = "-D data -U admin -E UTF8 --locale=C --no-sync --auth-local=trust --auth-host=scram-sha-256"
            assert self._launch("initdb", *options.split()).wait(180) == 0, self._log()
            self.start()
            self.query(f"CREATE USER {USER} PASSWORD '{PASSWORD}'")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def give(self, path):
        if _OWNER:
            shutil.chown(path, _OWNER)

    def _launch(self, program, *options):
        with (self.folder / "log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen([self._programs / program, *options], cwd=self.folder, user=_OWNER, **streams)

    def _log(self):
        return (self.folder / "log").read_text()

    def start(self, *settings):
        """Returns once the server answers. Does nothing if it is running."""
        if self._process:
            return
        settings = ["shared_buffers=32MB", "recovery_init_sync_method=syncfs", *settings]
        place = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        self._process = self._launch("postgres", *place, *(f"--{setting}" for setting in settings))
        deadline = time.monotonic() + 120
        while not self._answers():
            assert self._process.poll() is None and time.monotonic() < deadline, self._log()
            time.sleep(0.05)

    def _answers(self):
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError:
            return False

    def kill(self):
        """A crash, from which the next start has to recover. SIGKILL would leave the server's children running."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    def connect(self, database="postgres"):
        """An administrator's connection, in autocommit mode. It reads JSON as text, as the other drivers do."""
        place = {"host": str(self.folder), "port": self.port, "dbname": database}
        connection = psycopg.connect(**place, user="admin", autocommit=True)
        connection.adapters.register_loader("jsonb", TextLoader)
        return connection

    def query(self, sql):
        with self.connect() as connection:
            return _rows(connection.execute(sql))

    def new_database(self):
        self.start()  # An earlier test may have left it killed.
        name = f"test_{next(self._numbers)}"
        self.query(f"CREATE DATABASE {name} OWNER {USER}")
        return Database(self, name)


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self.url = self.url_at(server.port)

    def url_at(self, port):
        return f"postgresql://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/{self.name}"

    def connect(self):
        return self.server.connect(self.name)

    def query(self, sql):
        """As the crawler's user, who thereby owns what it creates. Names may be in backticks."""
        with self.connect() as connection:
            connection.execute(f"SET ROLE {USER}")
            return _rows(connection.execute(sql.replace("`", '"')))


def _rows(cursor):
    return [] if cursor.description is None else cursor.fetchall()


@pytest.fixture(scope="session")
def postgresql(pytestconfig):
    return session_server(Server, pytestconfig)


@pytest.fixture
def postgresql_database(postgresql):
    """An empty database. Making one is slow, so the tests take turns with the same."""
    database = _shared_database(postgresql)
    postgresql.start()
    postgresql.query(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{database.name}'")
    database.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return database


@cache
def _shared_database(server):
    return server.new_database()
