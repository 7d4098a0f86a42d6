import pytest

from .trace import numbered

RESCUED = "{'rescued': 1}"


@pytest.mark.parametrize(
    ("scenario", "items", "pages"),
    [
        ("CallbackFiresWithItem", numbered(1), 1),
        ("CallbackFiresWithNone", [], 1),
        ("CallbackFiresWithRequest", numbered(1), 2),
    ],
)
def test_a_deferreds_result_is_treated_like_a_returned_value(agreed, scenario, items, pages):
    trace = agreed(scenario)
    assert (trace.items, trace.errors, trace.stats["response_received_count"]) == (items, [], pages)


@pytest.mark.parametrize(
    ("scenario", "path"),
    [("StartRequests", "/"), ("StartRequestsReturnsList", "/"), ("StartRequestsThroughSuper", "/listed")],
)
def test_start_requests(agreed, scenario, path):
    sources = [each["response"] for each in agreed(scenario).sent("item_scraped")]
    assert sources == [f"<200 http://site{path}>"]


def test_start_requests_is_read_only_while_the_downloader_has_room(agreed):
    expected = [step for n in range(3) for step in (f"read {n}", f"download {n}", "downloaded")]
    assert agreed("StartRequestsWaitForRoom").notes == expected


def test_start_requests_is_read_only_while_the_scheduler_is_empty(agreed):
    assert agreed("StartRequestsWaitForTheScheduler").notes[::2] == [
        "download b",
        "download a",
        "download c",
        "read on",
    ]


def test_process_start_requests(agreed):
    assert agreed("ProcessStartRequests").notes == [
        "InnerStart <GET http://site/> spider",
        "OuterStart <GET http://site/I> spider",
    ]


def test_from_settings_builds_every_kind_of_component(agreed):
    assert agreed("FromSettings").notes == ["ConfiguredExtension red", *["Configured red"] * 3]


def test_pipelines_get_the_spider_by_position(agreed):
    expected = [f"{hook} spider" for hook in ("open", "item", "close") for _ in range(2)]
    assert agreed("SpiderByPosition").notes == expected


def test_a_sync_output_hook_streams(agreed):
    assert agreed("SyncOutputStreams").notes[:7] == [
        "Outer begins",
        "Inner begins",
        "yields 1",
        "Inner passes {'n': 1}",
        "Outer passes {'n': 1}",
        "pipeline {'n': 1}",
        "yields 2",
    ]


def test_output_is_not_read_ahead(agreed):
    assert agreed("OutputIsNotReadAhead").notes == ["yields 1", "pipeline {'n': 1}", "yields 2", "pipeline {'n': 2}"]


@pytest.mark.parametrize(
    ("scenario", "items"),
    [
        ("SyncOutputCatches", [*numbered(1), str({"caught": "'callback'"})]),
        ("SyncOutputReturnsList", numbered(2, 1)),
        ("SyncBetweenAsyncLayers", ["{'n': 2, 'async': True}", "{'n': 1, 'async': True}"]),
        ("SyncOutputSeesRecovery", [*numbered(1), RESCUED]),
        ("SyncOutputRaisesAtOnce", [RESCUED]),
    ],
)
def test_what_sync_output_hooks_give(agreed, scenario, items):
    trace = agreed(scenario)
    assert (trace.items, trace.errors) == (items, [])


def test_a_sync_output_hook_over_an_async_callback_gets_no_warning(agreed):
    trace = agreed("SyncOutputOverAsyncCallback", apart_from="was downgraded")
    assert (trace.items, trace.logged("WARNING")) == (numbered(2, 1), [])


def test_an_output_hook_must_return_an_iterable(agreed):
    trace = agreed("SyncOutputReturnsNone", apart_from="spider_exceptions/count")
    assert trace.stats["spider_exceptions/count"] == 1  # Scrapy 2.11 keeps no total.
    assert (trace.errors, trace.notes) == ([("Spider error processing", "_InvalidOutput")], [])
