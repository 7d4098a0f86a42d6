"""The import hook that builds ``scrapy`` and its submodules from the table.

An alias module holds no code: each name is fetched from twscrape on first use. Every
alias module is also a package, so that ``from scrapy.x import missing`` comes back to
the finder, which can say what is wrong.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from twscrape.compat.table import EVERYTHING, MODULES
from twscrape.exceptions import ConfigurationError


def install() -> None:
    """Make ``import scrapy`` give twscrape in this process. Calling it again does nothing."""
    if _FINDER in sys.meta_path:
        return
    # itemadapter imports scrapy as it loads, which would be circular under the alias.
    import_module("twscrape.base.items")
    if sys.modules.get("scrapy") is not None:
        raise ConfigurationError(
            "Scrapy is already imported, so twscrape cannot stand in for it. "
            "Call twscrape.compat.install() before anything imports scrapy."
        )
    sys.meta_path.insert(0, _FINDER)


class _AliasModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        value = _public_names(self.__name__) if name == "__all__" else _find(self.__name__, name)
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.__all__})


class _AliasFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "scrapy":
            return None
        if not _is_module(name):
            # Given name=, Python would replace this message in a from-import.
            raise ModuleNotFoundError(_unsupported(name))
        return ModuleSpec(name, self, origin="twscrape.compat", is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _AliasModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run."""


def _is_module(name: str) -> bool:
    return name in MODULES or any(known.startswith(f"{name}.") for known in MODULES)


def _find(module: str, name: str) -> Any:
    places = MODULES.get(module, {})
    if name in places:
        home, _, attribute = places[name].rpartition(".")
        return getattr(import_module(home), attribute)
    if _is_module(f"{module}.{name}"):
        return import_module(f"{module}.{name}")
    if not name.startswith("__") and name in _whole_module(module):
        return _whole_module(module)[name]
    raise AttributeError(_unsupported(f"{module}.{name}"))


def _whole_module(module: str) -> dict[str, Any]:
    home = MODULES.get(module, {}).get(EVERYTHING)
    return vars(import_module(home)) if home else {}


def _public_names(module: str) -> list[str]:
    names = {*MODULES.get(module, {}), *_whole_module(module)} - {EVERYTHING}
    return sorted(name for name in names if not name.startswith("_"))


def _unsupported(name: str) -> str:
    return f"twscrape does not support {name}"


_FINDER = _AliasFinder()
