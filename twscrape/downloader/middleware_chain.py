"""The downloader middleware chain.

Each ``run_*`` method returns a plain value, a Failure, or a Deferred if a hook suspended. None raises.
"""

from collections.abc import Callable, Iterator

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, is_pending, maybe_deferred_to_future
from twscrape.base.hook_lists import HookLists, owner_name
from twscrape.base.hooks import Hook, adapt_hook
from twscrape.base.loading import ComponentManager
from twscrape.base.protocols import Crawler, Spider
from twscrape.exceptions import InvalidOutput, ResponseDataLossError
from twscrape.http import Request, Response
from twscrape.http.response import use_parser
from twscrape.http.trees.lxml_tree import LXML

_ARGUMENTS = {
    "process_request": ("request",),
    "process_response": ("request", "response"),
    "process_exception": ("request", "exception"),
}


class DownloaderMiddlewareManager(ComponentManager):
    """Owns the downloader middlewares, and runs their hooks in order."""

    component_name = "downloader middleware"
    setting = "DOWNLOADER_MIDDLEWARES"

    def __init__(self, *middlewares: object, crawler: Crawler | None = None) -> None:
        self._hooks: dict[str, list[Hook]] = {name: [] for name in _ARGUMENTS}
        self.methods = HookLists(self._take_edit)
        self._hook_names: dict[Hook, str] = {}
        self._html_parser = getattr(crawler, "html_parser", LXML)
        super().__init__(*middlewares, crawler=crawler)

    def _add_middleware(self, mw: object) -> None:
        for name, hooks in self._hooks.items():
            method = getattr(mw, name, None)
            if method is not None:
                place = len(hooks) if name == "process_request" else 0
                hooks.insert(place, self._adapted(method, name, type(mw).__name__))
                self.methods[name].hooks.insert(place, method)

    def _take_edit(self, name: str) -> None:
        if name in self._hooks:
            self._hooks[name] = [self._adapted(method, name, owner_name(method)) for method in self.methods[name]]

    def _adapted(self, method: Hook, name: str, owner: str) -> Hook:
        hook = adapt_hook(method, _ARGUMENTS[name], getattr(self.crawler, "spider", None))
        self._hook_names[hook] = f"{owner}.{name}"
        return hook

    def download(
        self, download_func: Callable[..., object], request: Request, spider: Spider | None = None
    ) -> Deferred[Response | Request]:
        """The whole chain around any download function."""
        download = adapt_hook(download_func, ("request",), spider)
        outcome = as_deferred(self.run_request_hooks(request))
        outcome.addCallback(lambda answer: call_deferred(download, request) if answer is None else answer)
        return outcome.addBoth(self.run_result_hooks, request)

    async def download_async(self, download_func: Callable[..., object], request: Request) -> Response | Request:
        return await maybe_deferred_to_future(self.download(download_func, request))

    def run_request_hooks(self, request: Request) -> object:
        """None if the request is to be downloaded, or else what a middleware answered."""
        return self._first_answer(iter(self._hooks["process_request"]), (request,))

    def run_result_hooks(self, result: object, request: Request) -> object:
        """What becomes of a Response, Request or Failure on its way back to the engine."""
        if isinstance(result, Response):
            return self._pass_response(iter(self._hooks["process_response"]), request, result)
        if isinstance(result, Failure):
            answer = self._first_answer(iter(self._hooks["process_exception"]), (request, result.value))
            if isinstance(answer, Deferred):
                return answer.addCallback(self._recover, request, result)
            return self._recover(answer, request, result)
        if isinstance(result, Request):
            return result
        return Failure(InvalidOutput(f"The download handler must return a Response, got {type(result).__name__}"))

    def _recover(self, answer: object, request: Request, failure: Failure) -> object:
        if isinstance(answer, Response):
            return self.run_result_hooks(answer, request)
        return failure if answer is None else answer

    def _first_answer(self, hooks: Iterator[Hook], arguments: tuple[object, ...]) -> object:
        try:
            for hook in hooks:
                answer = hook(*arguments)
                if answer is not None:
                    return self._check_answer(answer, hook, hooks, arguments)
        except BaseException:
            return Failure()
        return None

    def _check_answer(self, answer: object, hook: Hook, rest: Iterator[Hook], arguments: tuple[object, ...]) -> object:
        if answer is None:
            return self._first_answer(rest, arguments)
        if isinstance(answer, (Response, Request, Failure)):
            return answer
        if is_pending(answer):
            return as_deferred(answer).addCallback(self._check_answer, hook, rest, arguments)
        return self._invalid(hook, "None, Response or Request", answer)

    def _pass_response(self, hooks: Iterator[Hook], request: Request, response: Response) -> object:
        use_parser(response, self._html_parser)
        try:
            for hook in hooks:
                result = hook(request, response)
                if result is not response:
                    return self._check_response(result, hook, hooks, request)
        except BaseException:
            return self._response_failed(Failure(), request)
        return response

    def _response_failed(self, failure: Failure, request: Request) -> object:
        """A body that proves cut short only when it is decoded is a failed download like any other."""
        return self.run_result_hooks(failure, request) if failure.check(ResponseDataLossError) else failure

    def _check_response(self, result: object, hook: Hook, rest: Iterator[Hook], request: Request) -> object:
        if isinstance(result, Response):
            return self._pass_response(rest, request, result)
        if isinstance(result, (Request, Failure)):
            return result
        if is_pending(result):
            return as_deferred(result).addCallbacks(
                self._check_response, self._response_failed, (hook, rest, request), errbackArgs=(request,)
            )
        return self._invalid(hook, "Response or Request", result)

    def _invalid(self, hook: Hook, expected: str, got: object) -> Failure:
        name = self._hook_names[hook]
        return Failure(InvalidOutput(f"Middleware {name} must return {expected}, got {type(got).__name__}"))
