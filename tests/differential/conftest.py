"""test_TOPIC.py checks the traces of scenarios/TOPIC.py, which all engines make side by side."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.support import oracle_python

from .trace import Trace

HERE = Path(__file__).parent
CURRENT, OLD = "2.17.0", "2.11.2"
# Scrapy mostly sleeps, so its topics are spread over processes.
ORACLE_RUNS = [
    (CURRENT, "asyncio", ["slot", "stages", "edges", "deferreds", "download_errors"]),
    (CURRENT, "asyncio", ["routes", "items"]),
    (CURRENT, "asyncio", ["onion", "random_onions", "differences"]),
    (OLD, "epoll", ["old_hooks", "download_errors"]),
]
OUR_RUNS = {
    "asyncio": ("asyncio", "watched"),
    "epoll": ("epoll", "watched"),
    "unwatched": ("asyncio", "unwatched"),
}


class Run:
    def __init__(self, folder, python, engine, reactor, mode, topics):
        self.topics, self.output, self.errors = topics, folder / "traces.json", folder / "errors"
        command = [python, HERE / "driver.py", engine, reactor, mode, self.output, *topics]
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(command, cwd=folder, stderr=errors)
        self.traces = cache(self.read)

    def read(self):
        self.process.wait(timeout=240)
        assert self.output.exists(), self.errors.read_text()
        return {name: Trace(**trace) for name, trace in json.loads(self.output.read_text()).items()}


def topic_of(path):
    return path.stem.removeprefix("test_")


@pytest.fixture(scope="session")
def runs(request, tmp_path_factory):
    """(Oracle's version or the name of one of our runs, topic) -> Run."""
    selected = {topic_of(item.path) for item in request.session.items if "runs" in item.fixturenames}
    plans = [
        (version, oracle_python(version), "scrapy", reactor, "watched", sorted(selected & {*topics}))
        for version, reactor, topics in ORACLE_RUNS
    ] + [(name, sys.executable, "twscrape", *how, sorted(selected)) for name, how in OUR_RUNS.items()]
    started = [(name, Run(tmp_path_factory.mktemp("traces"), *plan)) for name, *plan in plans if plan[-1]]
    yield {(name, topic): run for name, run in started for topic in run.topics}
    for _, run in started:
        run.process.kill()
        run.process.wait()


@pytest.fixture
def trace_from(request, runs):
    topic = topic_of(request.path)
    return lambda run, scenario: runs[run, topic].traces()[f"{topic}.{scenario}"]


@pytest.fixture
def theirs(request, trace_from):
    version = OLD if topic_of(request.path) == "old_hooks" else CURRENT
    return lambda scenario, version=version: trace_from(version, scenario)


@pytest.fixture(params=["asyncio", "epoll"])
def ours(request, trace_from):
    return lambda scenario: trace_from(request.param, scenario)


@pytest.fixture
def agreed(theirs, ours, trace_from):
    """The scenario's trace on twscrape, once it is shown to equal the oracle's."""

    def compare(scenario, apart_from=None):
        """``apart_from`` is part of a log message or stat name that the test accounts for itself."""
        trace, expected = ours(scenario), theirs(scenario).comparable(apart_from)
        found, unwatched = trace.comparable(apart_from), trace_from("unwatched", scenario).comparable(apart_from)
        for part in expected:
            assert found[part] == expected[part], f"{scenario}: {part}"
        for part in ("ending", "notes", "stats"):
            assert unwatched[part] == expected[part], f"{scenario}, unwatched: {part}"
        assert trace.ending == "ended"
        assert [text for category, text in trace.warnings if "Deprecation" in category] == []
        return trace

    return compare
