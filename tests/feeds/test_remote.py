"""Feeds on S3, Google Cloud Storage and FTP: on emulators, and on sites of ours for the answers that those lack."""

import ftplib
import io
import logging
import os
import random
import socket
import sys
import tempfile
import traceback

import pytest
from pytest_twisted import ensureDeferred

from tests.scheduler.web import wait_until
from tests.support import PlainSpider, crawl, make_crawler
from tests.support.processes import run, run_twscrape
from twscrape.base.loading import load_object
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.remote import FTPFeedStorage, GCSFeedStorage, S3FeedStorage
from twscrape.remote import gcs as gcs_calls
from twscrape.remote import s3 as s3_calls
from twscrape.remote.common import RemoteError, address_of

pytestmark = pytest.mark.once

KEYS = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "hush", "AWS_SESSION_TOKEN": "hush-token"}
LINE = b'{"n": 1}\n'


class One(PlainSpider):
    start_urls = ["data:,"]

    def parse(self, response):
        yield {"n": 1}


@pytest.fixture(params=["s3", "gcs", "ftp"])
def remote(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def every_log_record(caplog):
    caplog.set_level(logging.DEBUG)


async def send(uri, settings=None, **options):
    crawler, _ = await crawl(One, {"FEEDS": {uri: {"format": "jl", **options}}, **(settings or {})})
    return crawler


def refusal(crawler):
    assert (crawler.result.exit_status(), crawler.stats.get_value("downloader/request_count")) == (1, None)
    (failure,) = crawler.ledger.failures
    return failure


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]


def storage_for(remote, name, **feed_options):
    uri = remote.uri + name
    if uri.startswith("s3"):
        return S3FeedStorage(uri, "made-up", "hush", endpoint_url=remote.endpoint)
    return GCSFeedStorage(uri, None, None) if uri.startswith("gs") else FTPFeedStorage(uri, feed_options=feed_options)


@ensureDeferred
async def test_a_feed_arrives_and_no_secret_is_told(remote, caplog):
    crawler = await send(f"{remote.uri}new/é %(name)s.jl", remote.settings)
    assert remote.files() == {"new/é plain.jl": LINE}
    (store,) = crawler.ledger.stores.values()
    assert (store.stored, crawler.result.exit_status(), warnings(caplog)) == (1, 0, [])
    assert "hush" not in f"{caplog.text} {crawler.stats.get_stats()} {crawler.ledger.as_dict()}"


def test_a_large_file_arrives_in_parts(remote, monkeypatch):
    monkeypatch.setattr(gcs_calls, "_CHUNK_SIZE", 4 << 20)
    content = random.Random(1).randbytes(9 << 20)
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        storage_for(remote, "large")._store_in_thread(file)
    assert remote.files() == {"large": content}


@pytest.mark.parametrize(("options", "count"), [({"overwrite": True}, 0), ({}, 1), ({"overwrite": False}, 2)])
@pytest.mark.parametrize("remote", ["s3", "gcs"], indirect=True)
@ensureDeferred
async def test_replacing_an_object_unasked_gets_a_warning(remote, options, count, caplog):
    storage_for(remote, "out.jl")._store_in_thread(io.BytesIO(b"old"))
    await send(f"{remote.uri}out.jl", remote.settings, **options)
    assert (remote.files(), len(warnings(caplog))) == ({"out.jl": LINE}, count)


@ensureDeferred
async def test_s3_takes_keys_from_the_uri_and_the_acl_and_region_from_settings(site):
    site.pages |= {"/bucket": "<ListBucketResult/>", "/bucket/out.jl": ""}
    settings = {"AWS_ENDPOINT_URL": site.url(""), "AWS_REGION_NAME": "eu-west-3", "FEED_STORAGE_S3_ACL": "public-read"}
    await send("s3://own-key:own%2Fsecret@bucket/out.jl", KEYS | settings)
    put = site.requests[-1]
    assert (put.method, put.body, put.headers["x-amz-acl"]) == ("PUT", LINE, "public-read")
    assert put.headers["x-amz-security-token"] == "hush-token"
    assert "Credential=own-key/" in put.headers["Authorization"] and "/eu-west-3/" in put.headers["Authorization"]


@pytest.mark.parametrize(("remote", "words"), [("s3", "NoSuchBucket"), ("gcs", "has no bucket")], indirect=["remote"])
@ensureDeferred
async def test_a_missing_bucket_stops_the_start(remote, words):
    assert words in refusal(await send(remote.uri.replace(remote.name, "missing") + "out.jl", remote.settings))


@pytest.mark.parametrize("code", ["InvalidAccessKeyId", "SignatureDoesNotMatch", "AccessDenied"])
@ensureDeferred
async def test_s3_tells_a_wrong_key_from_one_that_may_only_write(site, code, caplog):
    site.pages |= {"/bucket": (403, {}, f"<Error><Code>{code}</Code></Error>"), "/bucket/out.jl": ""}
    crawler = await send("s3://bucket/out.jl", KEYS | {"AWS_ENDPOINT_URL": site.url("")})
    if code == "AccessDenied":
        assert (site.requests[-1].body, crawler.result.exit_status(), warnings(caplog)) == (LINE, 0, [])
    else:
        assert code in refusal(crawler)
        assert [request.method for request in site.requests] == ["GET"]


@ensureDeferred
async def test_gcs_tells_a_wrong_login_from_one_that_may_only_write(site, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", site.url(""))
    site.pages["/storage/v1/b/bucket/o"] = (401, {}, '{"error": {"message": "Invalid Credentials"}}')
    assert "refuses the credentials" in refusal(await send("gs://bucket/out.jl"))
    site.pages |= {"/storage/v1/b/bucket/o": (403, {}, "{}"), "/upload/storage/v1/b/bucket/o": "{}"}
    crawler = await send("gs://bucket/out.jl", {"FEED_STORAGE_GCS_ACL": "publicRead"})
    (upload,) = [request for request in site.requests if request.method == "POST"]
    assert (crawler.result.exit_status(), LINE in upload.body, "predefinedAcl=publicRead" in upload.path) == (0, 1, 1)


@ensureDeferred
async def test_missing_credentials_stop_the_start(site, monkeypatch):
    assert "S3 needs credentials" in refusal(await send("s3://bucket/out.jl", {"AWS_ENDPOINT_URL": site.url("")}))
    monkeypatch.setenv("API_ENDPOINT_OVERRIDE", site.url(""))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "missing.json")
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    assert "needs credentials: File missing.json" in refusal(await send("gs://bucket/out.jl"))


@ensureDeferred
async def test_a_wrong_ftp_password_stops_the_start(ftp, caplog):
    assert "refuses the login of 'crawler'" in refusal(await send(ftp.uri.replace("%2F", "") + "out.jl"))
    assert "hush" not in caplog.text


@pytest.mark.parametrize("scheme", ["s3", "gs", "ftp"])
@ensureDeferred
async def test_a_silent_service_times_out_and_the_file_stays_for_another_try(scheme, monkeypatch, caplog):
    monkeypatch.setattr(s3_calls, "_TRIES", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{host}")
        crawler = make_crawler(settings=KEYS | {"AWS_ENDPOINT_URL": f"http://{host}", "REMOTE_STORAGE_TIMEOUT": 0.05})
        cls = load_object(crawler.settings["FEED_STORAGES_BASE"][scheme])
        storage, file = cls.from_crawler(crawler, f"{scheme}://{host if scheme == 'ftp' else 'bucket'}/f"), io.BytesIO()
        await storage.check_at_start()
        with pytest.raises(RemoteError, match=r"(?i)timed? ?out"):
            await storage.store(file)
    assert ["cannot be checked now" in warning for warning in warnings(caplog)] == [True]
    assert not file.closed


def test_an_error_does_not_quote_a_secret(s3):
    storage = S3FeedStorage(f"{s3.uri}f", "key", "secret", endpoint_url=s3.endpoint, session_token="hush\nhush")
    with pytest.raises(RemoteError, match="Invalid header value") as error:
        storage._store_in_thread(io.BytesIO())
    assert "hush" not in "".join(traceback.format_exception(error.value))


def test_an_error_does_not_quote_the_id_of_an_upload(site, monkeypatch):
    session = f"{os.environ['STORAGE_EMULATOR_HOST']}/upload?upload_id=hush"  # The port that refuses.
    site.pages["/upload/storage/v1/b/bucket/o"] = (200, {"Location": session}, "")
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", site.url(""))
    storage = GCSFeedStorage("gs://bucket/f", None, None)
    storage.timeout = 0.5
    with pytest.raises(RemoteError, match=r"upload_id=\*\*\*"):
        storage._store_in_thread(io.BytesIO(bytes(9 << 20)))


class Breaks(io.BytesIO):
    """Fails once, when the server has some of its first block."""

    def __init__(self, content, ftp):
        super().__init__(content)
        self.ftp, self.has_failed = ftp, False

    def read(self, size):
        if self.tell() and not self.has_failed:
            self.has_failed = True
            wait_until(lambda: any(len(data) > len(b"old") for data in self.ftp.files().values()))
            raise OSError("cut off")
        return super().read(size)


def test_a_broken_ftp_upload_leaves_the_old_file(ftp):
    storage_for(ftp, "f")._store_in_thread(io.BytesIO(b"old"))
    with pytest.raises(RemoteError, match="cut off"):
        storage_for(ftp, "f")._store_in_thread(Breaks(bytes(100_000), ftp))
    assert ftp.files()["f"] == b"old"


def test_a_broken_ftp_append_goes_on_where_it_stopped(ftp):
    storage_for(ftp, "f")._store_in_thread(io.BytesIO(b"old"))
    content = random.Random(1).randbytes(100_000)
    storage, file = storage_for(ftp, "f", overwrite=False), Breaks(content, ftp)
    with pytest.raises(RemoteError, match="cut off"):
        storage._store_in_thread(file)
    storage._store_in_thread(file)
    assert ftp.files() == {"f": b"old" + content}


@ensureDeferred
async def test_ftp_appends_only_if_asked_and_only_what_it_would_not_spoil(ftp):
    uri = f"{ftp.uri}out"
    for options, content in [({}, LINE), ({}, LINE), ({"overwrite": False}, LINE * 2)]:
        await send(uri, **options)
        assert ftp.files() == {"out": content}
    assert "would spoil it" in refusal(await send(uri, overwrite=False, format="parquet"))
    assert ftp.files() == {"out": LINE * 2}


@ensureDeferred
async def test_ftp_in_active_mode_for_a_login_that_may_not_rename(ftp, monkeypatch):
    monkeypatch.delattr(ftplib.FTP, "makepasv")
    await send(ftp.uri.replace("crawler", "no-renaming") + "out", {"FEED_STORAGE_FTP_ACTIVE": True})
    assert ftp.files() == {"out": LINE}


@pytest.mark.parametrize(
    ("uri", "parts"),
    [
        ("s3://bucket/a@b/c?d#e", ("", "", "bucket", None, "/a@b/c?d#e")),
        ("s3://key:a/b+c@bucket/x@y", ("key", "a/b+c", "bucket", None, "/x@y")),
        ("ftp://host:21/a@b", ("", "", "host", 21, "/a@b")),
        ("ftp://me@shop.test:p%40ss@[::1]:2121/x", ("me@shop.test", "p@ss", "::1", 2121, "/x")),
    ],
)
def test_the_parts_of_a_uri(uri, parts):
    assert address_of(uri) == parts


@pytest.mark.parametrize("uri", ["s3:/bucket/f", "s3:///f", "s3://bucket", "s3://bucket/folder/", "s3://key:hush/f"])
def test_a_uri_without_a_bucket_or_a_file_is_refused(uri):
    with pytest.raises(ConfigurationError, match="The URI must"):
        S3FeedStorage(uri)


WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["boto3", "botocore", "google", "pyarrow"]))
from twscrape import Spider

class Plain(Spider):
    name = "plain"
"""


@pytest.mark.parametrize(
    ("option", "extra"),
    [("-Oout.parquet", "parquet"), ("-Os3://b/f.jl", "s3"), ("-Ogs://b/f.jl", "gcs"), ("-sFILES_STORE=gs://b/", "gcs")],
)
def test_a_missing_extra_is_named(tmp_path, option, extra):
    (tmp_path / "spider.py").write_text(WITHOUT_EXTRAS)
    pipelines = '-sITEM_PIPELINES={"twscrape.pipelines.media.FilesPipeline": 1}'
    done = run_twscrape("runspider", "spider.py", option, pipelines)
    assert (done.returncode, f"twscrape-engine[{extra}]" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_local_stores_import_none_of_the_libraries(tmp_path):
    (tmp_path / "spider.py").write_text(WITHOUT_EXTRAS.replace("sys.modules.update", "print"))
    pipelines = '-sITEM_PIPELINES={"twscrape.pipelines.media.FilesPipeline": 1}'
    done = run(
        sys.executable,
        "-Ximporttime",
        "-m",
        "twscrape",
        "runspider",
        "spider.py",
        "-Oa.jl",
        pipelines,
        "-sFILES_STORE=f",
    )
    imported = {line.split()[-1] for line in done.stderr.splitlines() if line.startswith("import time")}
    assert (done.returncode, imported & {"lxml", "boto3", "botocore", "google", "pyarrow"}) == (0, {"lxml"})
