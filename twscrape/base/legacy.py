"""Recognises old and subclassed code. Nothing else in the core reads a signature or looks for an override."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from twscrape.base.hooks import Hook, accepted_names, returns_a_value
from twscrape.base.protocols import Crawler

T = TypeVar("T")


def is_built_in(thing: object) -> bool:
    """Whether a class, function or method was defined by twscrape."""
    return str(getattr(thing, "__module__", "")).startswith("twscrape.")


def overrides(instance: object, base: type, *names: str) -> bool:
    """Whether any of these methods of an instance or subclass is not the one that ``base`` has."""
    return any(function_of(getattr(instance, name)) is not function_of(getattr(base, name)) for name in names)


def methods_of(base: type, *names: str) -> dict[str, object]:
    return {name: vars(base)[name] for name in names}


def has_methods(instance: object, methods: dict[str, object]) -> bool:
    """Whether it still has what ``methods_of`` gave. Unlike ``overrides``, this notices a patch of the base itself."""
    return all(function_of(getattr(instance, name, None)) is method for name, method in methods.items())


def function_of(method: object) -> object:
    return getattr(method, "__func__", method)


def can_call(function: Callable[..., object], *args: object, **kwargs: object) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def default_arguments(function: Callable[..., object]) -> dict[str, object]:
    parameters = inspect.signature(function).parameters
    return {name: each.default for name, each in parameters.items() if each.default is not each.empty}


def call_with_accepted(function: Callable[..., T], /, *args: object, **optional: object) -> T:
    """Leaves out the keyword arguments that an older signature lacks."""
    return function(*args, **{name: optional[name] for name in accepted_names(function, list(optional))})


def construct(cls: Callable[..., T], /, *args: object, **optional: object) -> T:
    """Older subclasses take fewer arguments, so each gets only those that it names or has room for."""
    named = {name: value for name, value in optional.items() if name in inspect.signature(cls).parameters}
    while args and not can_call(cls, *args, **named):
        args = args[:-1]
    return cls(*args, **named)


def prefers_from_settings(cls: type) -> bool:
    """True without ``from_crawler``, or when an old subclass of a built-in overrides only ``from_settings``."""
    owners = [base for base in cls.__mro__ if vars(base).keys() & {"from_crawler", "from_settings"}]
    if not owners or "from_crawler" in vars(owners[0]):
        return False
    inherited = getattr(cls, "from_crawler", None)
    # A built-in that offers from_settings calls it from its own from_crawler.
    is_called_anyway = any(is_built_in(base) and "from_settings" in vars(base) for base in owners)
    return inherited is None or (is_built_in(inherited) and not is_called_anyway)


def constructor_keywords(cls: type, **offered: object) -> dict[str, object]:
    """Those of the offered keywords that a constructor takes, or passes up to one that does."""
    taken: set[str] = set()
    for base in cls.__mro__:
        if "__init__" in vars(base):
            parameters = inspect.signature(vars(base)["__init__"]).parameters
            taken.update(parameters)
            if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
                break
    return {name: value for name, value in offered.items() if name in taken}


@lru_cache(maxsize=256)
def keywords_of(function: Callable[..., object], offered: tuple[str, ...]) -> list[str]:
    """``accepted_names``, remembered, for the ``function_of`` a method that is called often."""
    return accepted_names(function, offered)


def takes_spider_first(method: Callable[..., object]) -> bool:
    return "spider" in method.__code__.co_varnames[:2]


def replacement_of(instance: object, name: str, originals: Mapping[str, object]) -> Hook | None:
    """The named method, if a subclass, the instance or a patch of the class itself has replaced the original."""
    method: Hook = getattr(instance, name)
    return None if function_of(method) is originals[name] else method


def construct_handler(cls: Callable[..., T], crawler: Crawler) -> T:
    """A download handler's constructor takes nothing, ``(settings)``, ``(settings, crawler)`` or ``(crawler)``."""
    names = list(inspect.signature(cls).parameters)
    if not names:
        return cls()
    if names[0] in ("crawler", "args"):
        return cls(crawler)
    return cls(crawler.settings, crawler=crawler) if "crawler" in names else cls(crawler.settings)


def start_overrides(spider: object, base: type) -> Iterator[list[Hook | None]]:
    """The ``start`` and ``start_requests`` of the instance, then of each of its classes below ``base``."""
    names = ("start", "start_requests")
    yield [_as_start_method(vars(spider).get(name)) for name in names]
    classes = type(spider).__mro__
    for cls in classes[: classes.index(base)]:
        yield [_as_start_method(_bound(vars(cls).get(name), spider)) for name in names]


def _bound(member: Any, instance: object) -> Any:
    is_method = hasattr(member, "__get__") and not inspect.isdatadescriptor(member)
    return member.__get__(instance, type(instance)) if is_method else member


def _as_start_method(member: Hook | None) -> Hook | None:
    """Older spiders use the name ``start`` for a page number or a callback: those are not it."""
    with suppress(TypeError, ValueError):
        if callable(member):
            inspect.signature(member, follow_wrapped=False).bind()
            return member
    return None


def may_give_async_outputs(method: Hook) -> bool:
    code = getattr(method, "__code__", None)
    if code is None or inspect.isasyncgenfunction(method):
        return True
    return not code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE) and returns_a_value(code)


def newest_spelling(component: object, new: str, old: str) -> str | None:
    """Which of a hook's two names runs: the new one, unless it is ours and the user wrote only the old."""
    present = [name for name in (new, old) if getattr(component, name, None)]
    return min(present, key=lambda name: is_built_in(getattr(component, name)), default=None)


def reads_async(hook: Callable[..., object], spelling: str) -> bool:
    """A spider middleware's newer hooks always do, even behind a decorator or as a plain method that delegates."""
    if spelling in ("process_start", "process_spider_output_async"):
        return not inspect.isgeneratorfunction(hook)
    return inspect.isasyncgenfunction(inspect.unwrap(hook)) or inspect.isasyncgenfunction(hook)
