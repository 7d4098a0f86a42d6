"""Keeps downloaded files in a local folder."""

import hashlib
import os
import uuid
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from twscrape.base.files import replacing
from twscrape.exceptions import ConfigurationError

StrPath = str | os.PathLike[str]


class FileException(Exception):
    """A file could not be downloaded or stored."""


class FSFilesStore:
    """A file appears whole or not at all, and never outside ``basedir``."""

    def __init__(self, basedir: StrPath) -> None:
        self.basedir = os.fspath(basedir).split("://", 1)[-1]
        try:
            os.makedirs(self.basedir, exist_ok=True)
        except OSError as error:
            raise ConfigurationError(f"Cannot use {self.basedir!r} as a folder for downloads: {error}") from None

    def persist_file(
        self, path: StrPath, buf: BytesIO, info: object, meta: object = None, headers: object = None
    ) -> object:
        target = self._get_filesystem_path(path)
        self._mkdir(target.parent, info)
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        with replacing(target, draft):
            draft.write_bytes(buf.getvalue())
        return None

    def stat_file(self, path: StrPath, info: object) -> dict[str, Any]:
        """The file's ``last_modified`` and ``checksum``, or nothing if it cannot be read."""
        digest = hashlib.md5(usedforsecurity=False)
        try:
            with self._get_filesystem_path(path).open("rb") as file:
                for block in iter(partial(file.read, 1 << 20), b""):
                    digest.update(block)
                return {"last_modified": os.fstat(file.fileno()).st_mtime, "checksum": digest.hexdigest()}
        except (OSError, FileException):
            return {}

    def _get_filesystem_path(self, path: StrPath) -> Path:
        # Judged by spelling alone: a link that the owner put inside the store is followed.
        root = Path(os.path.abspath(self.basedir))
        target = Path(os.path.abspath(root.joinpath(*os.fspath(path).split("/"))))
        if root not in target.parents:
            raise FileException(f"file_path() gave {os.fspath(path)!r}, which is not a file inside {self.basedir}")
        return target

    def _mkdir(self, dirname: StrPath, domain: object = None) -> None:
        os.makedirs(dirname, exist_ok=True)


def checksum_of(buf: BytesIO) -> str:
    return hashlib.md5(buf.getvalue(), usedforsecurity=False).hexdigest()
