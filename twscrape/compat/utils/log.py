import logging
import pprint as _pprint
from importlib import import_module
from typing import Any

from twscrape.base.loading import global_object_name


def log_reactor_info() -> None:
    reactor = import_module("twisted.internet.reactor")
    logging.getLogger("twscrape.utils.log").debug("Using reactor: %s", global_object_name(type(reactor)))


def pformat(obj: object, *args: Any, **kwargs: Any) -> str:
    """Never in colour."""
    return _pprint.pformat(obj)


def pprint(obj: object, *args: Any, **kwargs: Any) -> None:
    print(pformat(obj))
