"""Requests whose body is a JSON document or an XML-RPC call."""

import json
import warnings
from copy import deepcopy
from typing import Any

from typing_extensions import Self

from twscrape.http.message import Message
from twscrape.http.request import Request


class JsonRequest(Request):
    """A request that sends *data* as JSON, by POST unless another method is given."""

    __slots__ = ("_dumps_kwargs",)

    attributes = (*Request.attributes, "dumps_kwargs")

    def __init__(self, *args: Any, dumps_kwargs: dict[str, Any] | None = None, **kwargs: Any) -> None:
        self._dumps_kwargs = deepcopy(dumps_kwargs or {})
        self._dumps_kwargs.setdefault("sort_keys", True)
        if self._move_data_to_body(kwargs):
            kwargs.setdefault("method", "POST")
        super().__init__(*args, **kwargs)
        self.headers.setdefault("Content-Type", "application/json")
        self.headers.setdefault("Accept", "application/json, text/javascript, */*; q=0.01")

    @property
    def dumps_kwargs(self) -> dict[str, Any]:
        return self._dumps_kwargs

    def replace(self, *args: object, cls: type[Message] | None = None, **kwargs: object) -> Self:
        self._move_data_to_body(kwargs)
        return super().replace(*args, cls=cls, **kwargs)

    def _move_data_to_body(self, kwargs: dict[str, object]) -> bool:
        data = kwargs.pop("data", None)
        if data is None:
            return False
        if kwargs.get("body") is not None:
            warnings.warn("Both body and data passed. data will be ignored", stacklevel=3)
            return False
        kwargs["body"] = self._dumps(data)
        return True

    def _dumps(self, data: object) -> str:
        return json.dumps(data, **self._dumps_kwargs)


class XmlRpcRequest(Request):
    """A POST of *params* to *methodname*, taking the arguments of ``xmlrpc.client.dumps``."""

    __slots__ = ()

    def __init__(self, *args: Any, encoding: str | None = None, **kwargs: Any) -> None:
        from xmlrpc.client import dumps  # slow to import and seldom used

        names = ("params", "methodname", "methodresponse", "allow_none")
        call = {name: kwargs.pop(name) for name in names if name in kwargs}
        if "params" in call:
            kwargs.setdefault("body", dumps(**call, encoding=encoding))
        defaults: dict[str, Any] = {"method": "POST", "dont_filter": True, "encoding": encoding or "utf-8"}
        super().__init__(*args, **defaults | kwargs)
        self.headers.setdefault("Content-Type", "text/xml")
