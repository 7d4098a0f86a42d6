"""The Scrapy release that code which tests for a version is told it runs on."""

from twisted import version as _twisted

version_info = (2, 17, 0)
__version__ = ".".join(map(str, version_info))
twisted_version = (_twisted.major, _twisted.minor, _twisted.micro)
