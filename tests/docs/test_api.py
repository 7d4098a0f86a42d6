import re
from importlib import import_module

import pytest
from pytest_twisted import inlineCallbacks

import twscrape
from tests.docs.pages import PAGES, blocks, quoted, rows
from tests.support import ROOT, PlainSpider
from twscrape import signals, testing
from twscrape.base.loading import load_object
from twscrape.base.settings import iter_default_settings
from twscrape.pipelines import DatabasePipeline, DedupPipeline, StorePipeline

PAGE = "docs/api.md"
PUBLIC = [
    f"{quoted(module)[0]}.{name}" for module, names, *_ in rows(PAGE, "Module", "Names") for name in quoted(names)
]


def test_every_name_imports():
    assert len(PUBLIC) > 100
    assert [path for path in PUBLIC if not callable(load_object(path))] == []


def test_every_path_that_a_default_names_is_listed():
    named = set(re.findall(r"'(twscrape\.[\w.]+)'", repr(list(iter_default_settings()))))
    assert len(named) > 50
    assert named - set(PUBLIC) == set()


@pytest.mark.parametrize("module", ["twscrape", "twscrape.testing", "twscrape.compat", "twscrape.pipelines"])
def test_the_module_exports_what_the_page_lists(module):
    listed = [name for owner, _, name in (path.rpartition(".") for path in PUBLIC) if owner == module]
    assert sorted(listed) == sorted(import_module(module).__all__)


def test_every_signal_is_listed_with_its_arguments():
    listed = {quoted(name)[0]: tuple(quoted(arguments)) for name, arguments, _ in rows(PAGE, "Signal")}
    assert listed == {name: signal.arguments for name, signal in vars(signals).items() if not name.startswith("_")}


@inlineCallbacks
def test_every_member_exists():
    scraper = yield twscrape.open_scraper(PlainSpider, on_request=print)
    crawler, outcome = scraper.crawler, testing.Outcome()
    yield crawler.stop()
    outcome.result = crawler.result
    objects = {
        "Crawler": crawler,
        "CrawlResult": crawler.result,
        "A ledger": crawler.ledger,
        "Each of its stores": crawler.ledger.store("any"),
        "Its requests": crawler.ledger.requests,
        "Scraper": scraper,
        "Outcome": outcome,
        "DatabasePipeline": DatabasePipeline,
        "StorePipeline": StorePipeline,
        "DedupPipeline": DedupPipeline,
    }
    members = {label.strip("`"): quoted(names) for label, names in rows(PAGE, "Object", "Members")}
    assert members.keys() == objects.keys()
    assert [name for label, names in members.items() for name in names if not hasattr(objects[label], name)] == []


def paths_used_in(source):
    for module, names in re.findall(r"^from (twscrape[\w.]*) import (.*)", source, re.MULTILINE):
        yield from (f"{module}.{name}" for name in names.split(", "))
    yield from re.findall(r'"(twscrape\.[\w.]+)"', source)


def test_examples_and_templates_use_only_public_names():
    files = [*(ROOT / "twscrape/cli/templates").rglob("*.tmpl"), *(ROOT / "twscrape/demo").rglob("*.py")]
    sources = [path.read_text(encoding="utf-8") for path in files]
    sources += [code for page in PAGES for code in blocks(page, "python")]
    used = {path for source in sources for path in paths_used_in(source)}
    assert "twscrape.pipelines.DatabasePipeline" in used
    assert used - {*PUBLIC, "twscrape.signals", "twscrape.exceptions"} == set()
