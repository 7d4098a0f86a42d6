import hashlib
import inspect
import logging
import os
import pprint as _pprint
from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import IO, Any, TypeVar

from parsel.utils import extract_regex as extract_regex

from twscrape.base.awaiting import as_deferred, is_pending
from twscrape.base.hooks import returns_a_value
from twscrape.base.items import arg_to_iter
from twscrape.base.loading import build_from_crawler as build_from_crawler
from twscrape.base.loading import create_instance as create_instance
from twscrape.base.loading import global_object_name
from twscrape.base.loading import load_object as load_object
from twscrape.base.loading import walk_modules as walk_modules
from twscrape.base.loading import walk_modules_iter as walk_modules_iter
from twscrape.base.settings import BaseSettings
from twscrape.http.linkparser import rel_has_nofollow as rel_has_nofollow
from twscrape.scraper.hints import Hints

T = TypeVar("T")


def build_component_list(
    compdict: Mapping[T, Any], *, convert: Callable[[T], object] = lambda path: path
) -> list[object]:
    """The paths that are switched on, from the lowest number up."""
    enabled = (path for path, number in compdict.items() if number is not None)
    return [convert(path) for path in sorted(enabled, key=compdict.__getitem__)]


def md5sum(file: IO[bytes]) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    while block := file.read(1 << 16):
        digest.update(block)
    return digest.hexdigest()


@contextmanager
def set_environ(**kwargs: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in kwargs if name in os.environ}
    os.environ.update(kwargs)
    try:
        yield
    finally:
        for name in kwargs:
            os.environ.pop(name, None)
        os.environ.update(before)


def is_generator_with_return_value(callable: object) -> bool:
    while isinstance(callable, partial):
        callable = callable.func
    return inspect.isgeneratorfunction(callable) and returns_a_value(callable.__code__)


def warn_on_generator_with_return_value(spider: object, callable: object) -> None:
    if inspect.isgeneratorfunction(callable) and hasattr(callable, "__code__"):
        Hints().check_generator(callable.__code__, spider)


def iterate_spider_output(result: object) -> object:
    """What a callback returned, as an iterable, an async iterable or a Deferred of either."""
    if isinstance(result, AsyncIterable):
        return result
    return as_deferred(result).addCallback(iterate_spider_output) if is_pending(result) else arg_to_iter(result)


def job_dir(settings: BaseSettings) -> str | None:
    path: str | None = settings["JOBDIR"] or None
    if path:
        os.makedirs(path, exist_ok=True)
    return path


def log_reactor_info() -> None:
    reactor = import_module("twisted.internet.reactor")
    logging.getLogger("twscrape.utils.log").debug("Using reactor: %s", global_object_name(type(reactor)))


def pformat(obj: object, *args: object, **kwargs: object) -> str:
    """Never in colour."""
    return _pprint.pformat(obj)


def pprint(obj: object, *args: object, **kwargs: object) -> None:
    print(pformat(obj))
