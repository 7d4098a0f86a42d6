"""Libraries that only an extra installs."""

from importlib import import_module

from twscrape.exceptions import ConfigurationError

_MODULES = {"gcs": "google.cloud.storage", "http2": "h2", "parquet": "pyarrow.parquet", "s3": "boto3"}


def how_to_install(extra: str) -> str:
    return f"pip install 'twscrape-engine[{extra}]'"


def require_extra(extra: str) -> None:
    try:
        import_module(_MODULES[extra])
    except ImportError as error:
        raise ConfigurationError(f"This needs the {extra!r} extra ({error}): {how_to_install(extra)}") from None
