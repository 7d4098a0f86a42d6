import pytest

from .trace import numbered

DOWNLOAD_ERROR = ("Error downloading", "ValueError")
SPIDER_ERROR = ("Spider error processing", "KeyError")


def test_a_response_passes_the_middleware_and_then_the_callback(agreed):
    assert agreed("ResponseRoute").notes == [
        "Outer input",
        "Outer begins",
        "callback red",
        "Outer passes {'colour': 'red'}",
    ]


def test_a_download_failure_and_its_errbacks_output_meet_no_middleware(agreed):
    trace = agreed("FailureRoute")
    assert trace.notes == [
        "errback Failure(ValueError: down) <GET http://site/down>",
        "Outer input",
        "depth None referer None",
        "Outer begins",
    ]
    assert trace.items == numbered(1)


@pytest.mark.parametrize(
    ("scenario", "errors", "items"),
    [
        ("NoErrback", [DOWNLOAD_ERROR], []),
        ("ErrbackReraises", [DOWNLOAD_ERROR], []),
        ("AsyncErrbackReraises", [DOWNLOAD_ERROR], []),
        ("ErrbackTrapsSomethingElse", [DOWNLOAD_ERROR], []),
        ("ErrbackReturnsTheFailure", [DOWNLOAD_ERROR], []),
        ("ErrbackSwallows", [], []),
        ("AsyncGeneratorErrback", [], numbered(1)),
        ("IgnoredWithoutErrback", [], []),
        ("IgnoredAndReraised", [], []),
        ("ErrbackRaisesSomethingNew", [DOWNLOAD_ERROR, SPIDER_ERROR], []),
        ("IgnoredAndErrbackRaises", [SPIDER_ERROR], []),
        ("GeneratorErrbackRaises", [SPIDER_ERROR], numbered(1)),
    ],
)
def test_what_a_failed_download_logs(agreed, scenario, errors, items):
    trace = agreed(scenario)
    assert (trace.errors, trace.items) == (errors, items)
    assert trace.stats["downloader/exception_count"] == 1


@pytest.mark.parametrize(
    ("scenario", "reason", "items"),
    [
        ("CallbackCloses", "enough", []),
        ("GeneratorCloses", "enough", numbered(1)),
        ("ErrbackCloses", "enough", []),
        ("GeneratorErrbackCloses", "enough", numbered(1)),
        ("ClosesWithoutReason", "cancelled", []),
    ],
)
def test_close_spider_closes_with_its_reason(agreed, scenario, reason, items):
    trace = agreed(scenario)
    assert (trace.reason, trace.items, trace.sent("spider_error")) == (reason, items, [])


@pytest.mark.parametrize(
    ("scenario", "error", "items"),
    [
        ("CallbackRaises", "KeyError", []),
        ("CoroutineRaises", "KeyError", []),
        ("GeneratorRaises", "KeyError", numbered(1)),
        ("AsyncGeneratorRaises", "KeyError", numbered(1)),
        ("CallbackRaisesIgnoreRequest", "IgnoreRequest", []),
        ("CallbackErrorSkipsTheErrback", "KeyError", []),
    ],
)
def test_a_callbacks_error_is_logged_sent_and_counted(agreed, scenario, error, items):
    trace = agreed(scenario)
    assert (trace.errors, trace.items, trace.notes) == ([("Spider error processing", error)], items, [])
    assert len(trace.sent("spider_error")) == trace.stats[f"spider_exceptions/{error}"] == 1


@pytest.mark.parametrize(
    ("scenario", "items"),
    [
        ("ReturnsNone", []),
        ("ReturnsDict", numbered(1)),
        ("ReturnsEmptyDict", ["{}"]),
        ("ReturnsItem", numbered(1)),
        ("ReturnsDataclass", ["Point(n=1)"]),
        ("ReturnsRequest", numbered(1)),
        ("ReturnsList", numbered(1, 2)),
        ("ReturnsTuple", numbered(1, 2)),
        ("ReturnsIterator", numbered(1, 2)),
        ("CoroutineReturnsOne", numbered(1)),
        ("CoroutineReturnsList", numbered(1, 2)),
        ("AsyncGenerator", numbered(1, 2)),
        ("ReturnsStr", ["text"]),
        ("ReturnsBytes", ["b'raw'"]),
        ("ReturnsZero", ["0"]),
    ],
)
def test_what_a_callback_may_return(agreed, scenario, items):
    trace = agreed(scenario)
    assert (trace.items, trace.errors) == (items, [])
    assert trace.stats["response_received_count"] >= 1


def return_warnings(trace):
    return sum('is a generator and includes a "return"' in text for _, text in trace.warnings)


@pytest.mark.parametrize(
    ("scenario", "warnings"),
    [("GeneratorReturnsValue", 1), ("ErrbackGeneratorReturnsValue", 1), ("GeneratorReturnsNothing", 0)],
)
def test_a_generator_that_returns_a_value_gets_a_warning(agreed, scenario, warnings):
    trace = agreed(scenario)
    assert (return_warnings(trace), trace.items) == (warnings, numbered(1))


def test_the_default_callback_gets_that_warning_too(ours):
    assert return_warnings(ours("DefaultGeneratorReturnsValue")) == 1
