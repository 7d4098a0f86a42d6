"""Which classes and functions a job may store, beyond those that hold data.

Only code and settings widen this. What is stored cannot, so it never names such a thing as ``os.system``.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from twscrape.base.legacy import is_built_in
from twscrape.base.loading import load_object
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError

# By name, so that no plugin is imported. With each, the attributes that every download sets anew.
_OF_PLUGINS = {"scrapy_playwright.page:PageMethod": ("result",), "web_poet.pages:Injectable": ()}
_ENTRY = "a class or function, its path, or a triple of a class and two functions that take it apart and rebuild it"


class Codec(NamedTuple):
    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


class Allowed:
    """What ``STORABLE_TYPES`` lists, what plugins put in requests, and the code of the spider's own package."""

    def __init__(self, spider: object, settings: BaseSettings | None) -> None:
        self._package = _package_of(type(spider)) if spider is not None else None
        self._listed: set[object] = set()
        self.codecs: dict[str, Codec] = {}
        for entry in settings.getlist("STORABLE_TYPES") if settings is not None else ():
            try:
                self._add(entry)
            except (ImportError, NameError, TypeError, ValueError) as error:
                raise ConfigurationError(f"STORABLE_TYPES: {entry!r} is not {_ENTRY}: {error}") from None

    def lists(self, code: type | FunctionType) -> bool:
        return code in self._listed or name_of(code) in self.codecs

    def has_instances_of(self, cls: type) -> bool:
        """Whether they are stored as their attributes."""
        is_listed = any(base in self._listed or name_of(base) in _OF_PLUGINS for base in cls.__mro__)
        return is_listed and name_of(cls) not in self.codecs

    def has_reference_to(self, code: type | FunctionType) -> bool:
        if isinstance(code, type) and (self.has_instances_of(code) or name_of(code) in self.codecs):
            return True
        return code in self._listed or (_package_of(code) == self._package and not is_built_in(code))

    def _add(self, entry: Any) -> None:
        if isinstance(entry, tuple | list):
            cls, dump, load = map(load_object, entry)
            if not (isinstance(cls, type) and callable(dump) and callable(load)):
                raise TypeError("its parts are of other kinds")
            self.codecs[name_of(cls)] = Codec(dump, load)
        elif isinstance(code := load_object(entry), type | FunctionType):
            self._listed.add(code)
        else:
            raise TypeError(f"it is a {type(code).__name__}")


def name_of(code: type | FunctionType) -> str:
    return f"{code.__module__}:{code.__qualname__}"


def scratch_attributes(cls: type) -> list[str]:
    return [name for base in cls.__mro__ for name in _OF_PLUGINS.get(name_of(base), ())]


def _package_of(code: type | FunctionType) -> str:
    return str(code.__module__).partition(".")[0]
