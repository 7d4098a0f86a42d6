import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Site

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Keeps all traffic on loopback: Scrapy would fetch the public suffix list, and both engines obey proxy variables.
os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]


@pytest.fixture
def site():
    with Site() as served:
        yield served
