"""What a release offered is still offered. Additions are allowed; removals and changes are not."""

import json
import sys

import pytest
from pytest_twisted import inlineCallbacks

import twscrape
from tests.release.scenes import HERE, RELEASES, SAMPLES
from tests.release.surface import MISSING
from tests.support import PlainSpider
from tests.support.processes import run
from twscrape import signals, testing
from twscrape.pipelines import DatabasePipeline, DedupPipeline, StorePipeline

POSITIONAL = ("positional_only", "positional_or_keyword")


@pytest.fixture(scope="module", params=RELEASES)
def file(request):
    return SAMPLES / request.param / "surface.json"


@pytest.fixture(scope="module")
def held(file):
    return json.loads(file.read_text())


@pytest.fixture(scope="module")
def today(file):
    done = run(sys.executable, "-I", HERE / "surface.py", "look", file)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def takes_the_same_calls(old, new):
    if new == MISSING or old is None or new is None:
        return new != MISSING and old is None
    old, new = ([each for each in side if not each[1].startswith("_")] for side in (old, new))
    old, new = ([each[:1] if each[0].startswith("var_") else each for each in side] for side in (old, new))
    by_place = [each for each in old if each[0] in POSITIONAL]
    added = [each for each in new if each not in old]
    return (
        new[: len(by_place)] == by_place
        and all(each in new for each in old)
        and all(len(each) == 3 or each[0].startswith("var_") for each in added)
        and not (["var_positional"] in old and any(each[0] in POSITIONAL for each in added))
    )


URL, LIMIT = ["positional_or_keyword", "url"], ["positional_or_keyword", "limit", "5"]


@pytest.mark.parametrize(
    ("new", "is_allowed"),
    [
        ([URL, LIMIT], True),
        ([URL, LIMIT, ["keyword_only", "new", "None"], ["var_keyword", "more"]], True),
        ([URL, LIMIT, ["keyword_only", "new"]], False),
        ([URL, ["positional_or_keyword", "new", "None"], LIMIT], False),
        ([URL, ["positional_or_keyword", "limit", "6"]], False),
        ([URL, ["keyword_only", "limit", "5"]], False),
        ([["positional_or_keyword", "uri"], LIMIT], False),
        ([URL], False),
        (None, False),
        (MISSING, False),
    ],
)
def test_only_an_optional_parameter_at_the_end_counts_as_an_addition(new, is_allowed):
    assert takes_the_same_calls([URL, LIMIT], new) is is_allowed


def test_names_keep_their_parameters(file, held, today):
    assert "twscrape:Request.replace" in held["names"]
    changes = {path: {"was": old, "is": today["names"][path]} for path, old in held["names"].items()}
    if file.parent.name == "0.1.0":
        del changes["scrapy.extensions.statsmailer:StatsMailer"]  # It refused every call.
    assert {path: both for path, both in changes.items() if not takes_the_same_calls(*both.values())} == {}


def test_the_alias_offers_every_name(held, today):
    assert "Spider" in held["aliases"]["scrapy"]
    assert [module for module, names in today["aliases"].items() if names == MISSING] == []
    gone = {module: set(names) - set(today["aliases"][module]) for module, names in held["aliases"].items()}
    assert {module: names for module, names in gone.items() if names} == {}


def lacking(old, new):
    """The entries of a dict, and of the dicts in it, that have gone or changed."""
    if not (isinstance(old, dict) and old and isinstance(new, dict)):
        return None if old == new else {"was": old, "is": new}
    return {key: found for key, value in old.items() if (found := lacking(value, new.get(key, MISSING)))}


def test_commands_keep_their_flags(held, today):
    assert held["flags"]["crawl"].items() >= {"--workers": True, "--strict": False}.items()
    assert lacking(held["flags"], today["flags"]) == {}


def test_settings_keep_their_defaults(file, today):
    assert today["held settings"]["CHECKPOINT_INTERVAL"] == 1
    # In 0.1.0 nothing read that table, and it was empty.
    excused = {"SPIDER_CONTRACTS_BASE"} if file.parent.name == "0.1.0" else set()
    assert lacking(today["held settings"], today["settings"]).keys() <= excused


def test_paths_in_default_settings_load(today):
    assert f"{MISSING}: " not in json.dumps(today["held settings"])


def test_paths_in_stored_requests_load(today):
    assert len(today["stored classes"]) >= 5
    assert [path for path, is_same_class in today["stored classes"].items() if not is_same_class] == []


def test_signals_keep_their_arguments(held):
    gone = {name: set(arguments) - set(getattr(signals, name).arguments) for name, arguments in held["signals"].items()}
    assert {name: arguments for name, arguments in gone.items() if arguments} == {}


@inlineCallbacks
def test_objects_keep_their_members(held):
    scraper = yield twscrape.open_scraper(PlainSpider, on_request=print, on_item=print)
    crawler, outcome = scraper.crawler, testing.Outcome()
    yield crawler.stop()
    outcome.result = crawler.result
    objects = {
        "Crawler": crawler,
        "CrawlResult": crawler.result,
        "A ledger": crawler.ledger,
        "Each of its stores": crawler.ledger.stores["on_item"],
        "Its requests": crawler.ledger.requests,
        "Scraper": scraper,
        "Outcome": outcome,
        "DatabasePipeline": DatabasePipeline,
        "StorePipeline": StorePipeline,
        "DedupPipeline": DedupPipeline,
    }
    members = [(label, name) for label, names in held["members"].items() for name in names]
    assert [(label, name) for label, name in members if not hasattr(objects[label], name)] == []
