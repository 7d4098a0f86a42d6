import pytest

from tests.spiders.pages import page, read_async
from tests.support import make_crawler
from twscrape.base.coroutines import as_async_iterator
from twscrape.http import Request
from twscrape.spiders.middlewares import (
    BaseSpiderMiddleware,
    DepthMiddleware,
    RefererMiddleware,
    StartSpiderMiddleware,
    UrlLengthMiddleware,
)
from twscrape.spiders.middlewares.offsite import OffsiteMiddleware

BUILT_IN = [DepthMiddleware, RefererMiddleware, StartSpiderMiddleware, UrlLengthMiddleware]


class KeepsEven(BaseSpiderMiddleware):
    def get_processed_item(self, item, response):
        return None if item["n"] % 2 else item


def by_hook(middleware, response, outputs):
    return list(middleware.process_spider_output(response, outputs, None))


def by_async_hook(middleware, response, outputs):
    return read_async(middleware.process_spider_output_async(response, as_async_iterator(outputs)))


def by_filter(middleware, response, outputs):
    begin, request, item = middleware.as_output_filter()
    if begin:
        begin(response)
    steps = [(request if isinstance(output, Request) else item, output) for output in outputs if output is not None]
    kept = [step(output, response) if step else output for step, output in steps]
    return [output for output in kept if output is not None]


@pytest.mark.parametrize("cls", [*BUILT_IN, KeepsEven])
def test_the_filter_equals_both_hooks(cls):
    def observe(run):
        crawler = make_crawler(settings={"URLLENGTH_LIMIT": 20, "DEPTH_PRIORITY": 1, "DEPTH_STATS_VERBOSE": True})
        response = page()
        outputs = [Request("http://a.test/"), {"n": 1}, None, {"n": 2}, Request("http://a.test/far-too-long")]
        kept = run(cls.from_crawler(crawler), response, outputs)
        return [o.to_dict() if isinstance(o, Request) else o for o in kept], response.meta, crawler.stats.get_stats()

    assert observe(by_filter) == observe(by_hook) == observe(by_async_hook)


@pytest.mark.parametrize("cls", [*BUILT_IN, OffsiteMiddleware])
def test_built_ins_cost_items_nothing(cls):
    assert cls.from_crawler(make_crawler()).as_output_filter().item is None


@pytest.mark.parametrize("hook", ["process_spider_output", "process_spider_output_async", "process_start"])
def test_an_overridden_hook_rules_the_filter_out(hook):
    assert type("Sub", (KeepsEven,), {hook: lambda *args: ()})(None).as_output_filter() is None
    patched = KeepsEven(None)
    setattr(patched, hook, lambda *args: ())
    assert patched.as_output_filter() is None


def test_start_outputs_are_filtered_and_marked():
    outputs = [{"n": 1}, {"n": 2}, Request("http://a.test/"), Request("http://a.test/", meta={"is_start_request": 0})]
    start = StartSpiderMiddleware(None).process_start(KeepsEven(None).process_start(as_async_iterator(outputs)))
    item, *requests = read_async(start)
    assert (item, [request.meta["is_start_request"] for request in requests]) == ({"n": 2}, [True, 0])
