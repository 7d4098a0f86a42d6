"""``vars(request)``. A request keeps its fields in slots, and older code looks for them in its ``__dict__``."""

from collections.abc import Callable
from typing import Any

from twscrape.http.message import Message

# Under the names that Scrapy 2.11 stores them by.
_FIELDS = ["_encoding", "method", "_url", "_body", "priority", "callback", "errback", "cookies", "headers"]
_FIELDS += ["dont_filter", "_meta", "_cb_kwargs", "flags"]

#: The real ``__dict__``, which holds only what a user has added.
added_attributes: Callable[[Message], dict[str, Any]] = vars(Message)["__dict__"].__get__


class Fields(dict[str, Any]):
    """A request's fields and added attributes as they are now. What is written here is written to the request."""

    def __init__(self, request: Message) -> None:
        names = (name for name in _FIELDS if hasattr(request, name))
        super().__init__({name: getattr(request, name) for name in names}, **added_attributes(request))
        self._request = request

    def __setitem__(self, name: str, value: object) -> None:
        if name in _FIELDS:
            object.__setattr__(self._request, name, value)
            object.__setattr__(self._request, "_fingerprint", None)
        else:
            added_attributes(self._request)[name] = value
        super().__setitem__(name, value)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        added_attributes(self._request).pop(name, None)

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)

    def pop(self, name: str, *default: Any) -> Any:
        added_attributes(self._request).pop(name, None)
        return super().pop(name, *default)

    def setdefault(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def update(self, *others: Any, **named: Any) -> None:
        for name, value in dict(*others, **named).items():
            self[name] = value


def restore_added(request: Message, saved: dict[str, Any]) -> None:
    """Python 3.10 saves all of ``vars(request)``, though it saves the slots too."""
    added_attributes(request).update({name: value for name, value in saved.items() if name not in _FIELDS})


def assign_fields(request: Message, values: dict[str, Any]) -> None:
    Fields(request).update(values)
