"""What plugins use to deprecate their own names."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from twscrape.base.legacy import overrides
from twscrape.base.loading import global_object_name
from twscrape.compat.utils.python import get_func_args_dict
from twscrape.exceptions import ScrapyDeprecationWarning

T = TypeVar("T")


def deprecated(use_instead: str | Callable[..., object] | None = None) -> Any:
    """A decorator, with or without the name of the replacement."""
    if callable(use_instead):
        return deprecated()(use_instead)

    def decorate(func: Callable[..., T]) -> Callable[..., T]:
        @wraps(func)
        def warning(*args: object, **kwargs: object) -> T:
            advice = f" Use {use_instead} instead." if use_instead else ""
            _warn(f"Call to deprecated function {func.__name__}.{advice}")
            return func(*args, **kwargs)

        return warning

    return decorate


def attribute(obj: object, oldattr: str, newattr: str, version: str = "0.12") -> None:
    name = type(obj).__name__
    _warn(f"{name}.{oldattr} attribute is deprecated and ends in {version}, use {name}.{newattr} attribute instead")


def warn_on_deprecated_spider_attribute(attribute_name: str, setting_name: str) -> None:
    _warn(f"The {attribute_name!r} spider attribute is deprecated. Use the {setting_name} setting instead.")


def create_deprecated_class(
    name: str,
    new_class: type,
    clsdict: dict[str, object] | None = None,
    warn_category: type[Warning] = ScrapyDeprecationWarning,
    *args: object,
    **kwargs: object,
) -> type:
    """A subclass that warns when it is extended or called, and counts ``new_class``'s instances as its own."""
    message = f"{name} is deprecated, use {global_object_name(new_class)} instead."

    class Deprecated(type(new_class)):  # type: ignore[misc]
        def __init__(cls, title: str, bases: tuple[type, ...], *rest: object, **options: object) -> None:
            super().__init__(title, bases, *rest, **options)
            if any(base.__bases__ == (new_class,) and isinstance(base, Deprecated) for base in bases):
                _warn(message, warn_category)

        def __call__(cls, *given: object, **named: object) -> object:
            if cls is old_class:
                _warn(message, warn_category)
            return super().__call__(*given, **named)

        def __subclasscheck__(cls, other: type) -> bool:
            return (new_class if cls is old_class else cls) in other.__mro__

        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)  # type: ignore[arg-type]

    old_class: type = Deprecated(name, (new_class,), dict(clsdict or {}))
    return old_class


def update_classpath(path: T) -> T:
    """Old paths load as they are."""
    return path


def method_is_overridden(subclass: type, base_class: type, method_name: str) -> bool:
    return overrides(subclass, base_class, method_name)


def argument_is_required(func: Callable[..., object], arg_name: str) -> bool:
    parameter = get_func_args_dict(func).get(arg_name)
    return parameter is not None and parameter.default is parameter.empty


def _warn(message: str, category: type[Warning] = ScrapyDeprecationWarning) -> None:
    warnings.warn(message, category, stacklevel=3)
