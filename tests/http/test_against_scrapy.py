import json

import pytest

from tests.http import observations
from tests.support.processes import oracle_python, require, run


@pytest.fixture(scope="module")
def scrapy_observations():
    finished = run(oracle_python("2.17.0"), observations.__file__)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


@pytest.mark.parametrize("topic", observations.TOPICS, ids=lambda topic: topic.__name__)
def test_same_as_scrapy(topic, scrapy_observations):
    if topic is observations.manual_links:
        require(observations.MANUAL.exists(), "python3.11-doc")
    theirs = scrapy_observations[topic.__name__]
    assert theirs
    pairs = zip(observations.observe("twscrape", topic), theirs, strict=True)
    assert [(ours, expected) for ours, expected in pairs if ours != expected] == []
