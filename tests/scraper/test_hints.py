import pytest
from twisted.python.failure import Failure

from twscrape import Request
from twscrape.base.hooks import returns_a_value


def hints(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "twscrape.hints"]


def test_a_forgotten_return_names_the_pipeline_once(bench, caplog):
    class Forgets:
        def process_item(self, item):
            pass

    class PassesOn:
        def process_item(self, item):
            return item

    bench([Forgets, PassesOn]).scrape(lambda response: [{}, {}])
    (hint,) = hints(caplog)
    assert hint.startswith("Forgets.process_item returned None")


@pytest.mark.parametrize(("whole", "kind"), [([{}], "list"), ((n for n in [{}]), "generator")])
def test_yielding_a_whole_collection_suggests_yield_from(bench, caplog, whole, kind):
    bench().scrape(lambda response: [whole, whole])
    (hint,) = hints(caplog)
    assert f"a whole {kind}" in hint and "yield from" in hint


def test_filtering_with_value_error_suggests_drop_item(bench, caplog):
    class Filters:
        def process_item(self, item):
            raise ValueError("no price")

    bench = bench([Filters])
    bench.scrape(lambda response: [{}, {}])
    (hint,) = hints(caplog)
    assert "Filters" in hint and "DropItem" in hint
    assert bench.ledger.errors == {("Filters", "ValueError: no price"): 2}


def test_a_download_failure_says_that_spider_middleware_will_not_see_it(bench, caplog):
    class Hopeful:
        def process_spider_exception(self, response, exception):
            pass

    scraper = bench(SPIDER_MIDDLEWARES={Hopeful: 500}).scraper
    for _ in range(2):
        scraper.enqueue_scrape(Failure(OSError()), Request("data:,"))
    (hint,) = hints(caplog)
    assert "Hopeful.process_spider_exception" in hint


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return", False),
        ("return None", False),
        ("with x: return", False),
        ("try: return\n    finally: x()", False),
        ("def inner(): return 1", False),
        ("for a in x: yield a", False),
        ("return 0", True),
        ("if x: return x", True),
        ("with x: return [1]", True),
    ],
)
def test_a_generator_that_returns_a_value_is_told_apart(body, expected):
    names = {}
    exec(f"def f(x):\n    yield 1\n    {body}", names)
    assert returns_a_value(names["f"].__code__) is expected
