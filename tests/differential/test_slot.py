def test_a_new_slot_is_empty_and_has_the_default_limits(agreed):
    assert agreed("SlotAtRest").notes == ["queue=0 active=0 size=0 0 None", "5000000 1024 True False"]


def test_what_was_added_is_taken_off(agreed):
    assert agreed("SlotByHand").notes == [
        "added queue=1 active=0 size=2001 False True",
        "taken queue=0 active=1 size=2001 False True",
        "finished queue=0 active=0 size=0 True False",
        "added queue=1 active=0 size=1024 False False",
        "taken queue=0 active=1 size=1024 False True",
        "finished queue=0 active=0 size=0 True False",
    ]


def test_small_responses_and_failures_weigh_the_minimum(agreed):
    notes = agreed("Weights").notes
    assert notes[::2] == ["idle 0"] * 5
    assert notes[1::2] == [f"busy {size} True" for size in (1024, 1024, 1025, 5000, 1024)]


def test_a_slot_exactly_full_holds_nothing_back(agreed):
    assert agreed("AtTheLimit").notes[1:] == [
        "backing out: False",
        "download <GET http://site/direct>",
        "download <GET http://site/scheduled>",
        "callback ends",
    ]


def test_backout_holds_scheduled_requests_only(agreed):
    assert agreed("AboveTheLimit").notes[1:] == [
        "backing out: True",
        "download <GET http://site/direct>",
        "callback ends",
        "download <GET http://site/scheduled>",
    ]


def test_a_pipeline_that_downloads_does_not_deadlock(agreed):
    trace = agreed("PipelineDownloadsDuringBackout")
    assert (trace.notes, trace.items) == (["backing out: True"], ["{'length': 7}"])


def test_engine_status_shows_the_slot(agreed):
    assert agreed("EngineStatus").notes[-5:] == [
        "len(engine.scraper.slot.queue) 0",
        "len(engine.scraper.slot.active) 1",
        "engine.scraper.slot.active_size 3000",
        "engine.scraper.slot.itemproc_size 1",
        "engine.scraper.slot.needs_backout() False",
    ]
