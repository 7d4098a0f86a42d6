import pytest

from .trace import numbered

SURVIVOR = ["{'rewritten': 2}"]


@pytest.mark.parametrize(
    ("scenario", "at_once", "total"),
    [
        ("DefaultConcurrency", 100, 120),
        ("LimitedConcurrency", 3, 10),
        ("LimitedAsyncGenerator", 3, 10),
        ("SignalHandlersCount", 3, 10),
        ("LimitIsPerResponse", 6, 20),
    ],
)
def test_outputs_in_progress_are_limited(agreed, scenario, at_once, total):
    trace = agreed(scenario)
    assert (trace.notes, trace.stats["item_scraped_count"]) == ([f"in progress: {at_once}"], total)


def test_all_but_requests_and_none_are_items(agreed):
    assert agreed("MixedOutput").items == ["text", "0", "[1]", *numbered(1)]


def test_pipelines_run_and_open_upwards_and_close_downwards(agreed):
    trace, order = agreed("PipelineOrder"), ["First", "Second", "Third"]
    assert trace.items == [str({"by": order})]
    assert trace.notes == [f"open {name}" for name in order] + [f"close {name}" for name in order[::-1]]


def test_open_and_close_hooks_do_not_wait_for_each_other(agreed):
    assert agreed("OpenAndCloseOverlap").notes == [
        *("open Slow", "open AlsoSlow", "done", "done", "parse"),
        *("close AlsoSlow", "close Slow", "done", "done", "closed"),
    ]


def test_unconfigured_pipelines_are_left_out(agreed):
    trace = agreed("UnconfiguredPipelines")
    assert trace.items == ["{'by': ['Third']}"]
    assert [text.rpartition(": ")[2] for text in trace.logged("WARNING")] == ["no key"]


def test_an_open_hook_that_raises_stops_the_start(theirs, ours):
    for trace in (theirs("OpenHookRaises"), ours("OpenHookRaises")):
        assert (trace.ending, trace.sent("request_scheduled")) == ("ValueError: open", [])


@pytest.mark.parametrize(
    ("scenario", "level"),
    [
        ("Dropped", "WARNING"),
        ("DroppedAsync", "WARNING"),
        ("DroppedAtItsLevel", "INFO"),
        ("DroppedAtTheDefaultLevel", "DEBUG"),
    ],
)
def test_a_drop_carries_the_original_item_and_is_not_counted_as_scraped(agreed, scenario, level):
    trace = agreed(scenario)
    assert [each["item"] for each in trace.sent("item_dropped")] == numbered(1)
    assert "Dropped: unwanted\n{'n': 1}" in trace.logged(level)
    assert (trace.items, trace.stats["item_scraped_count"], trace.stats["item_dropped_count"]) == (SURVIVOR, 1, 1)


@pytest.mark.parametrize(
    ("scenario", "error"),
    [("Errored", "ValueError"), ("ErroredAsync", "ValueError"), ("PipelineRaisesCloseSpider", "CloseSpider")],
)
def test_an_error_carries_the_original_item_and_the_crawl_goes_on(agreed, scenario, error):
    trace = agreed(scenario)
    assert [each["item"] for each in trace.sent("item_error")] == numbered(1)
    assert (trace.errors, trace.items, trace.reason) == ([("Error processing", error)], SURVIVOR, "finished")


def test_a_formatter_can_silence_messages(agreed):
    trace = agreed("FormatterSilencesItems")
    assert trace.items == SURVIVOR
    assert [text for _, _, text, _ in trace.logs if text.startswith(("Scraped", "Dropped", "Crawled ("))] == []


def test_none_from_a_pipeline_is_passed_on_with_one_warning(agreed):
    trace = agreed("PipelineReturnsNone")
    assert (trace.notes, trace.items) == (["last pipeline None"] * 2, ["None"] * 2)
    assert ["Forgetful" in text for text in trace.logged("WARNING")] == [True]
