import re

from tests.support import ROOT
from tests.support.processes import run

SYMLINK_MODE = "120000"


def test_no_symlink_is_tracked():
    """A clone with core.symlinks=false, as on many Windows machines, gets a text file in its place."""
    entries = run("git", "ls-files", "--stage", cwd=ROOT).stdout.splitlines()
    assert len(entries) > 100
    assert [entry for entry in entries if entry.startswith(SYMLINK_MODE)] == []


def test_tox_names_only_tests_that_exist():
    """``make test`` does not run those environments, so it would not notice that a file has moved."""
    paths = re.findall(r"tests/[\w/.]+", (ROOT / "tox.ini").read_text(encoding="utf-8"))
    assert len(paths) > 10
    assert [path for path in paths if not (ROOT / path).exists()] == []
