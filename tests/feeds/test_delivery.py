"""Any format to any storage, exactly once: spools, retries, and what is kept when they fail."""

import gzip
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow.parquet import ParquetFile

from tests.feeds.driving import Run, export, job_steps, listing, numbered, play_job, read, rejects
from twscrape import Field, Item, signals
from twscrape.feeds import BaseItemExporter, BlockingFeedStorage, GzipPlugin


class Service:
    """Holds what a ``Storage`` sends."""

    def __init__(self, adds=False, failures=0):
        self.files, self.adds, self.failures, self.calls = {}, adds, failures, 0
        service = self

        class Storage(BlockingFeedStorage):
            def __init__(self, uri):
                self.uri = uri

            def store(self, file):
                with file:
                    file.seek(0)
                    service.take(self.uri, file.read())

        self.settings = {"FEED_STORAGES": {"own": Storage}, "FEED_EXPORTERS": {"late": AtTheEnd}}
        self.job = self.settings | {"JOBDIR": "job"}

    def take(self, uri, data):
        self.calls += 1
        if self.calls <= self.failures:
            raise RuntimeError(f"{uri} is down")
        name = uri.rpartition("/")[2]
        self.files[name] = self.files.get(name, b"") * self.adds + data

    def items(self):
        return [json.loads(line) for _, data in sorted(self.files.items()) for line in data.splitlines()]


class AtTheEnd(BaseItemExporter):
    def __init__(self, file, **options):
        super().__init__(dont_fail=True, **options)
        self.file, self.lines = file, []

    def export_item(self, item):
        self.lines.append(json.dumps(dict(self._get_serialized_fields(item))) + "\n")

    def finish_exporting(self):
        self.file.write("".join(self.lines).encode())


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))


def close_patiently(run):
    run.extension.close_spider()
    run.clock.pump([1, 3, 9])
    return run


def test_a_failed_upload_is_tried_again():
    service = Service(failures=3)
    run = close_patiently(Run("own://host/out.jl", service.settings).scrape(numbered(0, 2)))
    assert (service.items(), run.counts, run.failures) == (numbered(0, 2), (2, 2, 0, 0), [])
    assert (listing(), list(Path("tmp").iterdir())) == ([], [])


def test_the_finished_file_is_kept_and_the_password_is_told_nowhere(caplog):
    service = Service(failures=4)
    run = close_patiently(Run("own://me:made/up@host/out.jl.gz", service.settings).scrape(numbered(0, 2)))
    assert (run.ledger.stored, run.ledger.saved, read("undelivered/out.kept.jl.gz")) == (0, 2, numbered(0, 2))
    assert "--deliver undelivered/out.kept.jl.gz" in run.notes
    label = Path("undelivered/out.kept.jl.gz.delivery").read_text()
    assert "made/up" not in f"{caplog.text} {run.crawler.ledger.as_dict()} {label}"
    assert "RuntimeError: own://me:***@host" in caplog.text
    assert list(Path("tmp").iterdir()) == []


def test_a_job_keeps_a_failed_upload_for_its_next_run():
    service, uri = Service(failures=4), "own://me:made/up@host/%(batch_time)s.jl"
    run = Run(uri, service.job, job=True, overwrite=True).scrape(numbered(0, 2))
    run.checkpoint()
    state = close_patiently(run).extension.ending()
    assert (run.counts, run.extension.has_failed_delivery, "made/up" in str(state)) == ((2, 0, 0, 2), True, False)
    Run(uri, service.job, state=state, overwrite=True).close()  # A run that never began could not record a delivery.
    assert service.calls == 4
    run = Run(uri, service.job, state=state, overwrite=True)
    state = run.end_job()
    assert (service.items(), run.counts) == (numbered(0, 2), (2, 2, 0, 0))
    run = Run(uri, service.job, state=state, overwrite=True)
    assert (run.end_job(), run.counts) == (state, (0, 0, 0, 0))
    assert service.calls == 5


def test_a_spool_gives_a_remote_csv_its_late_columns_and_one_gzip_member():
    service = Service()
    run = Run("own://host/out", service.settings, format="csv", postprocessing=[GzipPlugin])
    run.scrape([{"a": 1}]).wait().scrape([{"b": 2}]).close()
    data = service.files["out"]
    assert (gzip.decompress(data), data.count(b"\x1f\x8b\x08")) == (b"a,b\r\n1,\r\n,2\r\n", 1)


def test_a_storage_with_a_file_of_its_own_gets_the_items_as_they_come():
    class Live:
        file = io.BytesIO()

        def __init__(self, uri):
            pass

        def open(self, spider):
            return self.file

        def store(self, file):
            pass

    run = Run("live:x", {"FEED_STORAGES": {"live": Live}}, format="jl").scrape(numbered(0, 1)).wait()
    assert Live.file.getvalue() == b'{"n": "0"}\n'
    assert run.close().counts == (1, 1, 0, 0)


def test_an_item_that_the_exporter_refuses_is_rejected_once():
    run = Run("out.parquet", {"JOBDIR": "job"}, job=True).scrape([{"n": 1}, {"n": object()}])
    state = run.end_job()
    assert run.counts == (2, 1, 1, 0)
    run = Run("out.parquet", {"JOBDIR": "job"}, state=state).scrape([{"n": 2}])
    run.end_job()
    assert run.counts == (1, 1, 0, 0)
    assert (ParquetFile("out.parquet").read().to_pydict(), len(rejects())) == ({"n": [1, 2]}, 1)


def test_a_spool_keeps_an_item_whose_class_was_made_at_run_time():
    class Local(Item):
        n = Field(serializer=lambda n: f"<{n}>")

    Run("out.jl", Service().job, job=True, format="late").scrape([Local(n=1)]).end_job()
    assert read("out.jl") == [{"n": "<1>"}]


def test_a_users_exporter_adds_to_a_file_once_and_spares_what_others_added():
    job = {"settings": Service().job, "format": "late"}
    export("out.jl", numbered(0, 1))
    state = Run("out.jl", job=True, **job).scrape(numbered(1, 2)).end_job()
    state = Run("out.jl", state=state, **job).scrape(numbered(2, 3)).end_job()
    export("out.jl", numbered(8, 9))
    idle = Run("out.jl", state=state, **job)
    run = Run("out.jl", state=idle.end_job(), **job).scrape(numbered(3, 4))
    run.end_job()
    assert (idle.failures, idle.notes) == ([], "")
    assert (read("out.jl"), read("out.new.jl")) == (numbered(0, 3) + numbered(8, 9), numbered(1, 4))
    assert "out.jl is left as it was, because it has been changed" in run.notes
    assert "moved away" in run.failures[0]


@pytest.mark.parametrize("name", ["out.jl", "own://host/out.jl"])
def test_a_job_of_the_first_release_keeps_what_it_had_delivered(name):
    service = Service(adds=True)
    options = {"format": "late", "overwrite": True}
    export(name, numbered(0, 1), service.settings, **options)
    state = {"version": 1, "feeds": {name: {"form": "late, utf-8", "batch": 1, "uri": None, "position": None}}}
    for n in (1, 2):
        state = Run(name, service.job, state=state, **options).scrape(numbered(n, n + 1)).end_job()
    assert (service.items() or read(name)) == numbered(0, 3)


def test_a_second_crawl_for_one_remote_file_is_refused():
    service = Service()
    run = Run("own://host/out.jl", service.settings, overwrite=True).scrape(numbered(0, 1))
    assert "another crawl" in Run("own://host/out.jl", service.settings, overwrite=True).close().failures[0]
    assert (run.close().failures, service.items()) == ([], numbered(0, 1))


def test_a_uri_with_nothing_beside_it_is_spared_by_keeping_the_file():
    service = Service()
    run = Run("own://host.test", service.settings, expects=True, format="jl").scrape(numbered(0, 1)).judge(True).close()
    assert (service.calls, run.ledger.saved, "--deliver undelivered/" in run.notes) == (0, 1, True)


def test_the_uri_parameters_are_there_for_plugins():
    run, slots = Run("%(batch_id)d.jl", batch_item_count=1), []
    run.crawler.signals.connect(lambda slot: slots.append(slot), signals.feed_slot_closed)
    run.scrape(numbered(0, 1)).close()
    first = run.extension._get_uri_params(run.crawler.spider, None)
    later = run.extension._get_uri_params(run.crawler.spider, lambda params, spider: params | {"x": 1}, slots[0])
    assert (first["name"], first["batch_id"], later["batch_id"], later["x"]) == ("plain", 1, 2, 1)
    assert {"time", "batch_time"} <= first.keys()


@settings(max_examples=60)
@given(st.sampled_from(["jl", "late"]), st.sampled_from([0, 2]), st.sampled_from(["remote", "-o", "-O"]), job_steps())
def test_every_committed_item_is_delivered_once(format, batch_size, place, steps):
    service = Service()
    with tempfile.TemporaryDirectory(dir=".") as folder:
        options = {"format": format, "batch_item_count": batch_size, "overwrite": place != "-o"}
        start = "own://host" if place == "remote" else folder
        feed = f"{start}/%(batch_id)03d-%(batch_time)s.jl", service.settings | {"JOBDIR": f"{folder}/job"}
        run, written = play_job(steps, feed, options, stop_commits=True)
        run.end_job()
        assert (run.failures, run.ledger.buffered, run.ledger.spooled) == ([], 0, 0)
        local = [item for path in sorted(Path(folder).glob("*.jl")) for item in read(path)]
        assert service.items() + local == written
        assert len(list(Path(folder).glob("job/*.spool"))) <= 1
