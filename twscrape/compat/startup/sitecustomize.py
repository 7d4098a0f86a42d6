"""Turns the alias on in each Python that starts under ``twscrape exec``, which puts this folder on PYTHONPATH."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def _install_alias() -> None:
    try:
        compat = import_module("twscrape.compat")
    except ImportError:
        # An interpreter of another environment, which matters only if it could crawl.
        if find_spec("scrapy"):
            print(f"twscrape: warning: {sys.executable} has no twscrape, so it runs Scrapy itself", file=sys.stderr)
    else:
        compat.install()


def _run_the_one_this_hides() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this = sys.modules.pop(__name__)
    try:
        if find_spec(__name__):
            import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


_install_alias()
_run_the_one_this_hides()
