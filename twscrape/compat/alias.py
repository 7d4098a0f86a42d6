"""The import hook that builds ``scrapy`` and its submodules from the table.

An alias module holds no code: each name is fetched from twscrape on first use. Every
alias module is also a package, so that ``from scrapy.x import missing`` comes back to
the finder, which can say what is wrong.
"""

import logging
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution, DistributionFinder
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from twscrape.base.settings import PIPELINE_SETTINGS
from twscrape.compat import dispatcher, loggers
from twscrape.compat.table import ADVICE, EVERYTHING, MODULES, PASSED_AROUND, SHARED_PRIVATE_NAMES
from twscrape.compat.version import ScrapyDistribution
from twscrape.exceptions import ConfigurationError

VAIN_PATCH = "assigning to {} changes only the alias; twscrape goes on using its own"

# What "python -m scrapy" and "python -m scrapy.cmdline" look for.
_PROGRAMS = ("scrapy.__main__", "scrapy.cmdline.__main__")

_PROTOCOLS = "twscrape.base.protocols"

_unpatched: dict[tuple[str, str], object] = {}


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
    # PyDispatcher came with Scrapy, so projects import it without having asked for it.
    if find_spec("pydispatch"):
        dispatcher.listen_to(import_module("pydispatch.dispatcher"))
    else:
        _FINDER.packages.add("pydispatch")
    loggers.join()
    sys.meta_path.insert(0, _FINDER)


class _AliasModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        value = _public_names(self.__name__) if name == "__all__" else _find(self.__name__, name)
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("__") and not isinstance(value, _AliasModule):
            _patch(self.__name__, name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        """How ``mock.patch`` undoes itself, if the name had not been used before."""
        if (self.__name__, name) in _unpatched:
            _whole_module(self.__name__)[name] = _unpatched.pop((self.__name__, name))
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_public_names(self.__name__)})


class _AliasFinder:
    def __init__(self) -> None:
        self.packages = {"scrapy"}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.packages:
            return None
        if name in _PROGRAMS:
            return spec_from_file_location(name, Path(__file__).parents[1] / "__main__.py")
        if not _is_module(name):
            # Given name=, Python would replace this message in a from-import.
            raise ModuleNotFoundError(_unsupported(name))
        return ModuleSpec(name, self, origin="twscrape.compat", is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _AliasModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run."""

    def find_distributions(self, context: DistributionFinder.Context | None = None) -> Iterator[Distribution]:
        if context and context.name and context.name.lower() == "scrapy":
            yield ScrapyDistribution()


def _is_module(name: str) -> bool:
    return name in MODULES or any(known.startswith(f"{name}.") for known in MODULES)


def _find(module: str, name: str) -> object:
    places = MODULES.get(module, {})
    if name in places:
        return _fetch(places[name])
    if _is_module(f"{module}.{name}"):
        return import_module(f"{module}.{name}")
    if _is_served_whole(module, name):
        return _whole_module(module)[name]
    if name in PASSED_AROUND and module.startswith("scrapy."):
        return _fetch(PASSED_AROUND[name])
    if name == "logger" and module.startswith("scrapy."):
        return logging.getLogger(module)
    raise AttributeError(_unsupported(f"{module}.{name}"))


def takes_patch(module: str, name: str) -> bool:
    """Whether an assignment reaches our code, which it does where a module of ours is the twin of Scrapy's."""
    home = MODULES.get(module, {}).get(EVERYTHING, "")
    return home.startswith("twscrape.") and ".compat." not in home and _is_served_whole(module, name)


def _patch(module: str, name: str, value: object) -> None:
    if takes_patch(module, name):
        _unpatched.setdefault((module, name), _whole_module(module)[name])
        _whole_module(module)[name] = value
    elif module.startswith("scrapy.") and name not in MODULES.get(module, ()) and not _is_served_whole(module, name):
        # Scrapy's module may have imported this name for its own use. Its callers here cannot be reached.
        warnings.warn(VAIN_PATCH.format(f"{module}.{name}"), stacklevel=3)


def _fetch(place: str) -> object:
    home, _, attribute = place.rpartition(".")
    return getattr(__import__(home, fromlist=[attribute]), attribute)


def _whole_module(module: str) -> dict[str, object]:
    home = MODULES.get(module, {}).get(EVERYTHING)
    return vars(import_module(home)) if home else {}


def _is_served_whole(module: str, name: str) -> bool:
    # Our modules know a Spider or a Crawler by its protocol, and whoever imports the name means the class.
    if name in PASSED_AROUND and getattr(_whole_module(module).get(name), "__module__", "") == _PROTOCOLS:
        return False
    return (name[:1] != "_" or name in SHARED_PRIVATE_NAMES) and name in _whole_module(module)


def _public_names(module: str) -> list[str]:
    names = {*MODULES.get(module, {}), *_whole_module(module)} - {EVERYTHING}
    if module == "scrapy.settings.default_settings":  # Some settings modules import * from it.
        names -= PIPELINE_SETTINGS.keys()
    return sorted(name for name in names if not name.startswith("_"))


def _unsupported(name: str) -> str:
    advice = (f": {text}" for pattern, text in ADVICE.items() if re.search(pattern, name))
    return f"twscrape does not support {name}{next(advice, '')}"


_FINDER = _AliasFinder()
