"""For the run on the oldest libraries, whose own faults are none of ours."""

import sys
from importlib.metadata import version

import pytest
from packaging.version import Version


def is_before(package, release):
    return Version(version(package)) < Version(release)


def as_named(cls, method):
    """Before Python 3.11, a frame does not know its class."""
    return f"{cls}.{method}" if sys.version_info >= (3, 11) else method


#: An older w3lib takes the brackets off an IPv6 address.
HAS_IPV6_URLS = not is_before("w3lib", "2.2")
needs_ipv6_urls = pytest.mark.skipif(not HAS_IPV6_URLS, reason="needs w3lib 2.2")
