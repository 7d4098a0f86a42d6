import atexit
import os
import signal
import socket

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Site
from tests.support.remote import emulators, ftp, gcs, s3  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell's background jobs ignore SIGINT, and so would every process to which a test sends it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Keeps all traffic on loopback: Scrapy would fetch the public suffix list, and both engines obey proxy variables.
os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]

# The same for the cloud libraries: no real keys, no metadata lookups, and by default a port of ours that refuses.
for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "GCE_"))]:
    del os.environ[name]
_CLOSED_PORT = socket.socket()
_CLOSED_PORT.bind(("127.0.0.1", 0))
atexit.register(_CLOSED_PORT.close)
os.environ["AWS_ENDPOINT_URL"] = os.environ["STORAGE_EMULATOR_HOST"] = (
    f"http://127.0.0.1:{_CLOSED_PORT.getsockname()[1]}"
)
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.environ["BOTO_CONFIG"] = os.devnull
os.environ["AWS_EC2_METADATA_DISABLED"] = os.environ["NO_GCE_CHECK"] = "true"


@pytest.fixture
def site():
    with Site() as served:
        yield served
