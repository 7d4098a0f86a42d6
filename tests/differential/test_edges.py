import pytest

from .trace import numbered


@pytest.mark.parametrize(
    ("scenario", "items"),
    [
        ("CoroutineReturnsGenerator", numbered(1)),
        ("CoroutineReturnsRequest", numbered(1)),
        ("CallbackYieldsFailure", ["Failure(KeyError: 'callback')", *numbered(1)]),
        ("ErrbackReturnsOneItem", numbered(1)),
        ("ErrbackRetries", numbered(1)),
        ("ResponseCarriesAnotherRequest", numbered(2)),
        ("LayerStopsReading", numbered(1)),
        ("DownloadReturnsDeferred", numbered(404)),
        ("PipelineReturnsDropItem", ["DropItem: returned"]),
        ("Priorities", numbered(5, 4, 3, 2, 1)),
    ],
)
def test_what_gives_items(agreed, scenario, items):
    trace = agreed(scenario)
    assert (trace.items, trace.errors, trace.notes) == (items, [], [])


@pytest.mark.parametrize(
    ("scenario", "errors"),
    [
        ("WrongKeywordArguments", [("Spider error processing", "TypeError")]),
        ("CallbackIsCancelled", [("Spider error processing", "CancelledError")]),
        ("GeneratorErrbackReraises", [("Spider error processing", "ValueError")]),
        ("InputHookIsCoroutine", [("Spider error processing", "_InvalidOutput")]),
        (
            "ErrbackReturnsAnotherFailure",
            [("Error downloading", "ValueError"), ("Spider error processing", "KeyError")],
        ),
        ("PipelineIsCancelled", [("Error processing", "CancelledError")]),
        ("AsyncHandlerRaises", [("Error caught on signal handler", "ValueError")]),
    ],
)
def test_what_gives_errors(agreed, scenario, errors):
    trace = agreed(scenario)
    assert (trace.errors, trace.reason) == (errors, "finished")


@pytest.mark.parametrize(
    ("scenario", "reason", "items"),
    [
        ("InputHookCloses", "enough", []),
        ("RequestBeforeCloseSpider", "enough", []),
        ("ClosesFromOutside", "first", numbered(1)),
        ("ItemCountCloses", "closespider_itemcount", numbered(1, 2, 3)),
        ("ErrorCountCloses", "closespider_errorcount", []),
    ],
)
def test_an_early_close_finishes_the_response_in_hand_and_fetches_no_more(agreed, scenario, reason, items):
    trace = agreed(scenario)
    assert (trace.reason, trace.items, trace.stats["downloader/request_count"]) == (reason, items, 1)


def test_drops_are_counted_by_class(agreed):
    assert agreed("DropItemSubclass").stats["item_dropped_reasons_count/Cheap"] == 1
