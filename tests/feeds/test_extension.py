import gzip
import io
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest
import pytest_twisted
from twisted.internet.defer import Deferred

import twscrape
from tests.feeds.driving import FORMATS, Run, content, export, numbered, read, rejects
from tests.support import crawl, require, run_twscrape
from twscrape import signals
from twscrape.exceptions import ConfigurationError
from twscrape.feeds import BlockingFeedStorage, Bz2Plugin, FileFeedStorage, GzipPlugin, ItemFilter

NAMES = [f"out.{kind}{suffix}" for kind in FORMATS for suffix in ("", ".gz")] + ["out.json.bz2", "out.xml.xz"]
ENDLESS = """
import itertools, scrapy
class Endless(scrapy.Spider):
    name = "endless"
    def start_requests(self):
        return (scrapy.Request(f"data:,{n}") for n in range(20_000))
    def parse(self, response):
        return [{"n": "x" * 100}] * 100
"""


class Remote:
    def __init__(self, uri):
        Remote.last, self.stored = self, Deferred()

    def open(self, spider):
        return io.BytesIO()

    def store(self, file):
        self.data = file.getvalue()
        return self.stored


@pytest.mark.parametrize("name", NAMES)
def test_the_file_is_whole_after_each_flush_and_each_run(name):
    export(name, [])
    assert read(name) == []
    run = Run(name).scrape(numbered(0, 2))
    assert run.counts == (2, 0, 0, 2)
    assert (run.wait().counts, read(name)) == ((2, 2, 0, 0), numbered(0, 2))
    run.scrape(numbered(2, 3)).close()
    run = Run(name)
    assert read(name) == numbered(0, 3)
    run.scrape(numbered(3, 5)).close()
    export("once-" + name, numbered(0, 5))
    assert content(name) == content("once-" + name)
    export(name, numbered(7, 8), overwrite=True)
    assert read(name) == numbered(7, 8)


def test_a_full_buffer_is_written_without_waiting():
    run = Run("out.jl").scrape([{"n": "x" * 40_000}] * 3)
    assert (run.counts, len(read("out.jl"))) == ((3, 2, 0, 1), 2)
    run.close()


def test_an_item_is_written_as_it_was_when_scraped():
    run, item = Run("out.csv"), {"n": []}
    for n in "ab":
        item["n"].append(n)
        run.scrape([item])
    run.close()
    assert read("out.csv") == [{"n": "a"}, {"n": "a,b"}]


def test_the_last_output_can_be_read_until_there_is_a_new_one():
    export("out.jl", numbered(0, 1))
    Run("out.jl", overwrite=True, store_empty=False).wait().close()
    assert read("out.jl") == numbered(0, 1)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("out.jl", '{"n": "0"}'),
        ("out.json", '\ufeff [\r\n  {"n": "0"}\r\n]\r\n\r\n'),
        ("out.xml", '<items a="b">\r\n<item><n>0</n></item></items>\r\n'),
    ],
)
def test_appending_to_a_file_saved_by_an_editor(name, before):
    Path(name).write_bytes(before.encode())
    export(name, numbered(1, 2))
    assert read(name, "utf-8-sig") == numbered(0, 2)


@pytest.mark.parametrize(("name", "before"), [("out.json", " [ ]\n"), ("out.xml", "<items/>"), ("out.csv", "\r\n")])
def test_appending_to_a_file_without_items(name, before):
    Path(name).write_text(before)
    export(name, numbered(0, 1))
    assert read(name) == numbered(0, 1)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("out.json", b'[{"n": 1},\n{"n"'),
        ("out.json", b'{"n": [1]}'),
        ("out.jl", b'[{"n": 1}]'),
        ("out.jl", '{"n": 1}\n'.encode("utf-16")),
        ("out.xml", b"<items><item>"),
        ("out.xml", b"<shop></shop>"),
        ("out.xml", b'<?xml version="1.0" encoding="latin-1"?><items></items>'),
        ("out.jl.gz", b'{"n": 1}\n'),
        ("out.jl.gz", gzip.compress(b'{"n": 1}\n', mtime=0)[:-3]),
    ],
)
def test_a_file_that_appending_would_damage_is_refused(name, before):
    Path(name).write_bytes(before)
    assert "cannot append" in Run(name).close().failures[0]
    assert Path(name).read_bytes() == before


def test_compressors_can_be_chained():
    for n in range(2):
        export("out.json", numbered(n, n + 1), postprocessing=[GzipPlugin, Bz2Plugin])
    Path("out.json.gz").write_bytes(content(Path("out.json").rename("out.json.bz2")))
    assert read("out.json.gz") == numbered(0, 2)


def test_batches_and_their_signals():
    run, seen = Run("%(name)s/%(batch_id)d %20 100%.json", batch_item_count=2), []
    run.crawler.signals.connect(lambda slot: seen.append((slot.itemcount, read(slot.uri))), signals.feed_slot_closed)
    run.crawler.signals.connect(lambda: seen.append("closed"), signals.feed_exporter_closed)
    run.scrape([*numbered(0, 1), None, *numbered(1, 4)]).close()
    assert seen == [(2, numbered(0, 2)), (2, numbered(2, 4)), "closed"]
    assert sorted(path.name for path in Path("plain").iterdir()) == ["1 %20 100%.json", "2 %20 100%.json"]


def test_the_old_settings_and_paths_as_keys(tmp_path):
    feeds = {"FEEDS": {tmp_path / "a b.jl": {"format": "jl"}}}
    export(
        "",
        numbered(0, 1),
        {
            "FEED_URI": (tmp_path / "c d-%(time)s.csv").as_uri().replace("%25%28time%29", "%(time)"),
            "FEED_FORMAT": "csv",
            **feeds,
        },
    )
    first, second = sorted(tmp_path.iterdir())
    assert re.fullmatch(r"c d-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\+00-00\.csv", second.name)
    assert read(first) == read(second) == numbered(0, 1)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("az://key:secret@bucket/out.jl", {}, r"az://key:\*\*\*@bucket/out.jl: Unknown feed storage scheme: 'az'"),
        ("out.txt", {}, "Unknown feed format: 'txt'"),
        ("out.jl", {"batch_item_count": 5}, "batch_id"),
        ("out.jl", {"encoding": "utf-9"}, "unknown encoding: utf-9"),
        ("out.jl", {"fields": "a,b"}, "must be a list"),
        ("out.jl", {"item_classes": ["nowhere.Book"]}, "nowhere"),
    ],
)
def test_a_wrong_feed_is_refused_at_once(name, options, cause):
    with pytest.raises(ConfigurationError, match=cause):
        Run(name, **options)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"overwite": True}, ["Did you mean 'overwrite'?"]),
        ({"delimiter": ";"}, ["An exporter's options go in 'item_export_kwargs'."]),
        ({"overwrite": True, "gzip_mtime": 0}, []),
        ({"least_price": 5, "item_filter": type("Dear", (ItemFilter,), {})}, []),
    ],
)
def test_an_option_that_nothing_reads_is_named(caplog, options, advice):
    Run("out.csv", **options).close()
    assert [said.partition("has no effect. ")[2] for said in caplog.messages if "is unknown" in said] == advice


def test_a_crawl_that_cannot_start_overwrites_nothing():
    export("out.jl", numbered(0, 1))
    Run("", {"FEEDS": {"out.jl": {"overwrite": True}, "out.jl/below.jl": {}}}).close()
    assert read("out.jl") == numbered(0, 1)


def test_two_feeds_cannot_share_a_file():
    run = Run("", {"FEEDS": {"out.jl": {"format": "jl"}, "./out.jl": {"format": "csv"}}}).close()
    assert "same file" in run.failures[0]


@pytest.mark.parametrize(
    ("name", "cause"), [("file/out.jl", "file"), ("folder.jl", "Is a directory"), ("%(typo)s.jl", "'typo'")]
)
@pytest_twisted.inlineCallbacks
def test_an_unwritable_path_fails_before_the_first_request(site, name, cause):
    Path("file").touch()
    Path("folder.jl").mkdir()
    spider = type("One", (twscrape.Spider,), {"name": "one", "start_urls": [site.url()]})
    crawler, _ = yield crawl(spider, {"FEEDS": {name: {"format": "jl"}}})
    assert site.paths == []
    assert crawler.result.exit_status() == 1
    assert cause in crawler.ledger.failures[0]


def test_a_storage_holds_its_items_only_once_it_has_stored_them():
    run, closed = Run("remote://u:secret@host/out.jl", {"FEED_STORAGES": {"remote": Remote}}), []
    run.crawler.signals.connect(lambda: closed.append(run.counts), signals.feed_exporter_closed)
    assert run.scrape(numbered(0, 1)).wait().close().counts == (1, 0, 0, 1)
    Remote.last.stored.callback(None)
    assert (closed, Remote.last.data) == ([(1, 1, 0, 0)], b'{"n": "0"}\n')


def test_a_storage_that_fails_fails_the_crawl(caplog):
    run = export("remote://u:secret@host/out.jl", numbered(0, 2), {"FEED_STORAGES": {"remote": Remote}})
    for delay in (1, 3, 9, 0):
        Remote.last.stored.errback(OSError("refused"))
        run.clock.advance(delay)
    assert (run.counts, run.ledger.saved, read("undelivered/out.kept.jl")) == ((2, 0, 0, 0), 2, numbered(0, 2))
    assert run.crawler.stats.get_value("feedexport/failed_count/Remote") == 1
    assert "Error storing jl feed (2 items) in: remote://u:***@host/out.jl" in caplog.text
    assert "secret" not in caplog.text + "".join(run.crawler.ledger.lines())


@pytest_twisted.inlineCallbacks
def test_subclasses_of_the_storages():
    class Uploading(BlockingFeedStorage):
        def __init__(self, uri, *, feed_options):
            pass

        def _store_in_thread(self, file):
            file.seek(0)
            Path("uploaded.jl").write_bytes(file.read())
            file.close()

    class Renaming(FileFeedStorage):
        def store(self, file):
            super().store(file)
            Path(self.path).rename("renamed.csv")

    class Two(twscrape.Spider):
        name = "two"

        async def start(self):
            yield {"a": "1"}
            yield {"b": "2"}

    feeds = {"up:x": {"format": "jl"}, "out.csv": {"format": "csv"}}
    crawler, items = yield crawl(Two, {"FEEDS": feeds, "FEED_STORAGES": {"up": Uploading, "": Renaming}})
    assert read("uploaded.jl") == read("renamed.csv") == items == [{"a": "1"}, {"b": "2"}]
    assert crawler.result.exit_status() == 0


@pytest.mark.parametrize("kind", FORMATS)
def test_a_full_device_keeps_the_items_in_the_rejects_file(kind):
    require(Path("/dev/full").exists(), "/dev/full")
    Path(f"out.{kind}").symlink_to("/dev/full")
    run = Run(f"out.{kind}").scrape(numbered(0, 2)).wait().scrape(numbered(2, 3)).close()
    assert run.counts == (3, 0, 3, 0)
    assert "No space left" in run.failures[0]
    kept = [f"<item><n>{n}</n></item>\n" for n in range(3)] if kind == "xml" else numbered(0, 3)
    assert [record["item"] for record in rejects()] == kept


def figures(log):
    found = re.findall(r"([\d,]+) offered = ([\d,]+) stored \+ ([\d,]+) rejected \+ 0 saved for replay \+ 0 buf", log)
    return [int(figure.replace(",", "")) for figure in found[-1]]


def test_a_disk_that_fills_stops_the_crawl_and_leaves_a_valid_file():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    Path("spider.py").write_text(ENDLESS)
    options = {"preexec_fn": limit_file_size, "env": {"PYTHONDONTWRITEBYTECODE": "1"}}
    process = run_twscrape("runspider", "spider.py", "-o", "out.json", "-L", "INFO", **options)
    offered, stored, rejected = figures(process.stderr)
    assert process.returncode == 1
    assert 0 < stored == len(read("out.json")) == offered - rejected < offered < 2_000_000


def test_a_closed_pipe_stops_the_crawl():
    Path("spider.py").write_text(ENDLESS)
    command = [sys.executable, "-m", "twscrape", "runspider", "spider.py", "-o", "-:jl", "-L", "INFO"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith('{"n": "xx')
        process.stdout.close()
        log = process.stderr.read()
    offered, stored, rejected = figures(log)
    assert process.returncode == 1
    assert "Broken pipe" in log
    assert "Traceback" not in log
    assert stored + rejected == offered < 2_000_000
