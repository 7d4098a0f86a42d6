"""What requests and responses have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from typing_extensions import Self


class Message:
    # The constructor's arguments, each of which is also an attribute.
    attributes: tuple[str, ...]

    _url: str
    _body: bytes
    _flags: list[str] | None

    def _get_url(self) -> str:
        return self._url

    def _get_body(self) -> bytes:
        return self._body

    url = cast(str, property(_get_url))
    body = cast(bytes, property(_get_body))

    @property
    def flags(self) -> list[str]:
        if self._flags is None:
            self._flags = []
        return self._flags

    @flags.setter
    def flags(self, value: list[str] | None) -> None:
        self._flags = value

    def copy(self) -> Self:
        return self.replace()

    def replace(self, *args: Any, cls: Any = None, **kwargs: Any) -> Self:
        """A new object like this one, apart from the given arguments and class."""
        cls = cls or type(self)
        for name in self.attributes:
            if name not in kwargs and name in cls.attributes:
                kwargs[name] = getattr(self, name)
        return cls(*args, **kwargs)
