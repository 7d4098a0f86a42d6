import json
import sys

import pytest

from tests.cli.conftest import folder, forkserver, project  # noqa: F401
from tests.support import ROOT, oracle_python, require
from tests.support.mariadb import mariadb, mysql_database  # noqa: F401
from tests.support.processes import run
from tests.support.redis import redis_server  # noqa: F401

EXEC = ("exec", "python")


def site_packages(environment):
    found = list((ROOT / ".oracles" / environment).glob("lib/*/site-packages"))
    return str(require(found, f"The environment {environment} (make oracles)")[0])


def items_in(output):
    return [json.loads(line) for line in output.splitlines()]


def complaints(log):
    return [
        line
        for line in log.splitlines()
        if any(word in line for word in ("WARNING:", "ERROR:", "Warning:", "Traceback"))
    ]


@pytest.fixture
def real_scrapy():
    """Variables under which Scrapy, and what it depends on, are installed beside twscrape."""
    oracle_python("2.17.0")
    return {"PYTHONPATH": site_packages("scrapy-2.17.0")}


@pytest.fixture
def script(folder):  # noqa: F811
    """Runs source text in a new interpreter, and gives the result if it exits 0."""

    def run_script(source, *args, python=(sys.executable,), env=None):
        folder.write("script.py", source)
        if python is EXEC:
            result = folder.run(*EXEC, "script.py", *args, env=env)
        else:
            result = run(*python, "script.py", *args, cwd=folder.path, env=env, timeout=60)
        assert result.returncode == 0, result.stderr
        return result

    return run_script
