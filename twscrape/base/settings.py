"""Settings that remember how strongly each value was set."""

import copy
import json
import re
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from importlib import import_module
from pprint import pformat
from types import ModuleType
from typing import Any, TypeVar

from twscrape.base import defaults
from twscrape.base.defaults import common_names
from twscrape.base.legacy import is_built_in
from twscrape.base.loading import load_if_present
from twscrape.exceptions import ConfigurationError

SETTINGS_PRIORITIES = {"default": 0, "command": 10, "addon": 15, "project": 20, "spider": 30, "cmdline": 40}

Priority = int | str
_T = TypeVar("_T")
_SettingsT = TypeVar("_SettingsT", bound="BaseSettings")
_MISSING = object()
# Even beside our database pipeline, a project may have one of its own, with its own fallbacks for these.
_UNSET_UNTIL_CHOSEN = frozenset({"DATABASE_URL", "DATABASE_TABLE", "MYSQL_HOST", "MYSQL_PORT", "MYSQL_PASSWORD"})
_OPEN_TO_SETDEFAULT = common_names.of_engine | common_names.of_media
_BOOLEANS = {"True": True, "true": True, "False": False, "false": False}

#: For what twscrape itself has to decide, even against the command line.
ABOVE_ALL = 100


def get_settings_priority(priority: Priority) -> int:
    return SETTINGS_PRIORITIES[priority] if isinstance(priority, str) else priority


@dataclass
class SettingsAttribute:
    """One setting's value, and how strongly it was set."""

    value: Any
    priority: int

    def __post_init__(self) -> None:
        if isinstance(self.value, BaseSettings):
            self.priority = max(self.priority, self.value.maxpriority())

    def set(self, value: object, priority: int) -> None:
        if priority < self.priority:
            return
        # A list is kept as it is, for the oldest projects' ITEM_PIPELINES.
        is_table = isinstance(self.value, BaseSettings) and not isinstance(value, (list, tuple))
        self.value = BaseSettings(value, priority) if is_table else value
        self.priority = priority


class BaseSettings(MutableMapping[Any, Any]):
    """A mapping in which a missing name reads as None, and a weaker value never replaces a stronger one."""

    def __init__(self, values: object = None, priority: Priority = "project") -> None:
        self.frozen = False
        self.attributes: dict[Hashable, SettingsAttribute] = {}
        self.claims: dict[str, bool] = {}  # For shared_settings: whether a name has proved the project's own.
        self.update(values, priority)

    def __getitem__(self, opt_name: Hashable) -> Any:
        attribute = self.attributes.get(self._key(opt_name))
        return None if attribute is None else attribute.value

    def __setitem__(self, name: Hashable, value: object) -> None:
        self.set(name, value)

    def __delitem__(self, name: Hashable) -> None:
        self._assert_mutability()
        del self.attributes[self._key(name)]

    def __contains__(self, name: object) -> bool:
        return self._key(name) in self.attributes

    def __iter__(self) -> Iterator[Any]:
        return iter(self.attributes)

    def __len__(self) -> int:
        return len(self.attributes)

    def get(self, name: Hashable, default: object = None) -> Any:
        value = self[name]
        gives_way = name in _UNSET_UNTIL_CHOSEN or (name in common_names.numbers and default)
        return default if value is None or (gives_way and not self.getpriority(name)) else value

    def getbool(self, name: Hashable, default: bool = False) -> bool:
        return self._converted(name, default, _to_bool, "0, 1, True or False")

    def getint(self, name: Hashable, default: int = 0) -> int:
        return self._converted(name, default, int, "a whole number")

    def getfloat(self, name: Hashable, default: float = 0.0) -> float:
        return self._converted(name, default, float, "a number")

    def getlist(self, name: Hashable, default: object = None) -> list[Any]:
        value = self.get(name, default) or []
        return self._converted(name, value, _to_list, "a list") if value else []

    def getdict(self, name: Hashable, default: object = None) -> dict[Any, Any]:
        return self._converted(name, default or {}, _to_dict, "a dict or a JSON object")

    def getdictorlist(self, name: Hashable, default: object = None) -> dict[Any, Any] | list[Any]:
        value = self.get(name, default)
        if not isinstance(value, str):
            return list(value) if isinstance(value, tuple) else copy.deepcopy({} if value is None else value)
        if value.lstrip().startswith(("{", "[")):
            return self._converted(name, default, json.loads, "valid JSON")  # type: ignore[no-any-return]
        return value.split(",")

    def getwithbase(self, name: str) -> "BaseSettings":
        merged = BaseSettings(self[f"{name}_BASE"])
        merged.update(self[name])
        return merged

    get_component_priority_dict_with_base = getwithbase

    def getpriority(self, name: Hashable) -> int | None:
        return self.attributes[self._key(name)].priority if name in self else None

    def maxpriority(self) -> int:
        return max((attribute.priority for attribute in self.attributes.values()), default=0)

    def set(self, name: Hashable, value: object, priority: Priority = "project") -> None:
        self._assert_mutability()
        strength = get_settings_priority(priority)
        if name not in self:
            attribute = value if isinstance(value, SettingsAttribute) else SettingsAttribute(value, strength)
            self.attributes[name] = attribute
            return
        try:
            self.attributes[self._key(name)].set(value, strength)
        except (TypeError, ValueError) as error:
            raise ConfigurationError(f"The setting {name} must be a dict or a JSON object: {error}") from None

    def setdefault(self, name: Hashable, default: object = None, priority: Priority = "project") -> Any:
        if name not in self or (name in _OPEN_TO_SETDEFAULT and not self.getpriority(name)):
            self.set(name, default, priority)
        return self[name]

    def setdict(self, values: object, priority: Priority = "project") -> None:
        self.update(values, priority)

    def setmodule(self, module: ModuleType | str, priority: Priority = "project") -> None:
        self.update(_constants(import_module(module) if isinstance(module, str) else module), priority)

    def update(self, values: object, priority: Priority = "project") -> None:  # type: ignore[override]
        self._assert_mutability()
        if isinstance(values, BaseSettings):
            for name, attribute in values.attributes.items():
                self.set(name, attribute.value, attribute.priority)
        elif values:
            for name, value in _to_dict(values).items():
                self.set(name, value, priority)

    def delete(self, name: Hashable, priority: Priority = "project") -> None:
        if get_settings_priority(priority) >= self.attributes[self._key(name)].priority:
            del self[name]

    def pop(self, name: Hashable, default: object = _MISSING) -> Any:
        if name not in self and default is not _MISSING:
            return default
        value = self[name]
        del self[name]
        return value

    def add_to_list(self, name: Hashable, item: object) -> None:
        if item not in self.getlist(name):
            self._edit(name, [*self.getlist(name), item])

    def remove_from_list(self, name: Hashable, item: object) -> None:
        if item not in self.getlist(name):
            raise ValueError(f"{item!r} not found in the {name} setting ({self.getlist(name)!r}).")
        self._edit(name, [entry for entry in self.getlist(name) if entry != item])

    def set_in_component_priority_dict(self, name: Hashable, cls: type, priority: int | None) -> None:
        self._edit(name, {**self._split_off(name, cls)[1], cls: priority})

    def setdefault_in_component_priority_dict(self, name: Hashable, cls: type, priority: int | None) -> None:
        if not self._split_off(name, cls)[0]:
            self.set_in_component_priority_dict(name, cls, priority)

    def replace_in_component_priority_dict(
        self, name: Hashable, old_cls: type, new_cls: type, priority: int | None = None
    ) -> None:
        numbers, others = self._split_off(name, old_cls)
        if not numbers or numbers[-1] is None:
            raise KeyError(f"{old_cls} not found in the {name} setting ({self.getdict(name)!r}).")
        self._edit(name, {**others, new_cls: numbers[-1] if priority is None else priority})

    def copy(self: _SettingsT) -> _SettingsT:
        """Containers are copied; other values, which may be pools or locks, are shared."""
        twin = copy.copy(self)
        twin.claims = {}
        twin.attributes = {k: SettingsAttribute(_copied(v.value), v.priority) for k, v in self.attributes.items()}
        return twin

    def freeze(self) -> None:
        self.frozen = True

    def frozencopy(self: _SettingsT) -> _SettingsT:
        twin = self.copy()
        twin.freeze()
        return twin

    def copy_to_dict(self) -> dict[Any, Any]:
        plain = (bool, float, int, str, type(None))
        return {
            name if isinstance(name, plain) else str(name): (
                value.copy_to_dict() if isinstance(value, BaseSettings) else _copied(value)
            )
            for name, value in self.items()
        }

    def _repr_pretty_(self, p: Any, cycle: bool) -> None:
        p.text(pformat(self.copy_to_dict()))

    def _key(self, name: Hashable) -> Hashable:
        """In a table of built-ins, Scrapy's path for one finds twscrape's."""
        if name in self.attributes or not (isinstance(name, str) and name.startswith("scrapy.")):
            return name
        ending = name[name.rindex(".") :]
        ours = (key for key in map(str, self.attributes) if key.startswith("twscrape.") and key.endswith(ending))
        return next((key for key in ours if load_if_present(key) is load_if_present(name)), name)

    def _assert_mutability(self) -> None:
        if self.frozen:
            raise TypeError("Trying to modify an immutable Settings object")

    def _converted(self, name: Hashable, default: object, convert: Callable[[Any], _T], expected: str) -> _T:
        value = self.get(name, default)
        try:
            return convert(value)
        except (TypeError, ValueError):
            raise ConfigurationError(f"The setting {name} must be {expected}, not {value!r}") from None

    def _edit(self, name: Hashable, value: object) -> None:
        self.set(name, value, self.getpriority(name) or 0)

    def _split_off(self, name: Hashable, cls: type) -> tuple[list[int | None], dict[Hashable, int | None]]:
        """The numbers given to ``cls`` under any of its names, and the rest of the table."""
        table = self.getdict(name)
        return [table.pop(key) for key in list(table) if load_if_present(key) is cls], table


class Settings(BaseSettings):
    """Starts from the defaults."""

    def __init__(self, values: object = None, priority: Priority = "project") -> None:
        super().__init__()
        for name, value in iter_default_settings():
            if name not in PIPELINE_SETTINGS:
                self.set(name, BaseSettings(value, "default") if isinstance(value, dict) else _copied(value), "default")
        self.update(values, priority)

    def set(self, name: Hashable, value: object, priority: Priority = "project") -> None:
        super().set(name, value, priority)
        if name == "ITEM_PIPELINES":
            table = self[name]
            paths = [path for path in table or () if isinstance(table, list | tuple) or table[path] is not None]
            add_pipeline_defaults(self, map(_if_imported, paths))


def add_pipeline_defaults(settings: BaseSettings, pipelines: Iterable[object]) -> None:
    """Gives the settings the defaults that these classes read, if they are built-in pipelines or extend one."""
    kinds = {base.__name__ for cls in pipelines for base in getattr(cls, "__mro__", ()) if is_built_in(base)}
    for name, readers in PIPELINE_SETTINGS.items():
        if kinds.intersection(readers):
            settings.attributes.setdefault(name, SettingsAttribute(_copied(getattr(defaults, name)), 0))


def _if_imported(path: object) -> object:
    """Making settings imports no project code, which may be what is asking for them."""
    if not isinstance(path, str):
        return path
    if path.startswith("twscrape."):
        return load_if_present(path)
    module, _, name = path.rpartition(".")
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def iter_default_settings() -> Iterable[tuple[str, object]]:
    return _constants(defaults).items()


def overridden_settings(settings: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, default in iter_default_settings():
        if not isinstance(default, dict) and name in settings and settings[name] != default:
            yield name, settings[name]


def _constants(module: object) -> dict[str, object]:
    return {name: getattr(module, name) for name in dir(module) if name.isupper()}


#: Each setting of a built-in pipeline, with the names of the classes that read it.
PIPELINE_SETTINGS = {
    name: readers
    for pattern, readers in common_names.of_pipelines.items()
    for name in _constants(defaults)
    if re.fullmatch(pattern, name)
}


def _to_bool(value: Any) -> bool:
    return _BOOLEANS[value] if isinstance(value, str) and value in _BOOLEANS else bool(int(value))


def _to_list(value: Any) -> list[object]:
    return list(value.split(",") if isinstance(value, str) else value)


def _to_dict(value: Any) -> dict[Hashable, object]:
    return dict(json.loads(value) if isinstance(value, str) else value)


def _copied(value: object) -> object:
    if isinstance(value, BaseSettings):
        return value.copy()
    if type(value) is dict:
        return {key: _copied(entry) for key, entry in value.items()}
    return type(value)(map(_copied, value)) if type(value) is list or type(value) is set else value
