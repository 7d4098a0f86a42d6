"""Recognises old and subclassed code. Nothing else in the core reads a signature or looks for an override."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from twscrape.base.hooks import accepted_names

T = TypeVar("T")


def is_built_in(thing: object) -> bool:
    """Whether a class, function or method was defined by twscrape."""
    return str(getattr(thing, "__module__", "")).startswith("twscrape.")


def overrides(instance: object, base: type, *names: str) -> bool:
    """Whether any of these methods of an instance or subclass is not the one that ``base`` has."""
    return any(function_of(getattr(instance, name)) is not function_of(getattr(base, name)) for name in names)


def function_of(method: object) -> object:
    return getattr(method, "__func__", method)


def can_call(function: Callable[..., object], *args: object, **kwargs: object) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def call_with_accepted(function: Callable[..., T], /, *args: Any, **optional: Any) -> T:
    """Leaves out the keyword arguments that an older signature lacks."""
    return function(*args, **{name: optional[name] for name in accepted_names(function, list(optional))})


def construct(cls: Callable[..., T], /, *args: Any, **optional: Any) -> T:
    """Older subclasses take fewer arguments, so each gets only those that it names or has room for."""
    named = {name: value for name, value in optional.items() if name in inspect.signature(cls).parameters}
    while args and not can_call(cls, *args, **named):
        args = args[:-1]
    return cls(*args, **named)
