"""The built-in contracts."""

import json
import math
from collections.abc import Callable
from typing import Any

from twscrape.base.items import ItemAdapter, is_item
from twscrape.exceptions import ContractFail
from twscrape.http import Request
from twscrape.http.request import Callback
from twscrape.spiders.contracts.contract import Contract


class UrlContract(Contract):
    """``@url https://example.com/``: the page to check the callback on."""

    name = "url"

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        if not self.args:
            raise ValueError("@url needs a URL")
        return args | {"url": self.args[0]}


class _JsonContract(Contract):
    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        try:
            return args | {self.name: dict(json.loads(" ".join(self.args)))}
        except (TypeError, ValueError) as error:
            raise ValueError(f"@{self.name} needs a JSON object: {error}") from None


class CallbackKeywordArgumentsContract(_JsonContract):
    """``@cb_kwargs {"page": 2}``"""

    name = "cb_kwargs"


class MetadataContract(_JsonContract):
    """``@meta {"shop": "north"}``"""

    name = "meta"


class ReturnsContract(Contract):
    """``@returns items 1 20``: at least one, and at most twenty. Without numbers it is at least one."""

    name = "returns"
    object_type_verifiers: dict[str, Callable[[object], bool]] = {
        **dict.fromkeys(("request", "requests"), lambda output: isinstance(output, Request)),
        **dict.fromkeys(("item", "items"), is_item),
    }

    def __init__(self, method: Callback, *args: Any) -> None:
        super().__init__(method, *args)
        self.obj_name, bounds = "".join(args[:1]), [str(bound) for bound in args[1:]]
        if self.obj_name not in self.object_type_verifiers or bounds[2:] or not all(map(str.isdecimal, bounds)):
            raise ValueError(f'@returns needs "items" or "requests" and up to two numbers, not {" ".join(args)!r}')
        self.obj_type_verifier = self.object_type_verifiers[self.obj_name]
        self.min_bound = int(bounds[0]) if bounds else 1
        self.max_bound = int(bounds[1]) if bounds[1:] else math.inf

    def post_process(self, output: list[Any]) -> None:
        count = sum(map(self.obj_type_verifier, output))
        if not self.min_bound <= count <= self.max_bound:
            bounds = dict.fromkeys(map(str, (self.min_bound, self.max_bound)))
            raise ContractFail(f"Returned {count} {self.obj_name}, expected {'..'.join(bounds)}")


class ScrapesContract(Contract):
    """``@scrapes title price``: every item has these fields."""

    name = "scrapes"

    def post_process(self, output: list[Any]) -> None:
        for item in map(ItemAdapter, filter(is_item, output)):
            if missing := [name for name in self.args if name not in item]:
                raise ContractFail(f"Missing fields: {', '.join(missing)}")
