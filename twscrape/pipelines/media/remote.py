"""Keeps downloaded files in S3, in Google Cloud Storage or on an FTP server."""

import ftplib
import posixpath
from base64 import b64decode
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from io import BytesIO
from typing import Any, TypeVar

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.defaults import REMOTE_STORAGE_TIMEOUT
from twscrape.base.extras import require_extra
from twscrape.base.settings import BaseSettings
from twscrape.pipelines.media.store import FileException
from twscrape.remote import ftp, gcs, s3
from twscrape.remote.common import address_of, reporting

_T = TypeVar("_T")
Meta = Mapping[str, object] | None
Headers = Mapping[str, str] | None
Stat = dict[str, object]

_THREADS = 8


class RemoteFilesStore:
    """As in Scrapy, settings arrive as class attributes. A store keeps those that it was built with."""

    #: Each attribute's setting. ``{store}`` is FILES_STORE or IMAGES_STORE.
    _SETTINGS: dict[str, str] = {}
    TIMEOUT = REMOTE_STORAGE_TIMEOUT

    def __init__(self) -> None:
        vars(self).update({name: getattr(self, name) for name in (*self._SETTINGS, "TIMEOUT")})
        # The reactor's threads also look up hosts, which slow uploads would hold up.
        self._threads = ThreadPoolExecutor(_THREADS, "twscrape-media")

    @classmethod
    def configure(cls, settings: BaseSettings, store_setting: str) -> None:
        cls.TIMEOUT = settings.getfloat("REMOTE_STORAGE_TIMEOUT")
        for attribute, name in cls._SETTINGS.items():
            setattr(cls, attribute, settings[name.format(store=store_setting)])

    def check(self) -> Deferred[None]:
        """Fails if the service cannot be reached, or the login or bucket is wrong."""
        return self._in_thread(self._check)

    def stat_file(self, path: str, info: object) -> Deferred[Stat]:
        """The file's ``last_modified`` and ``checksum``, or nothing if it is missing."""
        return self._in_thread(self._stat, _inside(path))

    def persist_file(
        self, path: str, buf: BytesIO, info: object, meta: Meta = None, headers: Headers = None
    ) -> Deferred[None]:
        texts = {name: str(value) for name, value in (meta or {}).items()}
        return self._in_thread(self._put, _inside(path), buf.getvalue(), texts, headers or {})

    def _check(self) -> None:
        raise NotImplementedError

    def _stat(self, path: str) -> Stat:
        raise NotImplementedError

    def _put(self, path: str, data: bytes, meta: dict[str, str], headers: Mapping[str, str]) -> None:
        raise NotImplementedError

    def _secrets(self) -> tuple[str | None, ...]:
        return ()

    def _in_thread(self, function: Callable[..., _T], *args: object) -> Deferred[_T]:
        from twisted.internet import reactor

        outcome: Deferred[_T] = Deferred()

        def work() -> None:
            try:
                with reporting(*self._secrets()):
                    result: _T | Failure = function(*args)
            except Exception:
                result = Failure()
            reactor.callFromThread(outcome.callback, result)  # type: ignore[attr-defined]

        self._threads.submit(work)
        return outcome


class S3FilesStore(RemoteFilesStore):
    AWS_ACCESS_KEY_ID: str | None = None
    AWS_SECRET_ACCESS_KEY: str | None = None
    AWS_SESSION_TOKEN: str | None = None
    AWS_ENDPOINT_URL: str | None = None
    AWS_REGION_NAME: str | None = None
    AWS_USE_SSL: object = None
    AWS_VERIFY: object = None
    POLICY: str | None = "private"
    HEADERS = {"Cache-Control": "max-age=172800"}

    _SETTINGS = {"POLICY": "{store}_S3_ACL"} | {name: name for name in vars() if name.startswith("AWS_")}

    def __init__(self, uri: str) -> None:
        require_extra("s3")
        super().__init__()
        address = address_of(uri)
        self.bucket, self.prefix = address.host, address.path[1:]
        self._secret_key = address.password or self.AWS_SECRET_ACCESS_KEY
        self.s3_client = s3.new_client(
            access_key=address.user or self.AWS_ACCESS_KEY_ID,
            secret_key=self._secret_key,
            session_token=self.AWS_SESSION_TOKEN,
            endpoint_url=self.AWS_ENDPOINT_URL,
            region_name=self.AWS_REGION_NAME,
            use_ssl=self.AWS_USE_SSL,
            verify=self.AWS_VERIFY,
            timeout=self.TIMEOUT,
        )
        self._parameters = s3.header_parameters(self.s3_client)

    def _secrets(self) -> tuple[str | None, ...]:
        return self._secret_key, self.AWS_SESSION_TOKEN

    def _check(self) -> None:
        s3.probe(self.s3_client, self.bucket, self.prefix)

    def _stat(self, path: str) -> Stat:
        try:
            found = self.s3_client.head_object(Bucket=self.bucket, Key=self.prefix + path)
        except self.s3_client.exceptions.ClientError:
            return {}
        tag = found["ETag"].strip('"')
        is_md5 = "-" not in tag and "kms" not in found.get("ServerSideEncryption", "")
        return {"last_modified": found["LastModified"].timestamp(), "checksum": tag if is_md5 else None}

    def _put(self, path: str, data: bytes, meta: dict[str, str], headers: Mapping[str, str]) -> None:
        options = {"ACL": self.POLICY} if self.POLICY else {}
        options |= self._headers_to_botocore_kwargs({**self.HEADERS, **headers})
        self.s3_client.put_object(Bucket=self.bucket, Key=self.prefix + path, Body=data, Metadata=meta, **options)

    def _headers_to_botocore_kwargs(self, headers: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := [name for name in headers if name.lower() not in self._parameters]:
            raise TypeError(f'Header "{unknown[0]}" is not supported by botocore')
        return {self._parameters[name.lower()]: value for name, value in headers.items()}


class GCSFilesStore(RemoteFilesStore):
    GCS_PROJECT_ID: str | None = None
    CACHE_CONTROL = "max-age=172800"
    POLICY: str | None = None

    _SETTINGS = {"GCS_PROJECT_ID": "GCS_PROJECT_ID", "POLICY": "{store}_GCS_ACL"}

    def __init__(self, uri: str) -> None:
        require_extra("gcs")
        super().__init__()
        address = address_of(uri)
        self.bucket, self.prefix = gcs.open_bucket(address.host, self.GCS_PROJECT_ID), address.path[1:]

    def _check(self) -> None:
        gcs.probe(self.bucket, self.prefix, self.TIMEOUT)

    def _stat(self, path: str) -> Stat:
        blob = self.bucket.get_blob(self._get_blob_path(path), timeout=self.TIMEOUT, retry=None)
        if blob is None:
            return {}
        return {"last_modified": blob.updated.timestamp(), "checksum": blob.md5_hash and b64decode(blob.md5_hash).hex()}

    def _put(self, path: str, data: bytes, meta: dict[str, str], headers: Mapping[str, str]) -> None:
        blob = self.bucket.blob(self._get_blob_path(path))
        blob.cache_control, blob.metadata = self.CACHE_CONTROL, meta
        gcs.upload(blob, BytesIO(data), self.POLICY, self.TIMEOUT, self._get_content_type(headers))

    def _get_blob_path(self, path: str) -> str:
        return self.prefix + path

    def _get_content_type(self, headers: Headers) -> str:
        return (headers or {}).get("Content-Type", "application/octet-stream")


class FTPFilesStore(RemoteFilesStore):
    FTP_USERNAME: str | None = None
    FTP_PASSWORD: str | None = None
    USE_ACTIVE_MODE: bool | None = None

    _SETTINGS = {
        "FTP_USERNAME": "FTP_USER",
        "FTP_PASSWORD": "FTP_PASSWORD",
        "USE_ACTIVE_MODE": "FEED_STORAGE_FTP_ACTIVE",
    }

    def __init__(self, uri: str) -> None:
        super().__init__()
        address = address_of(uri)
        self.host, self.port, self.basedir = address.host, address.port or ftp.DEFAULT_PORT, address.path.rstrip("/")
        self.username = address.user or self.FTP_USERNAME or ""
        self.password = address.password or self.FTP_PASSWORD or ""

    @classmethod
    def configure(cls, settings: BaseSettings, store_setting: str) -> None:
        super().configure(settings, store_setting)
        cls.USE_ACTIVE_MODE = settings.getbool("FEED_STORAGE_FTP_ACTIVE")

    def _session(self) -> AbstractContextManager[ftplib.FTP]:
        is_active = bool(self.USE_ACTIVE_MODE)
        return ftp.logged_in(self.host, self.port, self.username, self.password, is_active, self.TIMEOUT)

    def _check(self) -> None:
        with self._session():
            pass

    def _stat(self, path: str) -> Stat:
        with self._session() as session:
            return ftp.stat(session, f"{self.basedir}/{path}")

    def _put(self, path: str, data: bytes, meta: dict[str, str], headers: Mapping[str, str]) -> None:
        with self._session() as session:
            ftp.replace(session, f"{self.basedir}/{path}", BytesIO(data))


def _inside(path: object) -> str:
    path = str(path)
    if posixpath.normpath(path.lstrip("/")).partition("/")[0] in (".", ".."):
        raise FileException(f"file_path() gave {path!r}, which is not a file inside the store")
    return path
