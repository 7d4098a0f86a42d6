"""Runs one workload on one engine, as a process, and checks what it wrote."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
ENVIRONMENTS = Path(__file__).parents[1] / ".oracles"

# The pages or listings that a run starts from, and the items that each must give.
SIZES = {"items": 200, "pages": 10_000, "shop": 200}
REAL_SIZES = {"fields": 530, "loader": 530, "follow": 1, "rules": 1, "api": 500}
ITEMS_EACH = {"items": 500, "pages": 1, "shop": 20, "fields": 1, "loader": 1, "api": 48}
# The other workloads go where the manual's links lead.
LINKED_PAGES_AT_LEAST = 500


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
        spider = PROGRAMS / ("real_spider.py" if workload in REAL_SIZES else "spider.py")
        return [python, "-m", self.program, "runspider", spider, "-O", feed, *options]


ENGINES = {
    "twscrape": Engine("twscrape", form="compiled"),
    "twscrape-html5": Engine("twscrape", settings={"HTML_PARSER": "html5"}, form="compiled"),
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
def serving(tls=False):
    """The address of the workloads' server, which runs in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, PROGRAMS / "server.py", *([_certificate(folder)] if tls else [])]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{int(server.stdout.readline())}"


def measure(engine, workload, site, size=None, style="", settings=None):
    """``items``, their ``digest``, ``seconds``, ``cpu_seconds`` and ``peak_mb``. Raises unless all were written."""
    size = size or (SIZES | REAL_SIZES)[workload]
    # Scrapy does not verify certificates either.
    settings = {"DOWNLOAD_VERIFY_CERTIFICATES": False, **(settings or {})}
    environment = {**os.environ, "TWSCRAPE_SPEEDUPS": engine.form, "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": ""}
    with tempfile.TemporaryDirectory() as folder:
        feed = Path(folder, "items.jsonl")
        command = [str(word) for word in engine.command(workload, site, size, feed, style, settings)]
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1800)
        if ran.returncode:
            raise RuntimeError(f"{' '.join(command)} exited {ran.returncode}:\n{ran.stderr}")
        return {**_checked_items(feed, workload, size), **json.loads(ran.stdout)}


def take_turns(names, workload, rounds, size=None, style=""):
    """Each engine's runs. They take turns, round after round, and all must write the same items."""
    runs, digests = defaultdict(list), defaultdict(set)
    with serving(tls=workload in REAL_SIZES or style == "https") as site:
        for name in names * rounds:
            runs[name].append(run := measure(ENGINES[name], workload, site, size, style))
            digests[run["digest"]].add(name)
            print(f"{workload} on {name}: {run['items']:,} items, {run['cpu_seconds']:.2f} s of CPU", file=sys.stderr)
            if len(digests) > 1:
                raise RuntimeError(f"The items of {workload} differ between these engines: {list(digests.values())}")
    return runs


def _checked_items(feed, workload, size):
    with feed.open(encoding="utf-8") as lines:
        items = [json.loads(line) for line in lines]
    urls = [item["url"] for item in items if workload in REAL_SIZES or isinstance(item["price"], float)]
    is_complete = (
        len(urls) == size * ITEMS_EACH[workload] if workload in ITEMS_EACH else len(urls) >= LINKED_PAGES_AT_LEAST
    )
    if not is_complete or len(set(urls)) != len(urls):
        raise RuntimeError(f"{workload} of size {size} wrote {len(urls)} items, {len(set(urls))} of them distinct")
    in_order = json.dumps(sorted(items, key=lambda item: item["url"]), sort_keys=True)
    return {"items": len(items), "digest": hashlib.sha256(in_order.encode()).hexdigest()}


def _certificate(folder):
    path = Path(folder, "server.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1".split()  # noqa: SIM905
    subprocess.run([*command, "-keyout", path, "-out", path], check=True, capture_output=True)
    return path
