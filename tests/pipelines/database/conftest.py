import pytest

from tests.pipelines.database.harness import SqliteFile
from tests.support.mariadb import mariadb, mysql_database  # noqa: F401
from tests.support.postgresql import postgresql, postgresql_database  # noqa: F401

SERVERS = [pytest.param(name, marks=pytest.mark.once) for name in ("mysql", "postgresql")]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sqlite_database(tmp_path):
    return SqliteFile(tmp_path / "items.db")


@pytest.fixture(params=["sqlite", *SERVERS])
def database(request):
    return request.getfixturevalue(f"{request.param}_database")


@pytest.fixture(params=SERVERS)
def served(request):
    """A database on a server."""
    return request.getfixturevalue(f"{request.param}_database")
