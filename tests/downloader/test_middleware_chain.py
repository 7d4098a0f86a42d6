import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.defer import inlineCallbacks
from twisted.internet.task import deferLater

from twscrape.exceptions import IgnoreRequest, InvalidOutput
from twscrape.http import Request, Response

GOOD, BAD = "data:,page", "nonesuch://a"


def plain(hook):
    return lambda self, *args: hook(*args[:-1])


def deferred(hook):
    return lambda self, *args: deferLater(reactor, 0, hook, *args[:-1])


def inline(hook):
    @inlineCallbacks
    def method(self, *args):
        yield deferLater(reactor, 0)
        return hook(*args[:-1])

    return method


def coroutine(hook):
    async def method(self, *args):
        await deferLater(reactor, 0)
        return hook(*args[:-1])

    return method


@pytest.fixture(params=[plain, deferred, inline, coroutine])
def run(request, bare_downloader):
    """Fetches through layers 1, 2 and 3, whose hooks answer as told. Gives the outcome and the hooks that ran."""

    async def fetch(url, **answers):
        calls = []

        def hook(label):
            def call(request, passed=None):
                calls.append(label)
                answer = answers.get(label, passed if isinstance(passed, Response) else None)
                if isinstance(answer, Exception):
                    raise answer
                return answer

            return request.param(call)

        hooks = ("request", "response", "exception")
        layers = {
            type(f"Layer{n}", (), {f"process_{name}": hook(f"{name}{n}") for name in hooks}): n for n in (2, 1, 3)
        }
        downloader = bare_downloader(DOWNLOADER_MIDDLEWARES=layers)
        outcome = await downloader.fetch(Request(url)).addErrback(lambda failure: [failure.value])
        assert not downloader.active
        return outcome, " ".join(calls)

    return fetch


IN, OUT, ERRORS = "request1 request2 request3", "response3 response2 response1", "exception3 exception2 exception1"


@ensureDeferred
async def test_requests_go_up_the_numbers_and_responses_come_down(run):
    response, calls = await run(GOOD)
    assert (response.body, calls) == (b"page", f"{IN} {OUT}")


@ensureDeferred
async def test_an_early_response_passes_every_response_hook(run):
    early, replaced = Response(GOOD), Response(GOOD)
    assert await run(BAD, request2=early) == (early, f"request1 request2 {OUT}")
    assert await run(BAD, request2=early, response2=replaced) == (replaced, f"request1 request2 {OUT}")


@ensureDeferred
async def test_a_request_from_any_hook_ends_the_chain(run):
    other = Request(GOOD)
    assert await run(GOOD, request1=other) == (other, "request1")
    assert await run(GOOD, response3=other) == (other, f"{IN} response3")
    assert await run(BAD, exception3=other) == (other, f"{IN} exception3")


@ensureDeferred
async def test_errors_on_the_way_in_meet_every_exception_hook(run):
    ignored, rescue = IgnoreRequest(), Response(GOOD)
    assert await run(GOOD, request1=ignored) == ([ignored], f"request1 {ERRORS}")
    assert await run(BAD, exception2=rescue) == (rescue, f"{IN} exception3 exception2 {OUT}")


@ensureDeferred
async def test_errors_on_the_way_out_meet_none(run):
    error = KeyError()
    assert await run(GOOD, response2=error) == ([error], f"{IN} response3 response2")
    assert await run(BAD, exception3=error) == ([error], f"{IN} exception3")


@ensureDeferred
async def test_a_hook_that_calls_exit_leaves_nothing_active(bare_downloader):
    class Quitter:
        def process_response(self, request, response):
            raise SystemExit

    downloader = bare_downloader(DOWNLOADER_MIDDLEWARES={Quitter: 1})
    assert await downloader.fetch(Request(GOOD)).addErrback(lambda failure: failure.type) is SystemExit
    assert not downloader.active


@ensureDeferred
async def test_a_wrong_answer_names_its_hook(run):
    for url, answers, message in [
        (GOOD, {"request1": False}, "Layer1.process_request must return None, Response or Request, got bool"),
        (GOOD, {"response2": None}, "Layer2.process_response must return Response or Request, got NoneType"),
        (BAD, {"exception3": "a"}, "Layer3.process_exception must return None, Response or Request, got str"),
    ]:
        (error,), _ = await run(url, **answers)
        assert (type(error), str(error)) == (InvalidOutput, f"Middleware {message}")


@ensureDeferred
async def test_old_and_new_signatures_mix_around_any_download_function(bare_downloader):
    class Old:
        def process_request(self, request, spider):
            request.meta["spider"] = spider.name

    class New:
        def process_response(self, request, response):
            return response.replace(body=request.meta["spider"].encode())

    async def download(request):
        return Response(request.url)

    chain = bare_downloader(DOWNLOADER_MIDDLEWARES={Old: 1, New: 2}).middleware
    assert (await chain.download_async(download, Request(BAD))).body == b"plain"
    assert (await chain.download(lambda request, spider: Response(spider), Request(BAD), "given")).url == "given"
