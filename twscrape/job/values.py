"""Python values as JSON, with a tag wherever JSON would lose the type: ``{"$": ["tuple", [1, 2]]}``.

Reading imports nothing, and calls no code of the user's but a function that ``STORABLE_TYPES`` names for it. A class is
found among the modules already loaded, and has to hold data or be ``Allowed``. An object gets its attributes back as
they were.
"""

import json
import sys
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from inspect import getattr_static
from pathlib import Path
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Annotated, Any, get_args, get_origin
from uuid import UUID
from zoneinfo import ZoneInfo

from lxml.etree import _ElementUnicodeResult

from twscrape.base.items import ItemAdapter
from twscrape.base.settings import BaseSettings
from twscrape.http import Headers, Link, Request
from twscrape.http.fields import added_attributes
from twscrape.http.request import RequestState
from twscrape.job.allowed import Allowed, name_of, scratch_attributes

_TAG = "$"
_MAX_DEPTH = 100
_MAX_PLAIN_INT = 1 << 63
_AS_THEY_ARE = frozenset({str, float, bool, type(None)})
_FACTORIES = {cls.__name__: cls for cls in (list, set, dict, int, float, str, Counter)}
# A second crawl in this process finds them loaded from its start, though the next process will not.
_IMPORTED_MIDWAY: set[str] = set()


class Unserializable(ValueError):
    pass


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _zone(moment: datetime | time) -> Any:
    """Another library's time zone becomes the offset that it has at this moment."""
    return moment.tzinfo if isinstance(moment.tzinfo, ZoneInfo) else moment.utcoffset()


def _moment(cls: Any) -> tuple[str, Callable[[Any], Any], Callable[[Any], Any]]:
    def build(parts: list[Any]) -> Any:
        text, zone, fold = parts
        return cls.fromisoformat(text).replace(tzinfo=timezone(zone) if type(zone) is timedelta else zone, fold=fold)

    return cls.__name__, lambda value: [value.replace(tzinfo=None).isoformat(), _zone(value), value.fold], build


def _pairs(mapping: Any) -> list[list[Any]]:
    return [[key, value] for key, value in dict.items(mapping)]


def _in_order(members: Iterable[Any]) -> list[Any]:
    """A set's own order differs between processes, and start items are recognised by their text."""
    listed = list(members)
    return sorted(listed, key=repr) if len(listed) < 1000 else listed


def _defaultdict_parts(value: Any) -> list[Any]:
    if value.default_factory not in _FACTORIES.values():
        raise Unserializable(f"a defaultdict of {value.default_factory!r}")
    return [value.default_factory.__name__, _pairs(value)]


# Class -> its tag, how to take a value apart, and how to put it together.
_KINDS: dict[type, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    int: ("int", hex, lambda text: int(text, 16)),
    bytes: ("bytes", _base64, b64decode),
    bytearray: ("bytearray", _base64, lambda text: bytearray(b64decode(text))),
    tuple: ("tuple", list, tuple),
    set: ("set", _in_order, set),
    frozenset: ("frozenset", _in_order, frozenset),
    deque: ("deque", lambda value: [list(value), value.maxlen], lambda parts: deque(*parts)),
    dict: ("dict", _pairs, dict),
    OrderedDict: ("ordered", lambda value: [list(pair) for pair in value.items()], OrderedDict),
    Counter: ("counter", _pairs, lambda pairs: Counter(dict(pairs))),
    defaultdict: ("defaultdict", _defaultdict_parts, lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1])),
    Headers: ("headers", _pairs, Headers),
    Decimal: ("decimal", str, Decimal),
    UUID: ("uuid", str, UUID),
    type(Path()): ("path", str, Path),
    date: ("date", date.isoformat, date.fromisoformat),
    datetime: _moment(datetime),
    time: _moment(time),
    timedelta: ("timedelta", lambda span: [span.days, span.seconds, span.microseconds], lambda p: timedelta(*p)),
    ZoneInfo: ("zone", str, ZoneInfo),
}


class Values:
    """Writes and reads values for one spider, whose methods may be among them."""

    def __init__(self, spider: Any, settings: BaseSettings | None = None) -> None:
        self._spider = spider
        self._allowed = Allowed(spider, settings)
        self._modules_at_start = sys.modules.keys() - _IMPORTED_MIDWAY
        self._method_names: dict[Any, str] = {}
        self._builders: dict[str, Any] = {tag: build for tag, _, build in _KINDS.values()} | {
            "method": self.method,
            "enum": _build_enum,
            "namedtuple": lambda parts: tuple.__new__(find_class(parts[0], _is_namedtuple), parts[1]),
            "object": lambda parts: restore(object.__new__(find_class(parts[0], self._is_object)), parts[1]),
            "listed": self._build_listed,
            "code": self._find_code,
            "annotated": lambda parts: Annotated[tuple(parts)],
        }
        self.write = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
        self._tagged_reader = json.JSONDecoder(object_hook=self._untag).raw_decode
        self._plain_reader = json.JSONDecoder().raw_decode

    def dumps(self, value: Any) -> str:
        """ASCII text. Raises Unserializable."""
        return self.write(self.plain(value))

    def loads(self, text: str) -> Any:
        return (self._tagged_reader if '{"$":' in text else self._plain_reader)(text)[0]

    def plain(self, value: Any, depth: int = 0) -> Any:
        """The value in the types that JSON keeps."""
        cls = type(value)
        if cls in _AS_THEY_ARE or (cls is int and -_MAX_PLAIN_INT < value < _MAX_PLAIN_INT):
            return value
        if depth > _MAX_DEPTH:
            raise Unserializable(f"a value that contains itself, or is nested more than {_MAX_DEPTH} deep")
        if cls is dict and _TAG not in value:
            fields = {key: self.plain(member, depth + 1) for key, member in value.items() if type(key) is str}
            if len(fields) == len(value):
                return fields
        if cls is list:
            return [self.plain(member, depth + 1) for member in value]
        if cls is _ElementUnicodeResult:
            return str(value)
        tag, parts = self._take_apart(value, cls)
        return {_TAG: [tag, self.plain(parts, depth)]}

    def method_name(self, method: Any) -> str:
        if type(method) is not MethodType or method.__self__ is not self._spider:
            raise Unserializable(f"{getattr(method, '__qualname__', method)}, which is not a method of the spider")
        name = self._method_names.get(method.__func__)
        if name is None:
            name = self._method_names[method.__func__] = self._find_name(method)
        return name

    def method(self, name: str) -> Any:
        if name not in self._method_names.values():
            found = getattr_static(self._spider, name, None)
            if not callable(found) or name.startswith("__"):
                raise ValueError(f"the spider has no method {name}")
        return getattr(self._spider, name)

    def _find_name(self, method: MethodType) -> str:
        # Private, decorated and aliased methods are not stored under their own __name__.
        for name in (getattr(method, "__name__", ""), *dir(self._spider)):
            found = getattr_static(self._spider, name, None)
            if found is method.__func__ or (type(found) is MethodType and found == method):
                return name
        raise Unserializable(f"{method.__qualname__}, which the spider does not have under any name")

    def _take_apart(self, value: Any, cls: type) -> tuple[str, Any]:
        if kind := _KINDS.get(cls):
            return kind[0], kind[1](value)
        if self._allowed.codecs and name_of(cls) in self._allowed.codecs:
            return "listed", [name_of(cls), self._dump_listed(value)]
        if cls is MethodType:
            return "method", self.method_name(value)
        if cls is FunctionType or isinstance(value, type):
            return "code", self._code_name(value)
        if get_origin(value) is Annotated:
            return "annotated", list(get_args(value))
        if isinstance(value, Enum):
            return "enum", [class_name(cls), value.value]
        if _is_namedtuple(cls):
            return "namedtuple", [class_name(cls), list(value)]
        if _holds_data(cls):
            return "object", [class_name(cls), attributes(value)]
        if self._allowed.has_instances_of(cls):
            self._check_next_run_has(cls)
            return "object", [class_name(cls), self._attributes_of_listed(value)]
        raise Unserializable(f"a {cls.__qualname__}, whose class is not in STORABLE_TYPES")

    def _code_name(self, code: type | FunctionType) -> str:
        name = name_of(code)
        if _look_up(name) is not code:
            raise Unserializable(f"{code.__qualname__}, which is not a method of the spider, nor found by its name")
        if not self._is_code(code):
            raise Unserializable(f"{name}, which is not in the spider's package or in STORABLE_TYPES")
        self._check_next_run_has(code)
        return name

    def _check_next_run_has(self, code: type | FunctionType) -> None:
        if code.__module__ not in self._modules_at_start and not self._allowed.lists(code):
            _IMPORTED_MIDWAY.add(code.__module__)
            raise Unserializable(f"{name_of(code)}, which has to be imported at the top of the spider's module")

    def _find_code(self, name: str) -> Any:
        found = _loaded(name)
        if not (isinstance(found, type | FunctionType) and self._is_code(found)):
            raise ValueError(f"{name} is not in the spider's package or in STORABLE_TYPES")
        return found

    def _is_code(self, code: type | FunctionType) -> bool:
        holds_data = isinstance(code, type) and (_holds_data(code) or _is_namedtuple(code) or issubclass(code, Enum))
        return holds_data or code in _FACTORIES.values() or self._allowed.has_reference_to(code)

    def _is_object(self, cls: type) -> bool:
        return _holds_data(cls) or self._allowed.has_instances_of(cls)

    def _attributes_of_listed(self, value: Any) -> dict[str, Any]:
        cls = value.__class__
        if not _is_only_attributes(cls):
            advice = "give STORABLE_TYPES a triple"
            raise Unserializable(f"a {cls.__qualname__}, which is more than its attributes: {advice}")
        saved = attributes(value)
        for name in scratch_attributes(cls):
            try:
                self.plain(saved.get(name))
            except Unserializable:
                saved[name] = None
        return saved

    def _dump_listed(self, value: Any) -> Any:
        try:
            return self._allowed.codecs[name_of(type(value))].dump(value)
        except Exception as error:
            raise Unserializable(f"a {type(value).__qualname__}, for which STORABLE_TYPES raised {error!r}") from error

    def _build_listed(self, parts: list[Any]) -> Any:
        name, dumped = parts
        if name not in self._allowed.codecs:
            raise ValueError(f"STORABLE_TYPES has no functions for {name}")
        return self._allowed.codecs[name].load(dumped)

    def _untag(self, fields: dict[str, Any]) -> Any:
        if _TAG not in fields:
            return fields
        tag, parts = fields[_TAG]
        if tag not in self._builders:
            raise ValueError(f"it was written by a newer twscrape (a value of the kind {tag!r})")
        return self._builders[tag](parts)


def class_name(cls: type) -> str:
    name = name_of(cls)
    if _look_up(name) is not cls:
        raise Unserializable(f"a {cls.__qualname__}, whose class cannot be found by its name")
    return name


def find_class(name: str, is_allowed: Callable[[type], bool]) -> Any:
    found = _loaded(name)
    if not (isinstance(found, type) and is_allowed(found)):
        raise ValueError(f"{name} is not a class that may be stored there, or STORABLE_TYPES no longer lists it")
    return found


def attributes(value: Any, beyond: Any = object) -> dict[str, Any]:
    """What an object holds, apart from the slots of the class ``beyond``."""
    slots = {name: getattr(value, name) for name in _slots(value.__class__, beyond) if hasattr(value, name)}
    return slots | (added_attributes(value) if isinstance(value, Request) else getattr(value, "__dict__", {}))


def restore(value: Any, saved: dict[str, Any]) -> Any:
    slots = _slots(value.__class__, object)
    for name, member in saved.items():
        if name in slots:
            slots[name].__set__(value, member)
        else:
            vars(value)[name] = member
    return value


@lru_cache(maxsize=1024)
def _slots(cls: Any, beyond: Any) -> dict[str, Any]:
    bases = [base for base in cls.__mro__ if base not in beyond.__mro__]
    slots = {name: slot for base in bases for name, slot in vars(base).items() if type(slot) is MemberDescriptorType}
    # Compiled, a request's are descriptors of another type.
    return slots | {name: vars(RequestState)[name] for name in RequestState.__slots__ if RequestState in bases}


@lru_cache(maxsize=1024)
def _is_only_attributes(cls: Any) -> bool:
    """False for a class written in C and its subclasses, which would come back empty."""
    try:
        object.__new__(cls)
    except TypeError:
        return False
    return True


def _loaded(name: str) -> Any:
    if (found := _look_up(name)) is None:
        raise ValueError(f"{name} is not loaded: import it at the top of the spider's module")
    return found


def _look_up(name: str) -> Any:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found.__func__ if type(found) is staticmethod else found


def _holds_data(cls: type) -> bool:
    return issubclass(cls, Link) or (ItemAdapter.is_item_class(cls) and not issubclass(cls, dict))


def _is_namedtuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def _build_enum(parts: list[Any]) -> Any:
    return find_class(parts[0], lambda cls: issubclass(cls, Enum))(parts[1])
