import pytest

from twscrape.base.settings import Settings
from twscrape.exceptions import UsageError
from twscrape.feeds import feed_process_params_from_cli


@pytest.mark.parametrize(
    ("arguments", "feeds"),
    [
        ((["a.json", "b:csv"],), {"a.json": {"format": "json"}, "b": {"format": "csv"}}),
        ((["-:jl"],), {"stdout:": {"format": "jl"}}),
        ((["-"], "xml"), {"stdout:": {"format": "xml"}}),
        ((["c:\\A.CSV"],), {"c:\\A.CSV": {"format": "csv"}}),
        ((["a.json"], "jl"), {"a.json": {"format": "jl"}}),
        ((None, None, ["a.jl"]), {"a.jl": {"format": "jl", "overwrite": True}}),
        ((["a.jl.gz"],), {"a.jl.gz": {"format": "jl", "postprocessing": ["twscrape.feeds.GzipPlugin"]}}),
    ],
)
def test_options_become_feeds(arguments, feeds):
    assert feed_process_params_from_cli(Settings(), *arguments) == feeds


def test_configured_feeds_and_their_options_stay():
    settings = Settings({"FEEDS": {"a.csv": {"fields": ["n"]}, "b": {"format": "jl"}}})
    assert feed_process_params_from_cli(settings, None, None, ["a.csv"]) == {
        "a.csv": {"fields": ["n"], "format": "csv", "overwrite": True},
        "b": {"format": "jl"},
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a.txt"],), "Unrecognized output format 'txt'"),
        ((["-"],), "Unrecognized output format ''"),
        ((["a.jl"], "yaml"), "Unrecognized output format 'yaml'"),
        ((["a.jl"], None, ["b.jl"]), "only one of"),
        ((["a", "b"], "jl"), "exactly one"),
    ],
)
def test_wrong_options(arguments, message):
    with pytest.raises(UsageError, match=message):
        feed_process_params_from_cli(Settings(), *arguments)
