"""Files and images on S3, Google Cloud Storage and FTP, on emulators."""

import hashlib
import io
import logging

import pytest
from PIL import Image
from pytest_twisted import ensureDeferred

from tests.support.emulator import FTP_PASSWORD
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.media import FilesPipeline, ImagesPipeline
from twscrape.pipelines.media.remote import FTPFilesStore, GCSFilesStore, S3FilesStore

pytestmark = pytest.mark.once


@pytest.fixture(params=["s3", "gcs", "ftp"])
def remote(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def class_attributes_restored(monkeypatch):
    for store in (S3FilesStore, GCSFilesStore, FTPFilesStore):
        for name in (*store._SETTINGS, "TIMEOUT"):
            monkeypatch.setattr(store, name, getattr(store, name))


@pytest.fixture
def picture(site):
    content = io.BytesIO()
    Image.new("RGB", (40, 20)).save(content, "JPEG")
    site.pages["/a.jpg"] = content.getvalue()
    return site.url("/a.jpg")


@ensureDeferred
async def test_files_are_stored_and_fetched_again_only_once_expired(through, remote, site, caplog):
    caplog.set_level(logging.DEBUG)
    site.pages |= {f"/{n}.txt": f"file {n}" for n in range(3)}
    for days, status, fetched in [(90, "downloaded", 3), (90, "uptodate", 3), (0, "downloaded", 6)]:
        item = {"file_urls": [site.url(path) for path in site.pages]}
        crawler, _ = await through(
            FilesPipeline, item, FILES_STORE=f"{remote.uri}shop/", FILES_EXPIRES=days, **remote.settings
        )
        stored = remote.files()
        assert [stored.pop(f"shop/{file['path']}").decode() for file in item["files"]] == list(site.pages.values())
        assert [(file["status"], file["checksum"]) for file in item["files"]] == [
            (status, hashlib.md5(text.encode()).hexdigest()) for text in site.pages.values()
        ]
        assert (stored, len(site.requests), crawler.result.exit_status()) == ({}, fetched, 0)
    assert "hush" not in caplog.text


@ensureDeferred
async def test_on_s3_images_are_described_and_each_pipeline_keeps_its_acl(through, s3, picture):
    item = {"file_urls": ["data:,text"], "image_urls": [picture]}
    settings = {"FILES_STORE": s3.uri, "IMAGES_STORE": s3.uri, "IMAGES_STORE_S3_ACL": "public-read"}
    settings |= {"ITEM_PIPELINES": {FilesPipeline: 1, ImagesPipeline: 2}, "IMAGES_THUMBS": {"small": (10, 10)}}
    await through(FilesPipeline, item, **settings, **s3.settings)
    file, image = item["files"][0]["path"], item["images"][0]["path"]
    headers = s3.ask(image.replace("full", "thumbs/small"))[1]
    names = ("Content-Type", "Cache-Control", "x-amz-meta-width", "x-amz-meta-height")
    assert [headers[name] for name in names] == ["image/jpeg", "max-age=172800", "10", "5"]
    assert [b"AllUsers" in s3.ask(f"{path}?acl")[0] for path in (file, image)] == [False, True]


@ensureDeferred
async def test_on_gcs_images_are_described(through, gcs, picture):
    await through(ImagesPipeline, {"image_urls": [picture]}, IMAGES_STORE=gcs.uri)
    (image,) = gcs.objects()
    assert (image["contentType"], image["cacheControl"]) == ("image/jpeg", "max-age=172800")
    assert image["metadata"] == {"width": "40", "height": "20"}


@ensureDeferred
async def test_a_subclass_that_the_pipeline_builds_itself_gets_the_settings(through, s3):
    class Store(S3FilesStore):
        HEADERS = {"content-disposition": "attachment"}

    class Pipeline(FilesPipeline):
        def _get_store(self, uri):
            return Store(uri)

    await through(Pipeline, {"file_urls": ["data:,text"]}, FILES_STORE=s3.uri, **s3.settings)
    assert [s3.ask(name)[1]["Content-Disposition"] for name in s3.files()] == ["attachment"]


@ensureDeferred
async def test_a_wrong_bucket_or_login_stops_the_start(through, remote, site):
    uri = remote.uri.replace("bucket-", "missing-").replace("%2F", "")
    with pytest.raises(ConfigurationError, match=r"Cannot use FILES_STORE: .*(NoSuchBucket|no bucket|the login)"):
        await through(FilesPipeline, {"file_urls": [site.url()]}, FILES_STORE=uri, **remote.settings)
    assert site.requests == []


@ensureDeferred
async def test_failed_uploads_fail_the_crawl_once(through, ftp):
    settings = {"FILES_STORE": f"ftp://127.0.0.1:{ftp.port}/{ftp.name}", "FTP_USER": "reader"}
    item = {"file_urls": ["data:,a", "data:,b"]}
    crawler, _ = await through(FilesPipeline, item, FTP_PASSWORD=FTP_PASSWORD, **settings)
    assert (item["files"], ftp.files(), crawler.result.exit_status()) == ([], {}, 1)
    assert ["could not write to its store: error_perm: 550" in each for each in crawler.ledger.failures] == [True]


@ensureDeferred
async def test_a_path_cannot_leave_the_store(through, ftp, caplog):
    class Pipeline(FilesPipeline):
        def file_path(self, request, response=None, info=None):
            return "a/../../outside"

    item = {"file_urls": ["data:,a"]}
    await through(Pipeline, item, FILES_STORE=f"{ftp.uri}inner/")
    assert (item["files"], ftp.files(), "not a file inside the store" in caplog.text) == ([], {}, True)
