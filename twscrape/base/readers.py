"""Finds the users' code that looks a setting up, by reading the source of the modules that are loaded."""

import linecache
import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from twscrape.base.frames import is_users_file


def is_read(name: str) -> bool:
    """Whether a project or plugin looks the name up, which makes it a setting of their own."""
    return _is_read(name, len(sys.modules), id(next(reversed(sys.modules.values()))))


@lru_cache(maxsize=256)
def _is_read(name: str, module_count: int, newest_module: int) -> bool:
    """Remembered until a module is imported, for the doctor asks again for each of thousands of spiders."""
    return any(sources_that_read(name))


def sources_that_read(name: str) -> Iterator[str]:
    word = re.escape(name)
    lookup = re.compile(rf"""get\w*\(\s*["']{word}["']|\[["']{word}["']\](?!\s*=[^=])|(?:\.|import .*\b){word}\b""")
    files = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    sources = ("".join(linecache.getlines(file)) for file in files if file.endswith(".py") and is_users_file(file))
    return (source for source in sources if name in source and lookup.search(source))
