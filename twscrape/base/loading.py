"""Finds the classes that settings name, and builds components from them."""

from __future__ import annotations

import logging
import pprint
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from twscrape import signals
from twscrape.base.legacy import prefers_from_settings
from twscrape.exceptions import ConfigurationError, NotConfigured

if TYPE_CHECKING:
    from twscrape.base.protocols import Crawler
    from twscrape.base.settings import BaseSettings

logger = logging.getLogger("twscrape.middleware")

_T = TypeVar("_T")
_ManagerT = TypeVar("_ManagerT", bound="ComponentManager")


def load_object(path: object) -> Any:
    """The object at a dotted path. A class or function is returned as it is."""
    if callable(path):
        return path
    if not isinstance(path, str):
        raise TypeError(f"Unexpected argument type, expected string or object, got: {type(path)}")
    module_name, _, name = path.rpartition(".")
    if not module_name:
        raise ValueError(f"Error loading object '{path}': not a full path")
    module = import_module(module_name)
    try:
        return getattr(module, name)
    except AttributeError as error:
        # The scrapy alias says why a name is missing.
        reason = f": {error}" if str(error).startswith("twscrape") else ""
        raise NameError(f"Module '{module_name}' doesn't define any object named '{name}'{reason}") from None


def load_setting(settings: BaseSettings, name: str) -> Any:
    """The class that a setting names."""
    try:
        return load_object(settings[name])
    except (ImportError, NameError, TypeError, ValueError) as error:
        raise ConfigurationError(f"{name} names {settings[name]!r}, which cannot be loaded: {error}") from error


def load_if_present(path: object) -> Any:
    """The object at a path, or else the path itself: what is switched off need not exist."""
    try:
        return load_object(path)
    except (ImportError, NameError, ValueError):
        return path


def global_object_name(obj: Any) -> str:
    return f"{obj.__module__}.{obj.__qualname__}"


def walk_modules_iter(path: str) -> Iterator[ModuleType]:
    module = import_module(path)
    yield module
    for child in iter_modules(getattr(module, "__path__", [])):
        yield from walk_modules_iter(f"{path}.{child.name}")


def walk_modules(path: str) -> list[ModuleType]:
    return list(walk_modules_iter(path))


def build_from_crawler(objcls: Any, crawler: Crawler, /, *args: object, **kwargs: object) -> Any:
    if hasattr(objcls, "from_settings") and prefers_from_settings(objcls):
        how, built = "from_settings", objcls.from_settings(crawler.settings, *args, **kwargs)
    elif hasattr(objcls, "from_crawler"):
        how, built = "from_crawler", objcls.from_crawler(crawler, *args, **kwargs)
    else:
        how, built = "__new__", objcls(*args, **kwargs)
    if built is None:
        raise TypeError(f"{objcls.__qualname__}.{how} returned None")
    return built


def create_instance(
    objcls: Any, settings: BaseSettings | None, crawler: Crawler | None, *args: object, **kwargs: object
) -> Any:
    if crawler is not None:
        return build_from_crawler(objcls, crawler, *args, **kwargs)
    if settings is None:
        raise ValueError("Specify at least one of settings and crawler.")
    build = partial(objcls.from_settings, settings) if hasattr(objcls, "from_settings") else objcls
    return build(*args, **kwargs)


def component_priorities(settings: BaseSettings, name: str) -> dict[type, float]:
    """The enabled classes of a priority setting and its ``_BASE`` with their numbers, from the lowest up."""
    priorities: dict[type, float | None] = {}
    for setting in (f"{name}_BASE", name):
        for path, priority in _priority_pairs(settings, setting):
            priorities[_resolve(path, priority, setting)] = priority
    enabled = [(cls, priority) for cls, priority in priorities.items() if priority is not None]
    return dict(sorted(enabled, key=lambda pair: pair[1]))


def component_classes(settings: BaseSettings, name: str) -> list[Any]:
    return list(component_priorities(settings, name))


def _priority_pairs(settings: BaseSettings, name: str) -> Sequence[tuple[object, float | None]]:
    value = settings[name]
    pairs = [(path, n) for n, path in enumerate(value)] if isinstance(value, (list, tuple)) else None
    pairs = pairs or list(settings.getdict(name).items())
    for path, priority in pairs:
        if priority is not None and not isinstance(priority, (int, float)):
            raise ConfigurationError(
                f"Invalid value {priority} for component {path}, please provide a real number or None instead"
            )
    return pairs


def _resolve(path: object, priority: float | None, setting: str) -> Any:
    try:
        return load_if_present(path) if priority is None else load_object(path)
    except (ImportError, NameError, ValueError) as error:
        raise ConfigurationError(f"{setting} names {path!r}, which cannot be loaded: {error}") from error


class ComponentManager:
    """Builds the components that one priority setting lists. Subclasses collect their hooks."""

    component_name: ClassVar[str]
    setting: ClassVar[str] = ""

    def __init__(self, *middlewares: Any, crawler: Crawler | None = None) -> None:
        self.crawler = crawler
        self.middlewares = middlewares
        for middleware in middlewares:
            self._add_middleware(middleware)

    @classmethod
    def from_crawler(cls: type[_ManagerT], crawler: Crawler) -> _ManagerT:
        return cls.from_settings(crawler.settings, crawler)

    @classmethod
    def from_settings(cls: type[_ManagerT], settings: BaseSettings, crawler: Crawler | None = None) -> _ManagerT:
        built, names = [], []
        as_given = {_resolve(path, None, cls.setting): path for path, _ in _priority_pairs(settings, cls.setting)}
        for component in map(load_object, cls._get_mwlist_from_settings(settings)):
            name = as_given.get(component) or global_object_name(component)
            try:
                built.append(create_instance(component, settings, crawler))
                names.append(name)
            except NotConfigured as reason:
                if reason.args:
                    details = {"clspath": name, "eargs": reason.args[0]}
                    logger.warning("Disabled %(clspath)s: %(eargs)s", details, extra={"crawler": crawler})
        details = {"componentname": cls.component_name, "enabledlist": pprint.pformat(names)}
        logger.info("Enabled %(componentname)ss:\n%(enabledlist)s", details, extra={"crawler": crawler})
        return cls(*built, crawler=crawler)

    @classmethod
    def _get_mwlist_from_settings(cls, settings: BaseSettings) -> Sequence[object]:
        return component_classes(settings, cls.setting)

    def _add_middleware(self, mw: object) -> None:
        """Called for each component, from the lowest number up."""


def attach(component: _T, crawler: Crawler, *signal_names: str) -> _T:
    """Gives a component its crawler, and connects each signal to its method of the same name."""
    component.crawler = crawler  # type: ignore[attr-defined]
    for name in signal_names:
        crawler.signals.connect(getattr(component, name), getattr(signals, name))
    return component
