import pytest

from .trace import numbered


def test_enqueue_is_inline_callbacks_and_needs_an_open_slot(agreed):
    assert agreed("WithoutSlot").notes == ["True", "Failure(RuntimeError: Scraper slot not assigned)"]


def test_stages_book_start_and_release_in_order(agreed):
    assert agreed("StageOrder").notes == [
        "enqueue_scrape queue=0 active=0",
        "_scrape_next queue=1 active=0",
        "_wait_for_processing queue=0 active=1",
        "_scrape queue=0 active=1",
        "callback",
        "_check_if_closing queue=0 active=0",
        "_scrape_next queue=0 active=0",
    ]


def test_enqueue_fires_when_the_items_are_done(agreed):
    assert agreed("EnqueueWaitsForItems").notes == ["True False 1024", "item done", "fired with None 0"]


def test_a_held_response_does_not_hold_the_next(agreed):
    trace = agreed("ResponsesDoNotWaitForEachOther")
    assert (trace.notes, trace.items) == (["second done, active: 1"], numbered(1, 2, 3))


def test_downloads_go_on_while_callbacks_wait(agreed):
    assert agreed("SlowCallbackHoldsNoDownload").notes == ["received meanwhile: 3"]


@pytest.mark.parametrize(
    ("scenario", "cause", "afterwards"),
    [
        ("NeitherResponseNorFailure", "TypeError", "fired with None 0 True"),
        ("FormatterRaisesForSpiderError", "RuntimeError", "0 True"),
    ],
)
def test_the_engines_own_error_is_logged_and_releases_the_booking(agreed, scenario, cause, afterwards):
    trace = agreed(scenario)
    assert (trace.errors, trace.notes) == ([("Scraper bug processing", cause)], [afterwards])


def test_close_waits_for_the_slot(agreed):
    trace = agreed("CloseWaitsForTheSlot")
    assert (trace.notes, trace.items) == (["close is waiting", "pipeline closes"], numbered(1))


def test_operations_can_be_called_by_name(agreed):
    trace = agreed("OperationsByName")
    assert (trace.items, trace.errors) == (numbered(1, 2, 3), [("Spider error processing", "KeyError")])


@pytest.mark.parametrize("scenario", ["AsyncItemProcessor", "OldItemProcessor", "OldSubclassItemProcessor"])
def test_the_item_processor_can_be_replaced(agreed, scenario):
    trace = agreed(scenario)
    assert (trace.notes, trace.items) == (["open", "close"], ["{'n': 1, 'processed': True}"])


def test_a_request_keeps_a_change_made_just_after_it_was_queued(agreed):
    assert agreed("CrawlOnlyQueues").notes[1:] == [
        "crawl returned",
        "download <GET http://site/crawled> after crawl",
        "download <GET http://site/yielded> after yield",
    ]


def test_order_of_opening_and_closing(agreed):
    notes = agreed("OpenAndClose").notes
    assert notes[:4] == ["open_spider", "spider_opened", "engine_started", "start"]
    assert notes[-4:] == ["spider_idle", "close_spider", "spider_closed", "engine_stopped"]


def test_an_idle_handler_can_prolong_and_end_the_crawl(agreed):
    trace = agreed("IdleHandlerDecides")
    assert (trace.items, trace.reason) == (numbered(1), "fed up")


def test_a_duplicate_is_dropped_and_a_vetoed_request_is_not_queued(agreed):
    trace = agreed("RequestsRefusedAtTheScheduler")
    assert [each["request"] for each in trace.sent("request_dropped")] == ["<GET http://site/>"]
    assert trace.stats["scheduler/enqueued"] == 1


def test_an_error_in_start_leaves_its_earlier_requests(agreed):
    trace = agreed("StartRaises")
    assert trace.errors == [("Error while reading start items and requests", "ValueError")]
    assert trace.items == numbered(1)


def test_an_item_from_start_has_no_response(agreed):
    responses = [each["response"] for each in agreed("StartYieldsAnItem").sent("item_scraped")]
    assert responses == ["None", "<200 http://site/>"]


def test_an_error_in_a_signal_handler_is_only_logged(agreed):
    trace = agreed("SignalHandlerRaises")
    assert (trace.errors, trace.items) == ([("Error caught on signal handler", "ValueError")] * 2, numbered(1))
