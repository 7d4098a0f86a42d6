"""Finding what is still alive.

Recording each request as it is made would slow every crawl, so twscrape's own objects are looked for
among the garbage collector's when somebody asks. Only subclasses of ``object_ref`` have a known age.
"""

import gc
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from twscrape.base.items import Item
from twscrape.exceptions import NotSupported
from twscrape.http import Request, Response, Selector
from twscrape.spiders import Spider

live_refs: defaultdict[type, WeakKeyDictionary[object, float]] = defaultdict(WeakKeyDictionary)


class object_ref:
    __slots__ = ()

    def __new__(cls, *args: object, **kwargs: object) -> "object_ref":
        made = super().__new__(cls)
        live_refs[cls][made] = time.time()
        return made


def iter_all(class_name: str) -> Iterator[object]:
    return (each for each in _alive() if type(each).__name__ == class_name)


def get_oldest(class_name: str) -> object:
    alive = list(iter_all(class_name))
    if alive and type(alive[0]) not in live_refs:
        raise NotSupported(f"twscrape does not record when a {class_name} was made; iter_all() lists them")
    return min(alive, key=lambda each: live_refs[type(each)][each], default=None)


def format_live_refs(ignore: type | tuple[type, ...] = ()) -> str:
    counts = Counter(type(each) for each in _alive() if not isinstance(each, ignore))
    return "Live References\n\n" + "".join(sorted(_line(cls, count) for cls, count in counts.items()))


def print_live_refs(*a: Any, **kw: Any) -> None:
    print(format_live_refs(*a, **kw))


def _alive() -> list[object]:
    tracked = {object_ref, Request, Response, Selector, Item, Spider}
    return [each for each in gc.get_objects() if not tracked.isdisjoint(type(each).__mro__)]


def _line(cls: type, count: int) -> str:
    age = f"   oldest: {int(time.time() - min(live_refs[cls].values()))}s ago" if cls in live_refs else ""
    return f"{cls.__name__:<30} {count:6}{age}\n"
