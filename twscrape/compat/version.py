"""The Scrapy release that code which tests for a version is told it runs on."""

import platform
from collections.abc import Iterable
from importlib.metadata import Distribution, version
from os import PathLike
from pathlib import Path

from twisted import version as _twisted

version_info = (2, 17, 0)
__version__ = ".".join(map(str, version_info))
twisted_version = (_twisted.major, _twisted.minor, _twisted.micro)


class ScrapyDistribution(Distribution):
    """What ``importlib.metadata`` finds under Scrapy's name."""

    def read_text(self, filename: str) -> str | None:
        return f"Metadata-Version: 2.1\nName: Scrapy\nVersion: {__version__}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | PathLike[str]) -> Path:
        return Path(__file__).parent / path


def get_versions(software: Iterable[str] | None = None) -> list[tuple[str, str]]:
    from lxml.etree import LIBXML_VERSION

    from twscrape.base.defaults import LOG_VERSIONS

    libxml2 = ".".join(map(str, LIBXML_VERSION))
    others = {"libxml2": libxml2, "python": platform.python_version(), "platform": platform.platform()}
    return [(name, others.get(name.lower()) or version(name)) for name in software or ["Scrapy", *LOG_VERSIONS]]
