"""Amazon S3 and its look-alikes, through boto3."""

from typing import IO, Any

from twscrape.exceptions import ConfigurationError
from twscrape.remote.common import hide_debug_logs

_TRIES = 3
_REFUSALS = {
    "AllAccessDisabled",
    "AuthorizationHeaderMalformed",
    "ExpiredToken",
    "InvalidAccessKeyId",
    "InvalidBucketName",
    "InvalidToken",
    "NoSuchBucket",
    "SignatureDoesNotMatch",
}
_FLAGS = {"false": False, "0": False, "true": True, "1": True}


def new_client(
    *,
    access_key: str | None,
    secret_key: str | None,
    session_token: str | None,
    endpoint_url: str | None,
    region_name: str | None,
    use_ssl: object,
    verify: object,
    timeout: float,
) -> Any:
    """What is not given comes from boto3's environment variables, files and roles."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    hide_debug_logs("boto3", "botocore", "s3transfer", "urllib3")
    retries = {"mode": "standard", "total_max_attempts": _TRIES}
    try:
        return boto3.Session().client(
            "s3",
            aws_access_key_id=access_key or None,
            aws_secret_access_key=secret_key or None,
            aws_session_token=session_token or None,
            endpoint_url=endpoint_url or None,
            region_name=region_name or None,
            use_ssl=_FLAGS.get(str(use_ssl).lower(), True),
            verify=_FLAGS.get(str(verify).lower(), verify or None),
            config=Config(connect_timeout=timeout, read_timeout=timeout, retries=retries),
        )
    except (BotoCoreError, ValueError) as error:
        raise ConfigurationError(f"The AWS settings are wrong: {error}") from None


def probe(client: Any, bucket: str, key: str) -> bool:
    """Whether the object is known to exist. Raises ConfigurationError for a wrong login or bucket.

    It asks for a listing, since the answer to a HEAD has no body to tell a wrong key from one that may only write.
    """
    from botocore.exceptions import ClientError, NoCredentialsError, ParamValidationError

    try:
        listing = client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
    except NoCredentialsError:
        raise ConfigurationError("S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY") from None
    except ParamValidationError:
        raise ConfigurationError(f"{bucket!r} is not the name of an S3 bucket") from None
    except ClientError as error:
        code = error.response["Error"].get("Code")
        if code in _REFUSALS:
            raise ConfigurationError(f"S3 answers {code} for the bucket {bucket!r}") from None
        if error.response["ResponseMetadata"]["HTTPStatusCode"] == 403:
            return False
        raise
    return any(found["Key"] == key for found in listing.get("Contents", ()))


def upload(client: Any, bucket: str, key: str, file: IO[bytes], acl: str | None) -> None:
    """In parts if the file is large. The object appears whole or not at all."""
    client.upload_fileobj(Bucket=bucket, Key=key, Fileobj=_LeftOpen(file), ExtraArgs={"ACL": acl} if acl else {})


def header_parameters(client: Any) -> dict[str, str]:
    """The parameters of ``put_object``, by the lower-case name of the header that each sets."""
    members = client.meta.service_model.operation_model("PutObject").input_shape.members
    return {
        shape.serialization["name"].lower(): name
        for name, shape in members.items()
        if shape.serialization.get("location") == "header"
    }


class _LeftOpen:
    """boto3 closes a file even if its upload fails, which would delete a temporary one."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell

    def close(self) -> None:
        pass
