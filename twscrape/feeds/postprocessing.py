"""Plugins that transform a feed's bytes on their way to the file."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterable
from typing import IO, Any

from twscrape.base.loading import load_object


class _Compressor:
    def __init__(self, file: IO[bytes], feed_options: dict[str, Any]) -> None:
        self.file = file
        self.feed_options = feed_options
        self._compressed = self._open()

    def _open(self) -> io.BufferedIOBase:
        raise NotImplementedError

    def _options(self, prefix: str, *names: str) -> dict[str, Any]:
        return {name: self.feed_options[prefix + name] for name in names if prefix + name in self.feed_options}

    def write(self, data: bytes) -> int:
        return self._compressed.write(data)

    def close(self) -> None:
        self._compressed.close()


class GzipPlugin(_Compressor):
    """Reads the feed options ``gzip_compresslevel``, ``gzip_mtime`` and ``gzip_filename``."""

    def _open(self) -> io.BufferedIOBase:
        options = self._options("gzip_", "compresslevel", "mtime", "filename")
        self.gzipfile = gzip.GzipFile(fileobj=self.file, mode="wb", **options)
        return self.gzipfile


class Bz2Plugin(_Compressor):
    """Reads the feed option ``bz2_compresslevel``."""

    def _open(self) -> io.BufferedIOBase:
        self.bz2file = bz2.BZ2File(self.file, "wb", **self._options("bz2_", "compresslevel"))
        return self.bz2file


class LZMAPlugin(_Compressor):
    """Reads the feed options ``lzma_format``, ``lzma_check``, ``lzma_preset`` and ``lzma_filters``."""

    def _open(self) -> io.BufferedIOBase:
        options = self._options("lzma_", "format", "check", "preset", "filters")
        self.lzmafile = lzma.LZMAFile(self.file, "wb", **options)  # noqa: SIM115
        return self.lzmafile


_READERS: dict[object, Callable[..., Any]] = {GzipPlugin: gzip.open, Bz2Plugin: bz2.open, LZMAPlugin: lzma.open}


class PostProcessingManager(io.IOBase):
    """A file whose bytes pass through each plugin, first to last, and then reach ``file``."""

    def __init__(self, plugins: Iterable[object], file: IO[bytes], feed_options: dict[str, Any]) -> None:
        self._chain: list[IO[bytes]] = []
        self.plugins = [load_object(plugin) for plugin in plugins]
        self.file = self.head_plugin = file
        self.feed_options = feed_options
        for plugin in reversed(self.plugins):
            self.head_plugin = plugin(self.head_plugin, feed_options)
            self._chain.append(self.head_plugin)

    def write(self, data: bytes) -> int:
        return self.head_plugin.write(data)

    def tell(self) -> int:
        return self.file.tell()

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        while self._chain:
            self._chain.pop().close()


class Packing:
    """A feed's compression, applied a piece at a time.

    Gzip, bzip2 and xz files may hold several compressed members in a row. Ending a member with every write
    keeps the file readable at all times, and gives a resumed job a place to cut it.
    """

    def __init__(self, feed_options: dict[str, Any]) -> None:
        self._options = feed_options
        self.plugins = [load_object(plugin) for plugin in feed_options.get("postprocessing") or ()]

    @property
    def works_in_pieces(self) -> bool:
        built_in = all(plugin in _READERS for plugin in self.plugins)
        return built_in and self._options.get("lzma_format") in (None, lzma.FORMAT_XZ)

    def pack(self, data: bytes, name: str) -> bytes:
        if not self.plugins:
            return data
        packed = io.BytesIO()
        packed.name = name
        with PostProcessingManager(self.plugins, packed, self._options) as file:
            file.write(data)
        return packed.getvalue()

    def unpacked(self, file: IO[bytes]) -> IO[bytes]:
        for plugin in reversed(self.plugins):
            file = _READERS[plugin](file)
        return file
