"""Keeps the methods that twscrape adds to Scrapy's classes from hiding those of a user's mixin."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from twscrape.base.legacy import is_built_in

_Method = TypeVar("_Method", bound=Callable[..., object])


def unless_mixed_in(method: _Method) -> _Method:
    """For a method that Scrapy 2.17 lacks in this class. It gives way to one of the user's in a later base class."""
    return cast(_Method, _LastResort(method))


class _LastResort:
    def __init__(self, method: Any) -> None:
        self.__wrapped__ = method

    def __set_name__(self, home: type, name: str) -> None:
        self._home, self._name = home, name

    def __get__(self, instance: object, owner: type) -> object:
        classes = owner.__mro__
        later = classes[classes.index(self._home) + 1 :] if self._home in classes else ()
        # The class in which Scrapy would find the name. If that is one of ours, no mixin was meant.
        found = next((cls for cls in later if not isinstance(vars(cls).get(self._name, self), _LastResort)), None)
        member = self.__wrapped__ if found is None or is_built_in(found) else vars(found)[self._name]
        return member.__get__(instance, owner) if hasattr(type(member), "__get__") else member
