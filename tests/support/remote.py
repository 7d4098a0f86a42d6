"""An empty bucket or folder on an emulator for each test, read back without the libraries that wrote to it."""

import json
import subprocess
import sys
import uuid
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote
from urllib.request import Request, urlopen
from xml.etree import ElementTree

import pytest

from tests.support.emulator import FTP_PASSWORD


def fetch(url, method="GET", data=None, **headers):
    with urlopen(Request(url, data, headers, method=method), timeout=30) as response:
        return response.read(), response.headers


class S3Bucket:
    def __init__(self, port):
        self.name, self.endpoint = f"bucket-{uuid.uuid4().hex}", f"http://127.0.0.1:{port}"
        self.uri = f"s3://{self.name}/"
        self.settings = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "hush/secret",
            "AWS_SESSION_TOKEN": "hush-token",
        }
        self.ask("", "PUT")

    def ask(self, path, method="GET"):
        """The emulator wants a signature, but does not verify it."""
        signature = "AWS4-HMAC-SHA256 Credential=made-up/20240101/us-east-1/s3/aws4_request"
        return fetch(f"{self.endpoint}/{self.name}/{path}", method, Authorization=signature)

    def files(self):
        keys = [key.text for key in ElementTree.fromstring(self.ask("")[0]).iterfind(".//{*}Key")]
        return {key: self.ask(quote(key))[0] for key in keys}


class GCSBucket:
    settings = {"GCS_PROJECT_ID": "made-up"}

    def __init__(self, port):
        self.name, self.endpoint = f"bucket-{uuid.uuid4().hex}", f"http://127.0.0.1:{port}"
        self.uri = f"gs://{self.name}/"
        body = json.dumps({"name": self.name}).encode()
        fetch(f"{self.endpoint}/storage/v1/b", "POST", body, **{"Content-Type": "application/json"})

    def objects(self):
        return json.loads(fetch(f"{self.endpoint}/storage/v1/b/{self.name}/o")[0]).get("items", [])

    def files(self):
        url = f"{self.endpoint}/download/storage/v1/b/{self.name}/o/"
        return {each["name"]: fetch(url + quote(each["name"], safe=""))[0] for each in self.objects()}


class FTPFolder:
    settings = {}

    def __init__(self, port, root):
        self.name, self.port = uuid.uuid4().hex, port
        self.uri = f"ftp://crawler:{quote(FTP_PASSWORD, safe='')}@127.0.0.1:{port}/{self.name}/"
        self.path = root / self.name

    def files(self):
        found = {}
        for path in self.path.rglob("*"):
            with suppress(FileNotFoundError, IsADirectoryError):  # The server may be removing a broken upload.
                found[str(path.relative_to(self.path))] = path.read_bytes()
        return found


@pytest.fixture(scope="session")
def emulators(tmp_path_factory):
    """Gives the port and folder of an emulator, which is started when it is first asked for."""

    @cache
    def start(kind):
        folder = tmp_path_factory.mktemp(kind)
        command = [sys.executable, "-I", Path(__file__).with_name("emulator.py"), kind, folder]
        process = stack.enter_context(
            subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        stack.callback(process.kill)
        return int(process.stdout.readline()), folder

    with ExitStack() as stack:
        yield start


@pytest.fixture
def s3(emulators):
    return S3Bucket(emulators("s3")[0])


@pytest.fixture
def gcs(emulators, monkeypatch):
    bucket = GCSBucket(emulators("gcs")[0])
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", bucket.endpoint)
    return bucket


@pytest.fixture
def ftp(emulators):
    return FTPFolder(*emulators("ftp"))
