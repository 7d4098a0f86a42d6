import pytest

from .trace import numbered

ONE, RESCUED = "{'n': 1}", "{'rescued': 1}"


def handling(trace):
    """Who was asked about an exception, in order."""
    return [note.split()[0] for note in trace.notes if " is offered " in note or " rescues " in note]


def passed(trace, item):
    return [note.split()[0] for note in trace.notes if note.endswith(f"passes {item}")]


def test_bodies_begin_outermost_first_and_items_flow_innermost_first(agreed):
    assert agreed("HookOrder").notes == [
        "Outer input",
        "Inner input",
        "Outer begins",
        "Inner begins",
        "callback begins",
        *(f"{layer} passes {item}" for item in numbered(1, 2) for layer in ("Inner", "Outer")),
    ]


def test_a_plain_callback_runs_before_the_output_hooks(agreed):
    assert agreed("PlainCallbackRunsFirst").notes[:3] == ["Outer input", "callback", "Outer begins"]


def test_start_hooks_are_layered_like_output_hooks(agreed):
    assert agreed("StartHookOrder").notes == [
        "OuterStart begins",
        "InnerStart begins",
        "InnerStart passes None",
        "OuterStart passes None",
        "is_start_request True",
    ]


def test_the_built_ins_act_at_their_own_numbers(agreed):
    notes = agreed("DefaultPositions").notes
    assert [int(note.split()[1]) for note in notes[:5]] == [25, 50, 700, 800, 900]
    assert notes[5:8] == ["At901 long None False", "At899 long 1 False", "At801 long 1 False"]
    assert notes[-2:] == ["At701 next 1 False", "At699 next 1 True"]


def test_http_errors_are_raised_and_silenced_at_fifty(agreed):
    assert agreed("HttpErrorAtFifty").notes == [
        "Outer input",
        "Inner is offered HttpError: Ignoring non-200 response",
        "Outer begins",
    ]


def test_the_errbacks_output_for_an_http_error_has_depth_and_referer(agreed):
    assert agreed("HttpErrorReachesTheErrback").notes[1] == "500 1 b'http://site/?status=404'"


def test_depth_limits_and_lowers_priority(agreed):
    trace = agreed("DepthLimit", apart_from="depth/request_ignored_count")
    assert trace.notes == ["0 0", "1 -5"]
    assert trace.stats["depth/request_ignored_count"] == 1  # Scrapy does not count this refusal.


def test_an_input_error_goes_to_the_errback_whose_output_passes_every_layer(agreed):
    trace = agreed("InputRaisesIntoTheErrback")
    assert trace.notes[:2] == ["Outer input", "errback Failure(ValueError: input) <GET http://site/>"]
    assert (passed(trace, "{'from': 'errback'}"), handling(trace)) == (["Inner", "Refuser", "Outer"], [])


@pytest.mark.parametrize(
    ("scenario", "asked", "items"),
    [
        ("InputRaisesWithoutErrback", ["Inner", "Refuser", "Rescuer"], [RESCUED]),
        ("InputRaisesAndErrbackReraises", ["Inner", "Refuser", "Rescuer"], [RESCUED]),
        ("CallbackRescued", ["Inner", "Rescuer"], [ONE, RESCUED]),
        ("AsyncCallbackRescued", ["Inner", "Rescuer"], [ONE, RESCUED]),
        ("PlainCallbackRescued", ["Inner", "Rescuer"], [RESCUED]),
        ("LayerRaises", ["Middle", "Rescuer"], [ONE, RESCUED]),
    ],
)
def test_the_first_rescuer_ends_the_search_and_only_outer_layers_see_its_output(agreed, scenario, asked, items):
    trace = agreed(scenario)
    assert (handling(trace), trace.items, trace.errors) == (asked, items, [])
    assert trace.notes[-2:] == ["Outer begins", f"Outer passes {RESCUED}"]
    assert passed(trace, RESCUED) == ["Outer"]


@pytest.mark.parametrize(
    ("scenario", "items"),
    [
        ("CloseSpiderRescued", [ONE, RESCUED]),
        ("EmptyIterableRescues", [ONE]),
        ("AsyncGeneratorRescues", [ONE, "{'rescued': 'async'}"]),
        ("RecoveredOutputComesLast", [ONE, "{'appended': 1}", RESCUED]),
        ("RecoveredOutputRaises", [ONE, "{'rescued': 'partly'}", RESCUED]),
    ],
)
def test_recovered_output(agreed, scenario, items):
    trace = agreed(scenario)
    assert (trace.items, trace.errors, trace.reason) == (items, [], "finished")


@pytest.mark.parametrize(
    ("scenario", "asked", "error", "items"),
    [
        ("InputRaisesUnhandled", ["Inner", "Refuser"], "ValueError", []),
        ("NobodyRescues", ["Inner", "Outer"], "KeyError", [ONE]),
        ("RescuerInsideTheRaiser", [], "KeyError", [ONE]),
        ("ExceptionHookRaises", [], "ValueError", []),
        ("ExceptionHookReturnsNonsense", [], "_InvalidOutput", [ONE]),
    ],
)
def test_an_unrescued_error_is_the_spiders(agreed, scenario, asked, error, items):
    trace = agreed(scenario)
    assert (handling(trace), trace.errors, trace.items) == (asked, [("Spider error processing", error)], items)


def test_a_value_from_an_input_hook_skips_the_errback_and_the_exception_hooks(agreed):
    trace = agreed("InputReturnsFalse")
    assert (trace.notes, trace.errors) == (["Rescuer input"], [("Spider error processing", "_InvalidOutput")])


def test_the_chain_can_be_extended_while_it_is_read(agreed):
    assert agreed("ChainGrowsWhileRead").notes == ["1", "2", "3", "4", "7"]


def test_a_coroutine_output_hook_is_refused_at_start_up(theirs, ours):
    for trace in (theirs("CoroutineOutputHook"), ours("CoroutineOutputHook")):
        assert "CoroutineOutput" in trace.ending
        assert trace.sent("spider_opened") == []


def test_the_async_one_of_two_output_hooks_runs(agreed):
    assert agreed("BothOutputHooks").notes == ["async"]


def test_hook_arguments_go_by_name(agreed):
    assert agreed("ArgumentsInAnotherOrder").notes == ["spider <200 http://site/>"] * 2


def test_an_unconfigured_layer_is_left_out(agreed):
    assert passed(agreed("UnconfiguredLayer"), ONE) == ["Inner"]
