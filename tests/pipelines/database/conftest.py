import pytest

from tests.pipelines.database.harness import SqliteFile
from tests.support.mariadb import mariadb, mysql_database  # noqa: F401


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sqlite_database(tmp_path):
    return SqliteFile(tmp_path / "items.db")


@pytest.fixture(params=["sqlite", pytest.param("mysql", marks=pytest.mark.once)])
def database(request):
    return request.getfixturevalue(f"{request.param}_database")
