"""A feed never destroys data: not an old file, not another crawl's items, and not unnoticed."""

import errno
import os
from pathlib import Path

import pytest
from pyarrow.parquet import ParquetFile

from tests.feeds.driving import FORMATS, Run, export, listing, numbered, read
from twscrape.exceptions import ConfigurationError
from twscrape.feeds import FileFeedStorage, outputs, resume
from twscrape.feeds.uris import marked_uri, masked, unmasked

JOB = {"JOBDIR": "job"}
OLD = numbered(90, 93)


@pytest.mark.parametrize("name", ["out.jl", "out.json.gz"])
def test_the_old_file_stays_until_the_new_one_is_whole(name):
    export(name, OLD)
    Path(name).chmod(0o640)
    run = Run(name, overwrite=True).scrape(numbered(0, 2)).wait()
    assert (read(name), read(name.replace("out", "out.new"))) == (OLD, numbered(0, 2))
    run.close()
    assert (listing(), read(name), Path(name).stat().st_mode & 0o777) == ([name], numbered(0, 2), 0o640)


def test_a_closing_spider_finds_the_new_file_and_may_take_it_away():
    export("out.jl", OLD)
    run = Run("out.jl", overwrite=True).scrape(numbered(0, 2))
    run.extension.flush()
    Path("out.jl").rename("taken.jl")
    run.extension.close_spider()
    assert (read("taken.jl"), run.failures) == (numbered(0, 2), [])


def test_a_link_leads_to_the_new_file():
    export("real/out.jl", OLD)
    Path("out.jl").symlink_to("real/out.jl")
    export("out.jl", numbered(0, 1), overwrite=True)
    assert (Path("out.jl").is_symlink(), read("real/out.jl"), os.listdir("real")) == (True, numbered(0, 1), ["out.jl"])


def test_a_file_that_cannot_be_renamed_over_is_written_into(monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "mounted alone")

    export("out.json", OLD)
    monkeypatch.setattr(Path, "replace", busy)
    assert export("out.json", numbered(0, 1), overwrite=True).failures == []
    assert (listing(), read("out.json")) == (["out.json"], numbered(0, 1))


def test_a_subclass_stores_the_file_under_its_own_name():
    class Telling(FileFeedStorage):
        def store(self, file):
            super().store(file)
            told.extend([Path(self.path).name, Path(file.name).name])

    told = []
    export("out.jl", OLD)
    export("out.jl", numbered(0, 1), {"FEED_STORAGES": {"": Telling}}, overwrite=True)
    assert told == ["out.jl", "out.jl"]


@pytest.mark.parametrize("written_first", [0, 2])
def test_the_old_files_survive_a_full_disk(monkeypatch, written_first):
    def full(file, data):
        if b"{" in data:
            raise OSError(errno.ENOSPC, "No space left on device")
        file.write(data)

    export("out.jl", OLD)
    export("out.csv", OLD)
    run = Run("", {"FEEDS": {"out.jl": {"overwrite": True}, "out.csv": {"overwrite": True}}})
    run.scrape(numbered(0, written_first)).wait()
    monkeypatch.setattr(outputs, "_write_all", full)
    run.scrape(numbered(5, 6)).close()
    assert read("out.jl") == read("out.csv") == OLD
    assert run.counts == (written_first + 1, written_first, 1, 0)
    assert ("out.new.jl" in listing()) == ("are in out.new.jl" in run.notes) == bool(written_first)


@pytest.mark.parametrize("has_missed", [True, False])
@pytest.mark.parametrize("job", [False, True])
def test_batches_wait_for_the_verdict(has_missed, job):
    export("%(batch_id)d.csv", OLD, batch_item_count=2)
    Path("1.new.csv").write_text("someone's")
    options = {"overwrite": True, "batch_item_count": 2, "expects": True}
    run = Run("%(batch_id)d.csv", JOB if job else {}, job=job, **options).scrape(numbered(0, 5))
    if job:
        state = run.judge(False, is_complete=False).end_job()
        run = Run("%(batch_id)d.csv", JOB, state=state, **options)
        run.checkpoint()
    assert read("1.csv") + read("2.csv") == OLD
    run.judge(has_missed).close()
    new = ["1.new-2.csv", "2.new.csv", "3.csv"] if has_missed else ["1.csv", "2.csv", "3.csv"]
    assert [item for name in new for item in read(name)] == numbered(0, 5)
    assert listing() == sorted({"1.csv", "2.csv", "1.new.csv", *new})
    assert (read("1.csv") + read("2.csv") == OLD) == ("2.csv is left as it was" in run.notes) == has_missed


def test_a_job_that_died_just_after_replacing_the_file_goes_on_in_it():
    export("out.json", OLD)
    run = Run("out.json", JOB, job=True, overwrite=True)
    state = run.scrape(numbered(0, 2)).checkpoint()
    run.close()
    Run("out.json", JOB, state=state, overwrite=True).scrape(numbered(2, 3)).close()
    assert (listing(), read("out.json")) == (["out.json"], numbered(0, 3))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("out.jl", {"overwrite": True}, {"overwrite": True}),
        ("out.jl", {}, {"overwrite": True}),
        ("out.jl", {"overwrite": True}, {}),
        ("out.jl", {"job": True, "settings": JOB}, {}),
        ("out.json", {}, {}),
        ("out.csv", {}, {}),
        ("out.parquet", {}, {}),
    ],
)
def test_a_second_crawl_on_a_file_is_refused(name, first, second):
    run = Run(name, **first).scrape(numbered(0, 1))
    assert "another crawl is writing to this file" in Run(name, **second).close().failures[0]
    run.scrape(numbered(1, 2)).close()
    items = ParquetFile(name).read().to_pylist() if name.endswith("parquet") else read(name)
    assert (items, run.failures, listing()) == (numbered(0, 2), [], [name])


@pytest.mark.parametrize("name", ["out.jl", "out.jl.gz"])
def test_crawls_share_a_file_of_lines(name):
    runs = [Run(name), Run(name)]
    for n in range(4):
        runs[n % 2].scrape(numbered(n, n + 1)).wait()
    assert [run.close().failures for run in runs] == [[], []]
    assert (read(name), listing()) == (numbered(0, 4), [name])


def replace(path):
    Path("theirs").write_text("theirs")
    Path("theirs").replace(path)


@pytest.mark.parametrize(
    ("harm", "cause", "found_in"),
    [
        (Path.unlink, "removed or replaced", "out.rescued.json"),
        (replace, "removed or replaced", "out.rescued.json"),
        (lambda path: path.rename("moved.json"), "moved", "moved.json"),
        (lambda path: path.write_bytes(b""), "emptied", None),
    ],
)
@pytest.mark.parametrize("more", [0, 1])
def test_a_file_that_is_taken_away_is_noticed(harm, cause, found_in, more):
    run = Run("out.json").scrape(numbered(0, 2)).wait()
    harm(Path("out.json"))
    run.scrape(numbered(2, 2 + more)).close()
    assert cause in run.failures[0]
    assert run.counts == ((2 + more, 2, more, 0) if found_in else (2 + more, 0, 2 + more, 0))
    assert found_in is None or read(found_in) == numbered(0, 2)
    assert harm is not replace or Path("out.json").read_text() == "theirs"


@pytest.mark.parametrize("name", [*(f"out.{kind}" for kind in FORMATS), "out.jl.gz"])
def test_a_job_goes_on_after_what_another_run_has_added(name):
    state = Run(name, JOB, job=True).scrape(numbered(0, 2)).end_job()
    export(name, OLD)
    Run(name, JOB, state=state).kill()
    state = Run(name, JOB, state=state).scrape(numbered(2, 3)).end_job()
    Run(name, JOB, state=state).close()
    assert read(name) == [*numbered(0, 2), *OLD, *numbered(2, 3)]


def killed_job(name, **options):
    run = Run(name, JOB, job=True, **options)
    state = run.scrape(numbered(0, 2)).checkpoint()
    run.scrape(numbered(2, 4)).wait().kill()
    return state


@pytest.mark.parametrize("name", ["out.jl", "out.csv", "out.jl.gz"])
def test_a_killed_job_takes_only_its_own_lines_out(name):
    state = killed_job(name)
    export(name, OLD)
    Run(name, JOB, state=state).kill()
    Run(name, JOB, state=state).scrape(numbered(2, 4)).close()
    assert read(name) == [*numbered(0, 2), *OLD, *numbered(2, 4)]


@pytest.mark.parametrize(("name", "added"), [("out.json", OLD), ("out.xml", OLD), ("out.csv", [{"late": "x"}])])
def test_a_killed_job_refuses_what_it_cannot_take_apart(name, added):
    state = killed_job(name)
    export(name, added)
    with pytest.raises(ConfigurationError, match=f"Cannot resume the feed .*{name}"):
        Run(name, JOB, state=state)
    assert read(name) == numbered(0, 4) + added


def test_a_later_batch_that_was_added_to_is_not_removed():
    state = killed_job("%(batch_id)d.jl", batch_item_count=3)
    export("2.jl", OLD)
    with pytest.raises(ConfigurationError, match=r"2\.jl: it has been changed"):
        Run("%(batch_id)d.jl", JOB, state=state, batch_item_count=3)
    assert read("2.jl") == numbered(3, 4) + OLD


def test_after_a_power_cut_the_unproven_end_is_cut_and_kept(monkeypatch):
    state = killed_job("out.jl")
    next(Path("job").glob("*.tail")).write_bytes(b"")
    monkeypatch.setattr(resume, "_boot", lambda: "another")
    Run("out.jl", JOB, state=state).close()
    assert (read("out.jl"), read("job/out.cut.jl")) == (numbered(0, 2), numbered(2, 4))


@pytest.mark.parametrize(
    ("uri", "shown", "beside"),
    [
        ("s3://k:a/b+c==@bucket/d.x/f.jl.gz", "s3://k:***@bucket/d.x/f.jl.gz", "s3://k:a/b+c==@bucket/d.x/f.M.jl.gz"),
        ("ftp://me@x.test:p@s#?@host:21/f", "ftp://me@x.test:***@host:21/f", "ftp://me@x.test:p@s#?@host:21/f.M"),
        ("own://host/a.2024.csv?to=a/b", "own://host/a.2024.csv?to=a/b", "own://host/a.2024.M.csv?to=a/b"),
        ("own://me:a/b@host.test", "own://me:***@host.test", None),
        ("folder/a@b.jl", "folder/a@b.jl", "folder/a@b.M.jl"),
    ],
)
def test_a_uri_is_shown_without_its_password_and_has_a_neighbour(uri, shown, beside):
    assert (masked(uri), unmasked(shown, uri), marked_uri(uri, "M")) == (shown, uri, beside)
