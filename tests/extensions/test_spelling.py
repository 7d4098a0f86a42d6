import subprocess

import pytest
from pytest_twisted import inlineCallbacks

from tests.support import PlainSpider, crawl, oracle_python
from twscrape.base.settings import Settings
from twscrape.extensions.spelling import misspelt_settings


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("DOWNLOAD_DELY", "DOWNLOAD_DELAY"),
        ("DOWNLOADER_DELAY", "DOWNLOAD_DELAY"),
        ("download_timeout_", "DOWNLOAD_TIMEOUT"),
        ("ITEM_PIPELINE", "ITEM_PIPELINES"),
        ("ROBOTS_OBEY", "ROBOTSTXT_OBEY"),
        ("JOB_DIR", "JOBDIR"),
        ("LOG_LEVLE", "LOG_LEVEL"),
        ("DATABASE_URI", "DATABASE_URL"),
    ],
)
def test_slips(typed, meant):
    assert misspelt_settings(Settings({typed: 1})) == {typed: meant}


def test_other_words_are_other_settings():
    names = ["DOWNLOAD_DELAY_MIN", "DATABASE_USER", "MONGO_URI", "REDIS_URL", "AUTOTHROTTLE_MIN_DELAY", "LOG_DIR"]
    assert misspelt_settings(Settings(dict.fromkeys(names, 1))) == {}


def test_a_name_that_code_looks_up_is_the_projects_own():
    settings = Settings({"RETRY_TIME": 1})
    assert settings.getint("RETRY_TIME") == 1
    assert misspelt_settings(settings) == {}


def test_a_project_that_sets_both_names_means_both():
    settings = Settings({"USER_AGENT": "a", "USER_AGENTZ": ["a"]})
    assert misspelt_settings(settings) == {}
    settings.set("USER_AGENTZ", "b", "cmdline")
    assert misspelt_settings(settings) == {"USER_AGENTZ": "USER_AGENT"}


@pytest.mark.parametrize("version", ["2.17.0", "2.11.2"])
def test_no_setting_of_scrapys_is_called_a_slip(version):
    code = "from scrapy.settings import default_settings as d; print(*filter(str.isupper, dir(d)))"
    names = subprocess.check_output([oracle_python(version), "-c", code], text=True).split()
    assert len(names) > 100
    assert misspelt_settings(Settings(dict.fromkeys(names), "cmdline")) == {}


@inlineCallbacks
def test_a_crawl_warns(caplog):
    yield crawl(PlainSpider, {"CONCURENT_REQUESTS": 1})
    hint = "The setting CONCURENT_REQUESTS is unknown and has no effect. Did you mean CONCURRENT_REQUESTS?"
    assert caplog.messages.count(hint) == 1
