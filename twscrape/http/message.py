"""What requests and responses have in common."""

from operator import attrgetter
from typing import cast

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

    # attrgetter spares each read a Python call. The two methods are for old subclasses that rebuild the properties.
    url = cast(str, property(attrgetter("_url")))
    body = cast(bytes, property(attrgetter("_body")))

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

    def replace(self, *args: object, cls: "type[Message] | None" = None, **kwargs: object) -> Self:
        """A new object like this one, apart from the given arguments and class."""
        cls = cls or type(self)
        for name in self.attributes:
            if name not in kwargs and name in cls.attributes:
                kwargs[name] = getattr(self, name)
        return cast("Self", cls(*args, **kwargs))
