"""Chooses between the hot modules' source and their compiled twins, which are built into this folder.

A twin is loaded under its source's own name. Imports, pickles and log messages are therefore the same
in both forms, and no process holds two copies of a class.
"""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

from twscrape._speedups.modules import HOT_MODULES

_TWINS = {name: Path(__file__).with_name(name.rpartition(".")[2] + EXTENSION_SUFFIXES[0]) for name in HOT_MODULES}


def _choose_form(wanted: str) -> str:
    if wanted not in ("auto", "compiled", "pure"):
        raise ImportError(f"TWSCRAPE_SPEEDUPS must be auto, compiled or pure, not {wanted!r}")
    missing = [path.name for path in _TWINS.values() if not path.exists()]
    if missing and wanted == "compiled":
        raise ImportError(
            f"TWSCRAPE_SPEEDUPS=compiled, but {missing[0]} was not built. Reinstall twscrape with a C compiler present."
        )
    return "pure" if missing or wanted == "pure" else "compiled"


FORM = _choose_form(os.environ.get("TWSCRAPE_SPEEDUPS") or "auto")


class _TwinFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, _TWINS[name]) if name in _TWINS else None


def activate() -> None:
    if FORM == "compiled" and _TwinFinder not in sys.meta_path:
        sys.meta_path.insert(0, _TwinFinder)
