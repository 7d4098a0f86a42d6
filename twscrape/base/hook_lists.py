"""A manager's ``methods``: its components' hooks by name, which plugins read and sometimes edit."""

from collections.abc import Callable, Iterable, MutableSequence
from functools import partial
from typing import Any

from twscrape.base.hooks import Hook


class HookList(MutableSequence[Hook]):
    """A deque's methods, over ``hooks``. It tells the manager of each edit."""

    def __init__(self, on_edit: Callable[[], None]) -> None:
        self.hooks: list[Hook] = []
        self._on_edit = on_edit

    def __getitem__(self, index: Any) -> Any:
        return self.hooks[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.hooks[index] = value
        self._on_edit()

    def __delitem__(self, index: int | slice) -> None:
        del self.hooks[index]
        self._on_edit()

    def __len__(self) -> int:
        return len(self.hooks)

    def __repr__(self) -> str:
        return repr(self.hooks)

    def insert(self, index: int, value: Hook) -> None:
        self[index:index] = [value]

    def appendleft(self, hook: Hook) -> None:
        self.insert(0, hook)

    def popleft(self) -> Hook:
        return self.pop(0)


class HookLists(dict[str, HookList]):
    def __init__(self, on_edit: Callable[[str], None]) -> None:
        self._on_edit = on_edit

    def __missing__(self, name: str) -> HookList:
        return self.setdefault(name, HookList(partial(self._on_edit, name)))

    def __setitem__(self, name: str, hooks: Iterable[Hook]) -> None:
        self[name][:] = list(hooks)


def owner_name(hook: Hook) -> str:
    return type(hook.__self__).__name__ if hasattr(hook, "__self__") else getattr(hook, "__qualname__", repr(hook))
