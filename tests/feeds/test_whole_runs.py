"""What the commands leave of old files and objects, when a run misses its expectations, is retried or cannot upload."""

import io
import json
import os
import re

import pytest
from pyarrow.parquet import ParquetFile

from tests.cli.conftest import folder, forkserver  # noqa: F401
from tests.feeds.driving import listing, read
from tests.support.redis import redis_server  # noqa: F401

pytestmark = pytest.mark.once

SPIDER = """
    import pathlib, twscrape
    from twscrape.feeds import BlockingFeedStorage

    class Box(BlockingFeedStorage):
        def __init__(self, uri):
            self.uri = uri

        def _store_in_thread(self, file):
            if pathlib.Path("down").exists() or ":made/up@" not in self.uri:
                raise OSError(f"{self.uri} is down")
            file.seek(0)
            pathlib.Path(self.uri.rpartition("/")[2]).write_bytes(file.read())

    class Days(twscrape.Spider):
        name, pages, broken = "days", 3, None
        custom_settings = {"FEED_STORAGES": {"box": Box}, "FEED_RETRY_DELAYS": [0], "LOG_LEVEL": "DEBUG"}

        async def start(self):
            for n in range(int(self.pages)):
                yield twscrape.Request(f"data:,{n}")

        def parse(self, response):
            if pathlib.Path(f"broken-{response.text}").exists():
                raise ValueError
            if self.broken == response.text:
                raise twscrape.exceptions.CloseSpider(self.reason)
            yield {"n": f"{self.day}{response.text}"}
"""
BOX = "box://me:made/up@host/box.jl"


@pytest.fixture
def run(folder, s3):  # noqa: F811
    def run(day, *options, **settings):
        words = [f"-s{name}={value}" for name, value in (s3.settings | settings).items()]
        return folder.run("runspider", "days.py", f"-aday={day}", *words, *options, env=dict(os.environ))

    folder.write("days.py", SPIDER)
    return run


@pytest.fixture
def way(request):
    settings = {"JOBDIR": "job"} if "job" in request.param else {}
    if "workers" in request.param:
        settings |= request.getfixturevalue("redis_server").new_crawl()
    return ["--workers=1"] * ("workers" in request.param) + [f"-s{name}={value}" for name, value in settings.items()]


def values(name, data):
    rows = ParquetFile(io.BytesIO(data)).read().to_pylist() if "parquet" in name else map(json.loads, data.splitlines())
    return sorted(row["n"] for row in rows)


def everything(folder, s3):  # noqa: F811
    local = {name: (folder.path / name).read_bytes() for name in listing() if name.startswith(("out.", "box."))}
    return {name: values(name, data) for name, data in (local | s3.files()).items()}


def four_feeds(s3):
    return ["-Oout.jl", "-Oout.parquet", f"-O{s3.uri}s3.jl", f"-O{BOX}"]


@pytest.mark.parametrize("way", ["plain", "job", "workers"], indirect=True)
def test_a_missed_expectation_leaves_the_old_files_and_names_both(run, folder, s3, way):  # noqa: F811
    assert run("a", *four_feeds(s3), EXPECT_ITEMS=3).returncode == 0
    before = everything(folder, s3)
    done = run("b", *four_feeds(s3), "-apages=2", *way, EXPECT_ITEMS=3)
    summary = done.stderr.rpartition("days finished after")[2]
    pairs = re.findall(r"([\w.]+) is left as it was, because the run missed .* are in \S*?([\w.-]+)\n", summary)
    assert (done.returncode, sorted(old for old, _ in pairs)) == (1, sorted(before)), done.stderr
    assert everything(folder, s3) == before | {new: ["b0", "b1"] for _, new in pairs}
    assert summary.count("2 offered = 2 stored") == 4
    assert "made/up" not in done.stderr


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["-abroken=0", "-areason=login_failed", "-sEXPECT_ITEMS=3"], True),
        (["-abroken=0", "-areason=login_failed", "-sEXPECT_ITEMS=3", "--workers=1"], True),
        (["-abroken=0", "-areason=database_error"], True),
        (["-sCLOSESPIDER_ITEMCOUNT=1", "-sEXPECT_ITEMS=3"], False),
    ],
)
def test_a_run_that_is_cut_off_with_too_few_items_leaves_the_old_file(folder, options, kept):  # noqa: F811
    folder.write("days.py", SPIDER)
    folder.write("out.jl", '{"n": "old"}\n')
    done = folder.run("runspider", "days.py", "-aday=b", "-apages=1", "-Oout.jl", *options)
    assert values("out.jl", (folder.path / "out.jl").read_bytes()) == ["old" if kept else "b0"], done.stderr
    assert ("out.jl is left as it was" in done.stderr) == kept


def test_a_retry_after_a_bad_run_completes_the_new_file_and_spares_the_old(folder):  # noqa: F811
    def found():
        return {name: values(name, (folder.path / name).read_bytes()) for name in listing() if name.startswith("out.")}

    folder.write("days.py", SPIDER)
    folder.write("out.jl", '{"n": "old"}\n')
    for day, limit in [("a", 0.1), ("b", 0.5)]:
        command = ["runspider", "days.py", f"-aday={day}", "-Oout.jl", f"-sEXPECT_MAX_FAILED={limit}"]
        folder.write("broken-1", "")
        folder.run(*command)
        (folder.path / "broken-1").unlink()
        assert folder.run(*command, "--retry=failed-pages.jsonl").returncode == 0
        assert found() == {"out.jl": ["old"] if day == "a" else ["b0", "b1", "b2"], "out.new.jl": ["a0", "a1", "a2"]}


def test_a_retry_adds_to_a_feed_or_goes_beside_it(run, folder, s3):  # noqa: F811
    folder.write("broken-1", "")
    run("a", *four_feeds(s3))
    (folder.path / "broken-1").unlink()
    done = run("a", *four_feeds(s3), "--retry=failed-pages.jsonl")
    found = {re.sub(r"-\w{8}", "", name): items for name, items in everything(folder, s3).items()}
    first = {name: ["a0", "a2"] for name in ["out.parquet", "s3.jl", "box.jl"]}
    beside = {name.replace(".", ".retry."): ["a1"] for name in first}
    assert (done.returncode, found) == (0, {"out.jl": ["a0", "a1", "a2"]} | first | beside), done.stderr


@pytest.mark.parametrize("way", ["plain", "job", "workers"], indirect=True)
def test_the_command_that_the_summary_gives_delivers_a_failed_upload(run, folder, way):  # noqa: F811
    command = "a", f"-sFEED_URI={BOX}", f"-sFEED_TEMPDIR={folder.path}", "--stats-json=stats.json", *way
    folder.write("down", "")
    failed = run(*command)
    assert (failed.returncode, "3 offered = 0 stored" in failed.stderr) == (1, True), failed.stderr
    assert "made/up" not in failed.stderr + folder.read("stats.json")
    (folder.path / "down").unlink()
    done = run(*command, *re.findall(r"(?:--deliver \S+|-s JOBDIR=\S+|$)", failed.stderr)[0].split())
    assert (done.returncode, "3 offered = 3 stored" in done.stderr) == (0, True), done.stderr
    assert sorted(item["n"] for item in read("box.jl")) == ["a0", "a1", "a2"]
    assert list(folder.path.glob("undelivered/*")) == []


def test_only_a_kept_file_can_be_delivered(run):
    done = run("a", f"-O{BOX}", "--deliver=days.py")
    assert (done.returncode, "is not a file that a failed upload left" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("way", ["workers"], indirect=True)
def test_a_supervisor_without_the_earlier_parts_replaces_no_object(run, s3, way):
    first, second = [run("a", f"-O{s3.uri}s3.jl", *way) for _ in range(2)]
    assert (first.returncode, second.returncode, "may hold items of this crawl" in second.stderr) == (0, 1, True)
    assert values("s3.jl", s3.files()["s3.jl"]) == ["a0", "a1", "a2"]


@pytest.mark.parametrize("way", ["workers job"], indirect=True)
def test_workers_spare_what_another_run_added(run, folder, way):  # noqa: F811
    run("a", "-oout.jl", "-apages=1", *way)
    run("b", "-oout.jl", "-apages=1")
    done = run("a", "-oout.jl", "-apages=2", *way)
    assert (done.returncode, "out.jl is left as it was" in done.stderr) == (1, True), done.stderr
    assert (read("out.jl"), read("out.new.jl")) == ([{"n": "a0"}, {"n": "b0"}], [{"n": "a0"}, {"n": "a1"}])
