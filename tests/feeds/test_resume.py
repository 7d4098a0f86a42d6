import os
import tempfile
import threading
import tracemalloc
from pathlib import Path

import pytest
import pytest_twisted
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.feeds.driving import FORMATS, Job, Run, Work, export, job_steps, numbered, play_job, read, rejects
from tests.support import make_crawler
from twscrape import Field, Item
from twscrape.exceptions import ConfigurationError
from twscrape.feeds import FeedExporter, JsonLinesItemExporter

JOB = {"JOBDIR": "job"}
NAMES = [f"out.{kind}{suffix}" for kind in FORMATS for suffix in ("", ".gz")]


@pytest.mark.parametrize("kind", FORMATS)
def test_items_wait_for_their_work(kind):
    run, slow, quick = Run(f"out.{kind}", job=True), Work(), Work()
    run.scrape([*numbered(0, 2), None], slow).scrape([*numbered(2, 3), None], quick).scrape(numbered(3, 4))
    quick.acknowledge()
    run.checkpoint()
    assert run.counts == (6, 2, 1, 3)
    assert run.close().counts == (3, 2, 1, 0)
    slow.acknowledge()
    assert read(f"out.{kind}") == [{"n": "3"}, {"n": "2"}]
    assert len(rejects()) == 1


def test_a_long_callback_is_held_on_disk():
    run, work, items = Run("out.jl", job=True), Work(), [{"n": f"{n:>10000}"} for n in range(2000)]
    tracemalloc.start()
    run.scrape(items, work)
    work.acknowledge()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    run.close()
    assert peak < 9_000_000
    assert read("out.jl") == items


def test_a_users_exporter_gets_a_copy_of_the_held_item():
    class Local(Item):
        n = Field(serializer=lambda n: f"<{n}>")

    class Own(JsonLinesItemExporter):
        def export_item(self, item):
            super().export_item(item)

    run, work, item = Run("out.jl", {"FEED_EXPORTERS": {"jl": Own}}, job=True), Work(), Local(n=1)
    run.scrape([item, {"n": threading.Lock()}], work)
    item["n"] = 2
    work.acknowledge()
    assert run.close().counts == (2, 1, 1, 0)
    assert read("out.jl") == [{"n": "<1>"}]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("ending", ["closed", "killed", "torn"])
def test_a_feed_is_cut_back_and_goes_on(name, ending):
    template = "%(batch_time)s-" + name
    run = Run(template, JOB, job=True, overwrite=True)
    state = run.scrape(numbered(0, 2)).checkpoint()
    run.scrape([{"n": "lost", "late": "x"}]).wait()
    [path] = Path().glob("*" + name)
    run.close() if ending == "closed" else run.kill()
    if ending == "torn":
        path.write_bytes(path.read_bytes()[:-2])
    Run(template, JOB, state=state, overwrite=True).scrape(numbered(8, 9)).wait().kill()
    Run(template, JOB, state=state, overwrite=True).scrape(numbered(2, 4)).close()
    assert list(Path().glob("*" + name)) == [path]
    assert read(path) == numbered(0, 4)


def test_a_large_csv_rewritten_at_close_resumes():
    items = [{"a": "x" * 100_000}] * 11 + [{"b": "1"}]
    run = Run("out.csv", JOB, job=True)
    state = run.scrape(items).checkpoint()
    run.scrape([{"c": "lost"}]).close()
    Run("out.csv", JOB, state=state).scrape([{"b": "2"}]).close()
    assert read("out.csv") == [*items, {"b": "2"}]


def test_an_appended_file_without_its_last_newline_resumes():
    Path("out.jl").write_text('{"n": "0"}')
    run = Run("out.jl", job=True)
    state = run.checkpoint()
    run.kill()
    Run("out.jl", state=state).scrape(numbered(1, 2)).close()
    assert read("out.jl") == numbered(0, 2)


def test_a_later_batch_that_was_appended_to_is_put_back():
    export("2.json", numbered(9, 10))
    run = Run("%(batch_id)d.json", JOB, job=True, batch_item_count=2)
    state = run.checkpoint()
    run.scrape(numbered(0, 5)).close()
    Run("%(batch_id)d.json", JOB, state=state, batch_item_count=2).close()
    assert {path.name: read(path) for path in Path().glob("*.json")} == {"1.json": [], "2.json": numbered(9, 10)}


@settings(max_examples=60)
@given(st.sampled_from(NAMES), st.sampled_from([0, 2]), st.booleans(), st.booleans(), job_steps("late"))
def test_every_committed_item_is_there_once(name, batch_size, overwrite, store_empty, steps):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        options = {"batch_item_count": batch_size, "overwrite": overwrite, "store_empty": store_empty}
        feed = f"{folder}/%(batch_id)03d-%(batch_time)s-{name}", {"JOBDIR": f"{folder}/job"}
        run, written = play_job(steps, feed, options, stop_commits=False)
        assert run.close().crawler.ledger.is_whole
        assert [item for path in sorted(Path(folder).glob("*" + name)) for item in read(path)] == written


@pytest.mark.parametrize("name", ["out.jl", "out.csv"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (Path.unlink, "it is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "the job had written"),
        (lambda path: path.write_bytes(b"other\n" * 20), "has been changed"),
    ],
)
def test_a_damaged_feed_is_refused(name, damage, cause):
    run = Run(name, job=True)
    state = run.scrape(numbered(0, 3)).checkpoint()
    run.close()
    damage(Path(name))
    with pytest.raises(ConfigurationError, match=f"{name}: .*{cause}"):
        Run(name, state=state)


@pytest.mark.parametrize(
    ("name", "options", "changes", "cause"),
    [
        ("other.jl", {}, {}, "was writing to out.jl"),
        ("out.jl", {"format": "csv"}, {}, "it is jl"),
        ("out.jl", {}, {"version": 3}, "newer twscrape"),
    ],
)
def test_a_job_must_keep_its_feeds(name, options, changes, cause):
    run = Run("out.jl", job=True)
    state = run.checkpoint()
    run.close()
    with pytest.raises(ConfigurationError, match=cause):
        Run(name, state=state | changes, **options)


def test_a_feed_that_cannot_resume_says_so_once(caplog, capfd):
    run = Run("stdout:", job=True, format="jl")
    run.checkpoint()
    state = run.scrape(numbered(0, 1)).checkpoint()
    assert capfd.readouterr().out == '{"n": "0"}\n'
    assert caplog.text.count("cannot be resumed") == 1
    assert Run("stdout:", state=state, format="jl").scrape(numbered(1, 2)).close().counts == (1, 1, 0, 0)


@pytest_twisted.inlineCallbacks
def test_a_checkpoint_syncs_off_the_reactor_thread(monkeypatch):
    crawler, threads = make_crawler(settings={"FEEDS": {"out.json": {"format": "json"}}}), []
    crawler.job = Job()
    extension = FeedExporter(crawler)
    extension.open_spider(crawler.spider)
    monkeypatch.setattr(os, "fsync", lambda _: threads.append(threading.current_thread()))
    checkpoint = extension.checkpoint()
    extension.item_scraped({"after": 1})
    state = yield checkpoint
    yield extension.close_spider()
    assert state["feeds"]["out.json"]["position"]["offset"] == len("[\n")
    assert threads
    assert threading.current_thread() not in threads


def test_a_failed_feed_fails_the_checkpoint():
    run = Run("folder/out.jl", job=True).scrape(numbered(0, 1)).scrape(numbered(1, 2), Work())
    Path("folder/out.jl").mkdir()
    with pytest.raises(OSError, match="has failed"):
        run.checkpoint()
    assert run.close().counts == (1, 0, 1, 0)
