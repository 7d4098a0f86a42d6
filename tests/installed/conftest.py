"""The product as people install it: built from a copy of the tree, into environments that hold no Scrapy."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.processes import run

# Optimising takes most of a build's time, and changes nothing that these tests look at.
QUICK_BUILD = {"CFLAGS": "-O0 -g0"}


def succeed(*command, **options):
    ran = run(*command, timeout=600, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran


def install(source, folder, **environment):
    """The ``bin`` folder of a new environment with twscrape in it. Its dependencies are the running ones."""
    succeed(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    succeed(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source, env=QUICK_BUILD | environment
    )
    # A path listed in a .pth file has its own .pth files ignored, so the checkout stays out of reach.
    (next(folder.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


@pytest.fixture(autouse=True)
def default_form(monkeypatch):
    monkeypatch.delenv("TWSCRAPE_SPEEDUPS", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="package")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in succeed("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    for command in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m."]):
        succeed("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="package")
def distributions(repository, tmp_path_factory):
    """An sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    insisting = {**QUICK_BUILD, "TWSCRAPE_SPEEDUPS": "compiled"}
    succeed(sys.executable, "-m", "build", "--outdir", folder, repository, env=insisting)
    return {"sdist": next(folder.glob("*.tar.gz")), "wheel": next(folder.glob("*.whl"))}


@pytest.fixture(scope="package")
def installed(distributions, tmp_path_factory):
    return Path(install(distributions["wheel"], tmp_path_factory.mktemp("wheel")))
