"""The class that every contract extends, and the recording of its outcomes."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any
from unittest import TestCase, TestResult

from twscrape.base.items import arg_to_iter
from twscrape.http import Request, Response
from twscrape.http.request import Callback
from twscrape.spiders.outputs import awaited_outputs, is_asynchronous


class Check(TestCase):
    """What a ``TestResult`` files an outcome under."""

    def __init__(self, method: Callback, step: str) -> None:
        super().__init__()
        spider = getattr(getattr(method, "__self__", None), "name", "")
        self._label = f"[{spider}] {method.__name__} ({step})"

    def __str__(self) -> str:
        return self._label


class Contract:
    """A subclass has a ``name``, and any of ``adjust_request_args``, ``pre_process`` and ``post_process``."""

    name: str
    request_cls: type[Request] | None = None

    def __init__(self, method: Callback, *args: Any) -> None:
        self.args = args
        self.testcase_pre = Check(method, f"@{self.name} pre-hook")
        self.testcase_post = Check(method, f"@{self.name} post-hook")

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        return args

    def add_pre_hook(self, request: Request, results: TestResult) -> Request:
        """Has ``pre_process`` see the response before the callback does."""
        callback, check = request.callback, getattr(self, "pre_process", None)
        if callback and check:

            @wraps(callback)
            def checked(response: Response, **cb_kwargs: object) -> object:
                with _recorded(results, self.testcase_pre):
                    check(response)
                return callback(response, **cb_kwargs)

            request.callback = checked
        return request

    def add_post_hook(self, request: Request, results: TestResult) -> Request:
        """Has ``post_process`` see a list of all that the callback gave."""
        callback, check = request.callback, getattr(self, "post_process", None)
        if callback and check:

            def judge(outputs: list[object]) -> list[object]:
                with _recorded(results, self.testcase_post):
                    check(outputs)
                return outputs

            @wraps(callback)
            def checked(response: Response, **cb_kwargs: object) -> object:
                return with_list_of(callback(response, **cb_kwargs), judge)

            request.callback = checked
        return request


def with_list_of(result: object, use: Callable[[list[object]], list[object]]) -> list[object] | AsyncIterator[object]:
    """What ``use`` makes of a callback's outputs: at once, or as a stream if they have to be waited for."""

    def finish(outputs: object) -> list[object]:
        return use(list(arg_to_iter(outputs)))

    return awaited_outputs(result, finish, must_collect=True) if is_asynchronous(result) else finish(result)


def record_error(results: TestResult, method: Callback, step: str, error: BaseException) -> None:
    results.addError(Check(method, step), (type(error), error, error.__traceback__))  # type: ignore[arg-type]


@contextmanager
def _recorded(results: TestResult, check: Check) -> Iterator[None]:
    results.startTest(check)
    try:
        yield
    except AssertionError:
        results.addFailure(check, sys.exc_info())
    except Exception:
        results.addError(check, sys.exc_info())
    else:
        results.addSuccess(check)
    finally:
        results.stopTest(check)
