"""Turns the contracts in a spider's docstrings into requests."""

import inspect
import re
from collections.abc import AsyncIterator, Iterable
from functools import wraps
from typing import Any
from unittest import TestResult

from twisted.python.failure import Failure

from twscrape.base.legacy import default_arguments
from twscrape.http import Request, Response
from twscrape.http.request import Callback
from twscrape.spiders.contracts.contract import Check, Contract, record_error, with_list_of
from twscrape.spiders.spider import Spider

_LINE = re.compile(r"^[ \t]*@(\w+)(.*)", re.MULTILINE)


class ContractsManager:
    """Knows the contracts by name. Its requests report to a ``TestResult``, and give the crawl no output."""

    def __init__(self, contracts: Iterable[type[Contract]]) -> None:
        self.contracts = {contract.name: contract for contract in contracts}
        #: The methods whose requests have reached neither callback nor errback.
        self.unanswered: list[Callback] = []

    def tested_methods_from_spidercls(self, spidercls: type[Spider]) -> list[str]:
        members = inspect.getmembers(spidercls, inspect.isroutine)
        return [name for name, method in members if _LINE.search(method.__doc__ or "")]

    def extract_contracts(self, method: Callback) -> list[Contract]:
        lines = _LINE.findall(method.__doc__ or "")
        if unknown := [name for name, _ in lines if name not in self.contracts]:
            raise KeyError(f"@{unknown[0]} is no contract. There are: {', '.join(sorted(self.contracts))}")
        return [self.contracts[name](method, *arguments.split()) for name, arguments in lines]

    def from_spider(self, spider: Spider, results: TestResult) -> list[Request | None]:
        requests = []
        for name in self.tested_methods_from_spidercls(type(spider)):
            method = getattr(spider, name)
            try:
                requests.append(self.from_method(method, results))
            except Exception as error:
                record_error(results, method, "contract", error)
        return requests

    def from_method(self, method: Callback, results: TestResult) -> Request | None:
        """None if the method has no contracts, or none that gives a URL."""
        contracts = self.extract_contracts(method)
        if not contracts:
            return None
        cls = next((each.request_cls for each in reversed(contracts) if each.request_cls), Request)
        # Two callbacks may well be checked on one page.
        arguments: dict[str, Any] = default_arguments(cls) | {"callback": method, "dont_filter": True}
        for contract in contracts:
            arguments = contract.adjust_request_args(arguments)
        if "url" not in arguments:
            results.addSkip(Check(method, "contract"), "it has no @url")
            return None
        request = cls(**arguments)
        for contract in reversed(contracts):
            request = contract.add_pre_hook(request, results)
        for contract in contracts:
            request = contract.add_post_hook(request, results)
        self._clean_req(request, method, results)
        return request

    def _clean_req(self, request: Request, method: Callback, results: TestResult) -> None:
        checked = request.callback or method
        self.unanswered.append(method)

        def note_answer() -> None:
            if method in self.unanswered:
                self.unanswered.remove(method)

        async def drained(outputs: AsyncIterator[object]) -> None:
            try:
                await anext(outputs, None)
            except Exception as error:
                record_error(results, method, "callback", error)

        @wraps(method)
        def callback(response: Response, **cb_kwargs: object) -> object:
            note_answer()
            try:
                nothing = with_list_of(checked(response, **cb_kwargs), lambda outputs: [])
            except Exception as error:
                record_error(results, method, "callback", error)
                return None
            return None if isinstance(nothing, list) else drained(nothing)

        def errback(failure: Failure) -> None:
            note_answer()
            record_error(results, method, "errback", failure.value)  # type: ignore[arg-type]

        request.callback, request.errback = callback, errback
