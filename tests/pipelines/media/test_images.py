import hashlib
import sys
from io import BytesIO

import pytest
from PIL import Image
from pytest_twisted import inlineCallbacks

from twscrape.exceptions import NotConfigured
from twscrape.pipelines.media import ImagesPipeline


@pytest.fixture
def serve(site):
    def add(image, format="PNG", **options):
        content, path = BytesIO(), f"/{len(site.pages)}"
        image.save(content, format, **options)
        site.pages[path] = content.getvalue()
        return site.url(path)

    return add


def stored(store, path):
    with Image.open(store / path) as image:
        return image.format, image.size, image.getpixel((0, 0))


@inlineCallbacks
def test_images_become_upright_opaque_jpegs_with_thumbnails(through, store, serve):
    turned = Image.Exif()
    turned[0x0112] = 6
    urls = [
        serve(Image.new("RGBA", (40, 20))),
        serve(Image.new("P", (40, 20)), "GIF", transparency=0),
        serve(Image.new("L", (20, 40), 255), "JPEG", exif=turned),
    ]
    _, (item,) = yield through(ImagesPipeline, {"image_urls": urls}, IMAGES_THUMBS='{"small": [10, 10]}')
    assert [result["url"] for result in item["images"]] == urls
    for result in item["images"]:
        assert stored(store, result["path"]) == ("JPEG", (40, 20), (255, 255, 255))
        assert stored(store, result["path"].replace("full", "thumbs/small")) == ("JPEG", (10, 5), (255, 255, 255))
        assert result["checksum"] == hashlib.md5((store / result["path"]).read_bytes()).hexdigest()


@inlineCallbacks
def test_small_and_unreadable_images_are_left_out(through, store, serve, caplog):
    urls = [serve(Image.new("RGB", (5, 50))), "data:,text"]
    crawler, (item,) = yield through(ImagesPipeline, {"image_urls": urls}, IMAGES_MIN_WIDTH="10")
    assert (item["images"], list(store.iterdir()), crawler.result.exit_status()) == ([], [], 0)
    assert "Image too small (5x50 < 10x0)" in caplog.text
    assert "cannot identify image file" in caplog.text


class Old(ImagesPipeline):
    THUMBS = {"small": (10, 10)}

    def file_path(self, request, response=None, info=None):
        return "full.jpg"

    def thumb_path(self, request, thumb_id, response=None, info=None):
        return f"{thumb_id}.jpg"

    def convert_image(self, image, size=None):
        return super().convert_image(image, size)

    def image_downloaded(self, response, request, info):
        return "md5:" + super().image_downloaded(response, request, info)


class New(Old):
    async def image_downloaded(self, response, request, info, *, item=None):
        return "md5:" + await ImagesPipeline.image_downloaded(self, response, request, info, item=item)


@inlineCallbacks
@pytest.mark.parametrize("pipeline", [Old, New])
def test_subclasses_of_every_age_work(through, store, serve, pipeline):
    _, (item,) = yield through(pipeline, {"image_urls": [serve(Image.new("RGB", (20, 20)))]})
    assert item["images"][0]["checksum"] == "md5:" + hashlib.md5((store / "full.jpg").read_bytes()).hexdigest()
    assert stored(store, "small.jpg")[1] == (10, 10)


def test_missing_pillow_is_explained(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(NotConfigured, match=r"needs Pillow: pip install 'twscrape-engine\[images\]'"):
        ImagesPipeline(store)
