"""Makes what is set up for the ``scrapy`` loggers apply to twscrape's.

Each of our loggers gets its namesake as a parent: twscrape.core, scrapy.core, twscrape, scrapy, root.
Levels, handlers and ``propagate`` then work by logging's own rules, whenever they were set.
"""

import logging
from typing import Any

from twscrape.base.private_api import LoggerDisabler, wrap_logger_disabling

_OTHER_FAMILY = {"twscrape": "scrapy", "scrapy": "twscrape"}

_get_logger = logging.root.manager.getLogger
_joined: set[str] = set()


def join() -> None:
    manager: Any = logging.root.manager
    for name in ["twscrape", *manager.loggerDict]:
        _join(name)
    manager.getLogger = _get_joined_logger
    wrap_logger_disabling(_sparing_namesakes)


def _get_joined_logger(name: str) -> logging.Logger:
    logger = _get_logger(name)
    _join(name)
    return logger


def _namesake(name: str) -> str | None:
    family, dot, rest = name.partition(".")
    return _OTHER_FAMILY[family] + dot + rest if family in _OTHER_FAMILY else None


def _join(name: str) -> None:
    namesake = _namesake(name)
    if namesake is None or name in _joined:
        return
    _joined.update((name, namesake))
    theirs, ours = map(_get_logger, sorted((name, namesake)))
    above = ours.name.rpartition(".")[0]
    ours.parent, theirs.parent = theirs, _get_joined_logger(above) if above else logging.root
    # A logger's filters see only its own records, not its children's.
    ours.addFilter(lambda record: not theirs.disabled and theirs.filter(record))
    ours.setLevel(ours.level)  # Drops the cached answers of isEnabledFor.


def _sparing_namesakes(handle: LoggerDisabler, unnamed: list[str], children: list[str], disable: bool) -> None:
    """dictConfig and fileConfig disable the loggers they do not name. Naming either of a pair names both."""
    spared = {_namesake(name) for name in _joined if name not in unnamed or name in children}
    handle([name for name in unnamed if name not in spared or name in children], children, disable)
