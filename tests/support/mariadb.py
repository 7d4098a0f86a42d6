"""A throwaway MariaDB server, or MySQL if TWSCRAPE_TEST_MYSQLD names its ``mysqld``.

Import both fixtures into a conftest.py. ``mysql_database`` is a new, empty database on the one server.
"""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pymysql
import pytest

from tests.support.processes import free_port, require, session_server

USER, PASSWORD = "crawler", "s3cret/#@é"
MAX_PACKET = 2**20

_MYSQLD = os.environ.get("TWSCRAPE_TEST_MYSQLD")
_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
_SMALL = ["--innodb-buffer-pool-size=32M", "--performance-schema=OFF", "--innodb-use-native-aio=0"]
_FLAVOUR = ["--innodb-redo-log-capacity=16M", "--skip-log-bin"] if _MYSQLD else ["--innodb-log-file-size=16M"]


class Server:
    """Commits are flushed to disk as in production, so it survives ``kill()`` and ``start()``."""

    def __init__(self, *options):
        self._program = require(shutil.which(_MYSQLD or "mariadbd", path=_PATH), _MYSQLD or "MariaDB (mariadb-server)")
        # Not tmp_path: the path of a Unix socket must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="twscrape-db-"))
        self.socket = str(self.folder / "socket")
        self.port = free_port()
        self._common = ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}", *_SMALL, *_FLAVOUR]
        self._options = options
        self._process = None
        self._numbers = count()

    def __enter__(self):
        try:
            self._install()
            self.start()
            self.query("CREATE USER %s@'%%' IDENTIFIED BY %s", [USER, PASSWORD])
            self.query("GRANT ALL ON `test\\_%%`.* TO %s@'%%'", [USER])
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def _install(self):
        if _MYSQLD:
            command = [self._program, *self._common, "--initialize-insecure"]
        else:
            script = require(shutil.which("mariadb-install-db", path=_PATH), "mariadb-install-db")
            command = [script, *self._common, "--auth-root-authentication-method=normal", "--skip-test-db"]
            command.append("--innodb-flush-log-at-trx-commit=0")
        done = subprocess.run([*command, f"--user={getpass.getuser()}"], capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        """Returns once the server answers. Does nothing if it is running."""
        if self._process:
            return
        command = [self._program, *self._common, f"--user={getpass.getuser()}", f"--socket={self.socket}"]
        command += ["--bind-address=127.0.0.1", f"--port={self.port}", f"--max-allowed-packet={MAX_PACKET}"]
        command += ["--skip-name-resolve", *(["--mysqlx=OFF"] if _MYSQLD else []), *self._options]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while not self._answers():
            assert self._process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.05)

    def _answers(self):
        try:
            return self.query("SELECT 1")
        except pymysql.OperationalError:
            return False

    def kill(self):
        """As ``kill -9``."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def connect(self, database=None):
        """An administrator's connection, in autocommit mode."""
        return pymysql.connect(
            unix_socket=self.socket, user="root", database=database, autocommit=True, ssl_disabled=True
        )

    def query(self, sql, parameters=None, database=None):
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

    @contextmanager
    def variable(self, name, value):
        """Sets a global variable for a while."""
        self.query(f"SET GLOBAL {name} = %s", [value])
        try:
            yield
        finally:
            self.query(f"SET GLOBAL {name} = DEFAULT")

    def new_database(self):
        self.start()  # An earlier test may have left it killed.
        name = f"test_{next(self._numbers)}"
        self.query(f"CREATE DATABASE {name} CHARSET utf8mb4")
        return Database(self, name)


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self.url = self.url_at(server.port)

    def url_at(self, port):
        return f"mysql://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/{self.name}"

    def connect(self):
        return self.server.connect(self.name)

    def query(self, sql, parameters=None):
        return self.server.query(sql, parameters, self.name)


@pytest.fixture(scope="session")
def mariadb(pytestconfig):
    return session_server(Server, pytestconfig)


@pytest.fixture
def mysql_database(mariadb):
    return mariadb.new_database()
