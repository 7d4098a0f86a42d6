import pytest

from .trace import numbered


@pytest.mark.parametrize(
    ("scenario", "items", "errors"),
    [
        ("CallbackFiresWithList", numbered(1, 2), []),
        ("InlineCallback", numbered(1), []),
        ("ErrbackFires", numbered(1), []),
        ("CallbackFails", [], [("Spider error processing", "KeyError")]),
        ("ErrbackFails", [], [("Error downloading", "ValueError")]),
    ],
)
def test_callbacks_and_errbacks(agreed, scenario, items, errors):
    trace = agreed(scenario)
    assert (trace.items, trace.errors) == (items, errors)


def test_pipelines(agreed):
    trace = agreed("Pipelines")
    assert trace.notes == ["opened spider", "parse", "closed spider", "spider_closed"]
    assert (trace.items, trace.stats["item_dropped_count"]) == (["{'n': 1, 'later': True, 'inline': True}"], 1)


def test_downloader_middlewares(agreed):
    assert agreed("DownloaderMiddleware").items == ["{'body': 'rescued later'}"]


def test_signal_handlers_are_waited_for(agreed):
    assert agreed("SignalHandlers").notes == ["opened", "start", "scraped {'n': 1}", "closing", "closed", "stopped"]


def test_an_inline_handler_gets_only_the_arguments_it_names(theirs, ours):
    scenario = "InlineHandlerTakesFewArguments"
    assert theirs(scenario).errors == [("Error caught on signal handler", "TypeError")]
    assert (ours(scenario).notes, ours(scenario).errors) == (numbered(1), [])
