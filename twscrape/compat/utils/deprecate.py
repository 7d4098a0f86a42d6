"""What plugins use to deprecate their own names."""

import inspect
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

from twscrape.base.loading import global_object_name
from twscrape.compat.utils.python import get_func_args_dict
from twscrape.exceptions import ScrapyDeprecationWarning


def deprecated(use_instead: Any = None) -> Any:
    """A decorator, with or without the name of the replacement."""
    if callable(use_instead):
        return deprecated()(use_instead)

    def decorate(func: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(func)
        def warning(*args: Any, **kwargs: Any) -> Any:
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
    clsdict: dict[str, Any] | None = None,
    warn_category: type[Warning] = ScrapyDeprecationWarning,
    *args: Any,
    **kwargs: Any,
) -> type:
    """A subclass that warns when it is extended or called, and counts ``new_class``'s instances as its own."""
    message = f"{name} is deprecated, use {global_object_name(new_class)} instead."

    class Deprecated(type(new_class)):  # type: ignore[misc]
        def __init__(cls, title: str, bases: tuple[type, ...], *rest: Any, **options: Any) -> None:
            super().__init__(title, bases, *rest, **options)
            if any(base.__bases__ == (new_class,) and isinstance(base, Deprecated) for base in bases):
                _warn(message, warn_category)

        def __call__(cls, *given: Any, **named: Any) -> Any:
            if cls is old_class:
                _warn(message, warn_category)
            return super().__call__(*given, **named)

        def __subclasscheck__(cls, other: type) -> bool:
            return (new_class if cls is old_class else cls) in other.__mro__

        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)  # type: ignore[arg-type]

    old_class: Any = Deprecated(name, (new_class,), dict(clsdict or {}))
    return old_class  # type: ignore[no-any-return]


def update_classpath(path: Any) -> Any:
    """Old paths load as they are."""
    return path


def method_is_overridden(subclass: type, base_class: type, method_name: str) -> bool:
    return inspect.getattr_static(subclass, method_name) is not inspect.getattr_static(base_class, method_name)


def argument_is_required(func: Callable[..., Any], arg_name: str) -> bool:
    parameter = get_func_args_dict(func).get(arg_name)
    return parameter is not None and parameter.default is parameter.empty


def _warn(message: str, category: type[Warning] = ScrapyDeprecationWarning) -> None:
    warnings.warn(message, category, stacklevel=3)
