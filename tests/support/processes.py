import os
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def require(found, what):
    """Returns ``found``. If it is missing the test is skipped, except in CI, where it fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@cache
def session_server(cls, config):
    """A fixture imported into two conftest.py files becomes two fixtures; they share this."""
    server = cls().__enter__()
    config.add_cleanup(server.__exit__)
    return server


def oracle_python(version):
    """The interpreter of the environment that holds Scrapy "2.17.0" or "2.11.2"."""
    python = ROOT / ".oracles" / f"scrapy-{version}" / "bin" / "python"
    require(python.exists(), f"Scrapy {version} (make oracles)")
    return python


def run(*command, cwd=None, env=None, timeout=120, **options):
    environment = {**os.environ, **(env or {})}
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=cwd, env=environment, timeout=timeout, capture_output=True, text=True, **options)


def run_twscrape(*args, **options):
    return run(sys.executable, "-m", "twscrape", *args, **options)


def run_oracle(version, *args, **options):
    """Runs that Scrapy's command line."""
    return run(oracle_python(version), "-m", "scrapy", *args, **options)
