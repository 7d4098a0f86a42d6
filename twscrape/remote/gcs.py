"""Google Cloud Storage, through google-cloud-storage."""

import io
from typing import IO, Any

from twscrape.exceptions import ConfigurationError
from twscrape.remote.common import hide_debug_logs

# The library holds one chunk in memory, and would make it 100 MiB.
_CHUNK_SIZE = 16 << 20


def open_bucket(name: str, project: str | None) -> Any:
    """It asks the service nothing, so it needs no permission to read the bucket's details."""
    from google.auth.exceptions import DefaultCredentialsError
    from google.cloud.storage import Client

    hide_debug_logs("google.auth", "google.cloud.storage", "google.resumable_media", "urllib3")
    try:
        return Client(project=project or None).bucket(name)
    except DefaultCredentialsError as error:
        raise ConfigurationError(f"Google Cloud Storage needs credentials: {error.args[0]}") from None
    except ValueError as error:
        raise ConfigurationError(f"Cannot use the bucket {name!r}: {error}") from None


def probe(bucket: Any, name: str, timeout: float) -> bool:
    """Whether the object is known to exist. Raises ConfigurationError for a wrong login or bucket."""
    from google.api_core.exceptions import Forbidden, NotFound, Unauthorized
    from google.auth.exceptions import GoogleAuthError, TransportError

    try:
        return any(
            blob.name == name for blob in bucket.list_blobs(prefix=name, max_results=1, timeout=timeout, retry=None)
        )
    except Forbidden:
        return False
    except NotFound:
        raise ConfigurationError(f"Google Cloud Storage has no bucket {bucket.name!r}") from None
    except (Unauthorized, GoogleAuthError) as error:
        if isinstance(error, TransportError) or getattr(error, "retryable", False):
            raise
        raise ConfigurationError(f"Google Cloud Storage refuses the credentials: {error.args[0]}") from None


def upload(blob: Any, file: IO[bytes], acl: str | None, timeout: float, content_type: str | None = None) -> None:
    """In chunks if the file is large. The object appears whole or not at all."""
    from google.cloud.storage.retry import DEFAULT_RETRY

    blob.chunk_size = _CHUNK_SIZE
    blob.upload_from_file(
        file,
        size=file.seek(0, io.SEEK_END),
        rewind=True,
        content_type=content_type,
        predefined_acl=acl or None,
        timeout=timeout,
        retry=DEFAULT_RETRY.with_timeout(timeout),
    )
