"""Runs one workload on one engine, as a process, and checks what it wrote."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
ENVIRONMENTS = Path(__file__).parents[1] / ".oracles"

# The pages or listings that a run starts from, and the items that each must give.
SIZES = {"items": 200, "pages": 10_000, "shop": 200, "manual": 1}
ITEMS_EACH = {"items": 500, "pages": 1, "shop": 20}
MANUAL_PAGES_AT_LEAST = 400


@dataclass(frozen=True)
class Engine:
    """``program`` is a module with a runspider command, or a script in ``programs``."""

    program: str
    environment: str | None = None
    settings: dict = field(default_factory=dict)
    form: str = "auto"

    def command(self, workload, site, size, feed, style, settings):
        python = ENVIRONMENTS / self.environment / "bin" / "python" if self.environment else sys.executable
        if self.program.endswith(".py"):
            return [python, PROGRAMS / self.program, workload, site, size, feed]
        arguments = {"workload": workload, "site": site, "size": size, "style": style}
        options = [f"-a{name}={value}" for name, value in arguments.items()]
        options += [f"-s{name}={value}" for name, value in {**self.settings, **settings}.items()]
        return [python, "-m", self.program, "runspider", PROGRAMS / "spider.py", "-O", feed, *options]


ENGINES = {
    "twscrape": Engine("twscrape", form="compiled"),
    "twscrape-pure": Engine("twscrape", form="pure"),
    "scrapy-2.11": Engine("scrapy", "scrapy-2.11.2", {"CONCURRENT_ITEMS": 1}),
    "scrapy-2.17": Engine("scrapy", "scrapy-2.17.0"),
    "scrapy-2.19": Engine("scrapy", "peers"),
    "tuned": Engine("scrapy", "peers", {"ASYNCIO_EVENT_LOOP": "uvloop.Loop", "CONCURRENT_ITEMS": 1}),
    "crawlee": Engine("with_crawlee.py", "peers"),
    "aiohttp": Engine("with_aiohttp.py", "peers"),
    "floor": Engine("floor.py", "peers"),
}


@contextmanager
def serving(tls=False, dense=False):
    """The address of the workloads' server, which runs in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, PROGRAMS / "server.py", *([_certificate(folder)] if tls else [])]
        environment = {**os.environ, "DENSE_PAGES": "1" if dense else ""}
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{int(server.stdout.readline())}"


def measure(engine, workload, site, size=None, style="", settings=None):
    """``items``, ``seconds``, ``cpu_seconds`` and ``peak_mb`` of one run. Raises unless every item was written."""
    size = size or SIZES[workload]
    # Scrapy does not verify certificates either.
    settings = {"DOWNLOAD_VERIFY_CERTIFICATES": False, **(settings or {})}
    environment = {**os.environ, "TWSCRAPE_SPEEDUPS": engine.form, "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": ""}
    with tempfile.TemporaryDirectory() as folder:
        feed = Path(folder, "items.jsonl")
        command = [str(word) for word in engine.command(workload, site, size, feed, style, settings)]
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1800)
        if ran.returncode:
            raise RuntimeError(f"{' '.join(command)} exited {ran.returncode}:\n{ran.stderr}")
        return {"items": _checked_count(feed, workload, size), **json.loads(ran.stdout)}


def _checked_count(feed, workload, size):
    with feed.open() as lines:
        urls = [item["url"] for item in map(json.loads, lines) if isinstance(item["price"], float)]
    is_complete = (
        len(urls) >= MANUAL_PAGES_AT_LEAST if workload == "manual" else len(urls) == size * ITEMS_EACH[workload]
    )
    if not is_complete or len(set(urls)) != len(urls):
        raise RuntimeError(f"{workload} of size {size} wrote {len(urls)} items, {len(set(urls))} of them distinct")
    return len(urls)


def _certificate(folder):
    path = Path(folder, "server.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1".split()  # noqa: SIM905
    subprocess.run([*command, "-keyout", path, "-out", path], check=True, capture_output=True)
    return path
