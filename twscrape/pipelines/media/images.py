"""Stores the images whose URLs an item lists, as JPEG, with thumbnails."""

from __future__ import annotations

import json
from collections.abc import Iterator
from importlib import import_module
from io import BytesIO
from typing import TYPE_CHECKING, Any

from twscrape.base.awaiting import as_deferred, is_pending
from twscrape.base.extras import how_to_install
from twscrape.exceptions import NotConfigured
from twscrape.pipelines.media.files import FilesPipeline, Info, url_digest
from twscrape.pipelines.media.pipeline import Download, GivenSettings, Results, settings_of
from twscrape.pipelines.media.results import call, checksum_after, ready, settled
from twscrape.pipelines.media.store import FileException, StrPath, checksum_of

if TYPE_CHECKING:
    from PIL.Image import Image

    from twscrape.base.protocols import Crawler
    from twscrape.http import Request, Response

Size = tuple[int, int]


class ImageException(FileException):
    """An image was refused."""


class ImagesPipeline(FilesPipeline):
    """Downloads ``image_urls`` into ``IMAGES_STORE`` and describes the stored ones in ``images``."""

    MEDIA_NAME = "image"
    MIN_WIDTH = 0
    MIN_HEIGHT = 0
    THUMBS: dict[str, Size] = {}
    DEFAULT_IMAGES_URLS_FIELD = "image_urls"
    DEFAULT_IMAGES_RESULT_FIELD = "images"

    _STORE_SETTING = "IMAGES_STORE"

    def __init__(
        self,
        store_uri: StrPath,
        download_func: Download | None = None,
        settings: GivenSettings = None,
        *,
        crawler: Crawler | None = None,
    ) -> None:
        try:
            self._Image, self._ImageOps = import_module("PIL.Image"), import_module("PIL.ImageOps")
        except ImportError:
            raise NotConfigured(f"ImagesPipeline needs Pillow: {how_to_install('images')}") from None
        settings = settings_of(settings, crawler)
        super().__init__(store_uri, download_func, settings, crawler=crawler)
        self.expires = float(self._option(settings, "IMAGES_EXPIRES", self.EXPIRES))
        self.images_urls_field = self._field_option(settings, "IMAGES_URLS_FIELD")
        self.images_result_field = self._field_option(settings, "IMAGES_RESULT_FIELD")
        self.min_width = int(self._option(settings, "IMAGES_MIN_WIDTH", self.MIN_WIDTH))
        self.min_height = int(self._option(settings, "IMAGES_MIN_HEIGHT", self.MIN_HEIGHT))
        thumbs = self._option(settings, "IMAGES_THUMBS", self.THUMBS)
        self.thumbs = json.loads(thumbs) if isinstance(thumbs, str) else thumbs

    def get_media_requests(self, item: Any, info: Info) -> list[Request]:
        return self._requests_for(item, self.images_urls_field)

    def item_completed(self, results: Results, item: Any, info: Info) -> Any:
        return self._with_results(item, self.images_result_field, results)

    def file_path(
        self, request: Request, response: Response | None = None, info: Info | None = None, *, item: Any = None
    ) -> str:
        return f"full/{url_digest(request)}.jpg"

    def thumb_path(
        self,
        request: Request,
        thumb_id: str,
        response: Response | None = None,
        info: Info | None = None,
        *,
        item: Any = None,
    ) -> str:
        return f"thumbs/{thumb_id}/{url_digest(request)}.jpg"

    def file_downloaded(self, response: Response, request: Request, info: Info, *, item: Any = None) -> Any:
        checksum = call(self.image_downloaded, response, request, info, item=item)
        return (
            as_deferred(checksum).addCallback(lambda late: settled(ready(late)))
            if is_pending(checksum)
            else ready(checksum)
        )

    def image_downloaded(self, response: Response, request: Request, info: Info, *, item: Any = None) -> Any:
        """Store the image and its thumbnails, and return the image's checksum."""
        images = list(call(self.get_images, response, request, info, item=item))
        checksum = checksum_of(images[0][2]) if images else None
        # The full image marks the download as done, so a crash before it loses no thumbnail.
        return checksum_after((self._persist(*image, info=info) for image in reversed(images)), checksum)

    def get_images(
        self, response: Response, request: Request, info: Info, *, item: Any = None
    ) -> Iterator[tuple[str, Image, BytesIO]]:
        """The path, image and content of the full image, then of each thumbnail."""
        original = self._ImageOps.exif_transpose(self._Image.open(BytesIO(response.body)))
        self._require_size(*original.size)
        image, content = call(self.convert_image, original, response_body=BytesIO(response.body))
        yield call(self.file_path, request, response=response, info=info, item=item), image, content
        for name, size in self.thumbs.items():
            path = call(self.thumb_path, request, name, response=response, info=info, item=item)
            yield path, *call(self.convert_image, image, size, response_body=content)

    def convert_image(
        self, image: Image, size: Size | None = None, response_body: BytesIO | None = None
    ) -> tuple[Image, BytesIO]:
        """The image as an RGB JPEG, shrunk to fit ``size``. One that is so already keeps its bytes."""
        if not size and response_body is not None and (image.format, image.mode) == ("JPEG", "RGB"):
            return image, response_body
        image = self._opaque(image)
        if size:
            width, height = size
            image.thumbnail((width, height), self._Image.Resampling.LANCZOS)
        content = BytesIO()
        image.save(content, "JPEG")
        content.seek(0)
        return image, content

    def _opaque(self, image: Image) -> Image:
        """An RGB copy, with white behind whatever was transparent."""
        if not image.has_transparency_data:
            return image.convert("RGB")
        white = self._Image.new("RGBA", image.size, "white")
        flattened: Image = self._Image.alpha_composite(white, image.convert("RGBA"))
        return flattened.convert("RGB")

    def _require_size(self, width: int, height: int) -> None:
        if width < self.min_width or height < self.min_height:
            raise ImageException(f"Image too small ({width}x{height} < {self.min_width}x{self.min_height})")

    def _persist(self, path: str, image: Image, content: BytesIO, *, info: Info) -> object:
        meta = {"width": image.size[0], "height": image.size[1]}
        return self.store.persist_file(path, content, info, meta=meta, headers={"Content-Type": "image/jpeg"})
