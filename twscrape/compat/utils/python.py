import gc
import inspect
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial, wraps
from itertools import chain
from typing import Any, TypeGuard, TypeVar
from weakref import WeakKeyDictionary

from twscrape.base.loading import global_object_name as global_object_name
from twscrape.base.text import to_bytes as to_bytes
from twscrape.base.text import to_unicode as to_unicode
from twscrape.scraper.chain import MutableAsyncChain as MutableAsyncChain

T = TypeVar("T")

to_native_str = bytes_to_unicode = str_to_unicode = to_unicode
unicode_to_str = to_bytes
garbage_collect = gc.collect

_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]")


def is_listlike(x: object) -> TypeGuard[Iterable[object]]:
    return hasattr(x, "__iter__") and not isinstance(x, (str, bytes))


def iflatten(x: Iterable[object]) -> Iterator[object]:
    return chain.from_iterable(iflatten(part) if is_listlike(part) else [part] for part in x)


def flatten(x: Iterable[object]) -> list[object]:
    return list(iflatten(x))


def unique(list_: Iterable[T], key: Callable[[T], Hashable] = lambda value: value) -> list[T]:
    firsts: dict[Hashable, T] = {}
    for value in list_:
        firsts.setdefault(key(value), value)
    return list(firsts.values())


def re_rsearch(pattern: str | re.Pattern[str], text: str, chunk_size: int = 1024) -> tuple[int, int] | None:
    """Where the last match starts and ends."""
    return max((match.span() for match in re.finditer(pattern, text)), default=None)


def memoizemethod_noargs(method: Callable[..., T]) -> Callable[..., T]:
    results: WeakKeyDictionary[object, T] = WeakKeyDictionary()

    @wraps(method)
    def remembering(self: object, *args: object, **kwargs: object) -> T:
        return results[self] if self in results else results.setdefault(self, method(self, *args, **kwargs))

    return remembering


def binary_is_text(data: bytes) -> bool:
    return not _CONTROL_BYTE.search(data)


def get_func_args_dict(func: Callable[..., object], stripself: bool = False) -> Mapping[str, inspect.Parameter]:
    try:
        parameters = inspect.signature(func).parameters
    except ValueError:
        return {}
    given = {*(func.keywords if isinstance(func, partial) else ()), *(["self"] if stripself else ())}
    return {name: parameter for name, parameter in parameters.items() if name not in given}


def get_func_args(func: Callable[..., object], stripself: bool = False) -> list[str]:
    return list(get_func_args_dict(func, stripself))


def get_spec(func: Callable[..., object]) -> tuple[list[str], dict[str, object]]:
    """The names of the required arguments, and the optional ones with their defaults."""
    spec = inspect.getfullargspec(func)
    required = len(spec.args) - len(spec.defaults or ())
    return spec.args[:required], dict(zip(spec.args[required:], spec.defaults or (), strict=True))


def equal_attributes(obj1: object, obj2: object, attributes: list[str | Callable[[object], object]] | None) -> bool:
    def read(obj: object, attribute: str | Callable[[object], object]) -> object:
        return attribute(obj) if callable(attribute) else getattr(obj, attribute, object())

    return bool(attributes) and all(read(obj1, each) == read(obj2, each) for each in attributes or ())


def without_none_values(iterable: Any) -> Any:
    if isinstance(iterable, Mapping):
        return {key: value for key, value in iterable.items() if value is not None}
    return type(iterable)(value for value in iterable if value is not None)


class MutableChain(Iterator[T]):
    """An iterator that can be extended while it is read."""

    def __init__(self, *args: Iterable[T]) -> None:
        self.data: Iterator[T] = chain(*args)

    def extend(self, *iterables: Iterable[T]) -> None:
        self.data = chain(self.data, *iterables)

    def __next__(self) -> T:
        return next(self.data)
