"""Storages that upload a finished feed to S3, Google Cloud Storage or an FTP server."""

import ftplib
import logging
from contextlib import AbstractContextManager
from functools import cached_property
from typing import IO, Any, TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThread

from twscrape.base.defaults import REMOTE_STORAGE_TIMEOUT
from twscrape.base.extras import require_extra
from twscrape.base.legacy import constructor_keywords
from twscrape.base.protocols import Crawler
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.storage import BlockingFeedStorage
from twscrape.remote import ftp, gcs, s3
from twscrape.remote.common import Address, RemoteError, address_of, reporting

logger = logging.getLogger("twscrape.extensions.feedexport")

_StorageT = TypeVar("_StorageT", bound="_RemoteFeedStorage")
Options = dict[str, Any] | None

# Their files have one end, so a second file after it spoils both.
_CLOSED_FORMATS = ("json", "xml", "parquet")


class _RemoteFeedStorage(BlockingFeedStorage):
    """The file is closed only once it is delivered, so that a failed upload can be tried again."""

    timeout = REMOTE_STORAGE_TIMEOUT

    @classmethod
    def _build(cls: type[_StorageT], crawler: Crawler, *args: object, **optional: object) -> _StorageT:
        storage = cls(*args, **constructor_keywords(cls, **optional))
        storage.timeout = crawler.settings.getfloat("REMOTE_STORAGE_TIMEOUT")
        return storage

    def check_at_start(self) -> Deferred[None]:
        return deferToThread(self.check_now)

    def check_now(self) -> None:
        """Blocks, and raises if the login or the bucket is wrong. An outage may be over by the time of the upload."""
        try:
            self._check_in_thread()
        except RemoteError as error:
            logger.warning("A feed's storage cannot be checked now, so its upload may fail: %s", error)

    def _check_in_thread(self) -> None:
        raise NotImplementedError


class _BucketFeedStorage(_RemoteFeedStorage):
    """An object can be replaced, but not added to."""

    replaces = True
    _service: str
    _overwrite: bool | None = None

    def _check_in_thread(self) -> None:
        if self._overwrite is not None and not self._overwrite:
            logger.warning(
                "%s does not support appending to files. To suppress this warning, "
                "remove the overwrite option from your FEEDS setting or set it to True.",
                self._service,
            )
        if self._probe() and not self._overwrite:
            advice = "To say that this is meant, use -O or the overwrite option"
            logger.warning("The feed will replace %s, which exists and cannot be added to. %s", self._name, advice)

    @property
    def _name(self) -> str:
        raise NotImplementedError

    def _probe(self) -> bool:
        raise NotImplementedError


class S3FeedStorage(_BucketFeedStorage):
    _service = "S3"
    use_ssl: object = None
    verify: object = None

    def __init__(
        self,
        uri: str,
        access_key: str | None = None,
        secret_key: str | None = None,
        acl: str | None = None,
        endpoint_url: str | None = None,
        *,
        feed_options: Options = None,
        session_token: str | None = None,
        region_name: str | None = None,
    ) -> None:
        require_extra("s3")
        address = _address_of_file(uri)
        self.bucketname, self.keyname = address.host, address.path[1:]
        self.access_key, self.secret_key = address.user or access_key, address.password or secret_key
        self.session_token, self.acl = session_token, acl
        self.endpoint_url, self.region_name = endpoint_url, region_name
        self._overwrite = (feed_options or {}).get("overwrite")

    @classmethod
    def from_crawler(cls, crawler: Crawler, uri: str, *, feed_options: Options = None) -> "S3FeedStorage":
        settings = crawler.settings
        storage = cls._build(
            crawler,
            uri,
            access_key=settings["AWS_ACCESS_KEY_ID"],
            secret_key=settings["AWS_SECRET_ACCESS_KEY"],
            session_token=settings["AWS_SESSION_TOKEN"],
            acl=settings["FEED_STORAGE_S3_ACL"] or None,
            endpoint_url=settings["AWS_ENDPOINT_URL"] or None,
            region_name=settings["AWS_REGION_NAME"] or None,
            feed_options=feed_options,
        )
        storage.use_ssl, storage.verify = settings["AWS_USE_SSL"], settings["AWS_VERIFY"]
        return storage

    @cached_property
    def s3_client(self) -> Any:
        return s3.new_client(
            access_key=self.access_key,
            secret_key=self.secret_key,
            session_token=self.session_token,
            endpoint_url=self.endpoint_url,
            region_name=self.region_name,
            use_ssl=self.use_ssl,
            verify=self.verify,
            timeout=self.timeout,
        )

    @property
    def _name(self) -> str:
        return f"s3://{self.bucketname}/{self.keyname}"

    def _probe(self) -> bool:
        with reporting(self.secret_key, self.session_token):
            return s3.probe(self.s3_client, self.bucketname, self.keyname)

    def _store_in_thread(self, file: IO[bytes]) -> None:
        file.seek(0)
        with reporting(self.secret_key, self.session_token):
            s3.upload(self.s3_client, self.bucketname, self.keyname, file, self.acl)
        file.close()


class GCSFeedStorage(_BucketFeedStorage):
    _service = "GCS"

    def __init__(self, uri: str, project_id: str | None, acl: str | None, *, feed_options: Options = None) -> None:
        require_extra("gcs")
        address = _address_of_file(uri)
        self.bucket_name, self.blob_name = address.host, address.path[1:]
        self.project_id, self.acl = project_id, acl
        self._overwrite = (feed_options or {}).get("overwrite")

    @classmethod
    def from_crawler(cls, crawler: Crawler, uri: str, *, feed_options: Options = None) -> "GCSFeedStorage":
        project_id, acl = crawler.settings["GCS_PROJECT_ID"], crawler.settings["FEED_STORAGE_GCS_ACL"] or None
        return cls._build(crawler, uri, project_id, acl, feed_options=feed_options)

    @cached_property
    def _bucket(self) -> Any:
        return gcs.open_bucket(self.bucket_name, self.project_id)

    @property
    def _name(self) -> str:
        return f"gs://{self.bucket_name}/{self.blob_name}"

    def _probe(self) -> bool:
        with reporting():
            return gcs.probe(self._bucket, self.blob_name, self.timeout)

    def _store_in_thread(self, file: IO[bytes]) -> None:
        with reporting():
            gcs.upload(self._bucket.blob(self.blob_name), file, self.acl, self.timeout)
        file.close()


class FTPFeedStorage(_RemoteFeedStorage):
    _format: str | None = None
    _size_before: int | None = None

    def __init__(self, uri: str, use_active_mode: bool = False, *, feed_options: Options = None) -> None:
        address = _address_of_file(uri)
        self.host, self.port, self.path = address.host, address.port or ftp.DEFAULT_PORT, address.path
        self.username, self.password = address.user, address.password
        self.use_active_mode = use_active_mode
        self.overwrite = (feed_options or {}).get("overwrite", True)
        self._format = (feed_options or {}).get("format")

    @classmethod
    def from_crawler(cls, crawler: Crawler, uri: str, *, feed_options: Options = None) -> "FTPFeedStorage":
        return cls._build(crawler, uri, crawler.settings.getbool("FEED_STORAGE_FTP_ACTIVE"), feed_options=feed_options)

    @property
    def replaces(self) -> bool:
        return bool(self.overwrite)

    def _session(self) -> AbstractContextManager[ftplib.FTP]:
        return ftp.logged_in(self.host, self.port, self.username, self.password, self.use_active_mode, self.timeout)

    def _check_in_thread(self) -> None:
        with self._session() as session:
            if not self.overwrite:
                self._require_room(ftp.size_of(session, self.path))

    def _store_in_thread(self, file: IO[bytes]) -> None:
        with self._session() as session:
            if self.overwrite:
                ftp.replace(session, self.path, file)
            else:
                self._append(session, file)
        file.close()

    def _append(self, session: ftplib.FTP, file: IO[bytes]) -> None:
        """A second try sends only what the first did not."""
        size = ftp.size_of(session, self.path)
        if self._size_before is None:
            self._require_room(size)
            self._size_before = size
        ftp.append(session, self.path, file, start=size - self._size_before)

    def _require_room(self, size: int) -> None:
        if size and self._format in _CLOSED_FORMATS:
            raise ConfigurationError(f"{self.path} exists, and adding {self._format} to it would spoil it")


def _address_of_file(uri: str) -> Address:
    address = address_of(uri)
    if not address.path.rpartition("/")[2]:
        raise ConfigurationError("The URI must end with the name of a file")
    return address
