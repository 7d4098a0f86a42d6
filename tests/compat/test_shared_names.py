"""Settings whose names a project may use for itself."""

import json
import re

import pytest

import twscrape.pipelines
from tests.compat.conftest import EXEC, complaints
from tests.support import ROOT, oracle_python
from twscrape import Settings
from twscrape.base.defaults import common_names
from twscrape.base.readers import looks_up
from twscrape.base.settings import PIPELINE_SETTINGS
from twscrape.base.shared_settings import ours

READ_EVERY_WAY = """
    import json, sys
    from scrapy.settings import Settings, default_settings
    settings = Settings({"ITEM_PIPELINES": {"shop.pipelines.DatabasePipeline": 1}})
    settings.setmodule(default_settings, "default")
    pipelines, switches, numbers = json.loads(sys.argv[1])
    print([name for name in pipelines if name in settings])
    print([(settings[name], settings.get(name), settings.getlist(name)) for name in pipelines + switches])
    for name in pipelines + switches + numbers:
        print(name, settings.get(name, "mine"), settings.getint(name, 7), settings.setdefault(name, 8), settings[name])
"""


def test_unset_names_read_as_on_scrapy(script):
    names = json.dumps([sorted(each) for each in (PIPELINE_SETTINGS, common_names.switches, common_names.numbers)])
    assert '"DATABASE_URL"' in names
    theirs = script(READ_EVERY_WAY, names, python=[oracle_python("2.17.0")]).stdout
    assert script(READ_EVERY_WAY, names, python=EXEC).stdout == theirs


def test_setdefault_fills_the_media_settings_as_on_scrapy(script):
    source = """
        import sys
        from scrapy.settings import Settings
        print([Settings().setdefault(name, 8) for name in sys.argv[1:]])
    """
    names = [name for name in Settings() if name.startswith(("FILES_", "IMAGES_", "MEDIA_"))]
    theirs = script(source, *names, python=[oracle_python("2.17.0")]).stdout
    assert (script(source, *names, python=EXEC).stdout, "8" in theirs) == (theirs, True)


@pytest.mark.parametrize(
    ("pipelines", "expected"),
    [
        ({"twscrape.pipelines.DatabasePipeline": 1}, ("sqlite:///items.db", None, None)),
        (["twscrape.pipelines.MySqlPipeline"], ("sqlite:///items.db", 3306, None)),
        ('{"twscrape.pipelines.ValidatePipeline": 1}', (None, None, [])),
        ({type("Mine", (twscrape.pipelines.DatabasePipeline,), {}): 1}, ("sqlite:///items.db", None, None)),
        ({"twscrape.pipelines.DatabasePipeline": None, "twscrape.pipelines.CleanPipeline": 1}, (None, None, None)),
    ],
)
def test_a_pipeline_brings_its_own_defaults_and_no_others(pipelines, expected):
    settings = Settings({"ITEM_PIPELINES": pipelines}).copy()
    assert (settings["DATABASE_URL"], settings["MYSQL_PORT"], settings["REQUIRED_FIELDS"]) == expected


def test_a_subclass_named_by_its_path_reads_the_defaults(folder):
    pipeline = """
        from twscrape.pipelines import DatabasePipeline
        class Mine(DatabasePipeline):
            @classmethod
            def from_crawler(cls, crawler):
                print(crawler.settings["DATABASE_URL"], crawler.settings.getint("DATABASE_BATCH_SIZE"))
                return super().from_crawler(crawler)
    """
    folder.write("mine.py", pipeline)
    folder.write("s.py", "import scrapy\nclass S(scrapy.Spider):\n name = 's'")
    result = folder.run("runspider", "s.py", "-s", 'ITEM_PIPELINES={"mine.Mine": 1}')
    assert (result.returncode, result.stdout) == (0, "sqlite:///items.db 200\n")


OWN = {
    "HTML_PARSER": "selectolax",
    "FAILED_PAGES": "mine.txt",
    "FRONTIER_URL": "frontier.localhost:7071",
    "RUN_HISTORY": True,
    "EXPECT_ITEMS": 500,
    "EXPECT_FIELDS": ["title"],
    "RETRY_BACKOFF": [1, 2, 4],
    "RETRY_BACKOFF_MAX": "1h",
    "CHECKPOINT_INTERVAL": "hourly",
}


@pytest.fixture
def crawl_with(folder, site):
    def crawl(settings, reader, *options):
        site.pages["/"] = "page"
        spider = f"""
            import scrapy
            class S(scrapy.Spider):
                name, start_urls = "s", {[site.url(), site.url("/missing")]}
                custom_settings = {settings | {"ITEM_PIPELINES": {"mine.Reader": 1}, "RETRY_HTTP_CODES": [404]}}
                def parse(self, response):
                    yield {{"a": 1}}
        """
        pipeline = f"""
            class Reader:
                @classmethod
                def from_crawler(cls, crawler):
                    settings = crawler.settings
                    print({reader})
                    return cls()
        """
        folder.write("s.py", spider)
        folder.write("mine.py", pipeline)
        return folder.run("runspider", "s.py", "-L", "WARNING", "-s", "RETRY_TIMES=1", *options)

    return crawl


def test_a_projects_own_settings_switch_nothing_on_and_break_nothing(crawl_with, folder, site):
    folder.write("mine.txt", "kept")
    own = OWN | {"ITEM_KEY": 5, "DATABASE_URL": "oracle://db", "JOB_TYPES": ["part-time"]}
    result = crawl_with(own, "[" + ", ".join(f"settings[{name!r}]" for name in own) + "]", "-s", "JOBDIR=job")
    assert (result.returncode, result.stdout) == (0, f"{list(own.values())}\n"), result.stderr
    assert sorted(site.paths) == ["/", "/missing", "/missing"]
    assert sorted(re.findall(r"WARNING: (\w+) is taken for the project's own", result.stderr)) == sorted(OWN)
    assert (folder.path / "mine.txt").read_text() == "kept"
    assert {path.name for path in folder.path.iterdir()} <= {"s.py", "mine.py", "mine.txt", "job", "__pycache__"}


@pytest.mark.parametrize(
    ("settings", "reader"),
    [
        ({"EXPECT_ITEMS": 500}, "0"),
        ({"EXPECT_ITEMS": 500}, "__import__('os').getenv('EXPECT_ITEMS')"),
        ({"EXPECT_ITEMS": 500}, "settings['EXPECT_ITEMS'], 'is for twscrape'"),
        ({"EXPECT_ITEMS": 1, "TWSCRAPE_EXPECT_ITEMS": 500}, "settings['EXPECT_ITEMS']"),
    ],
)
def test_a_setting_that_is_meant_for_twscrape_works(crawl_with, settings, reader):
    result = crawl_with(settings, reader)
    assert (result.returncode, "500" in result.stderr) == (1, True)
    assert [line for line in complaints(result.stderr) if "project's own" in line or "unknown" in line] == []


@pytest.mark.parametrize(
    "source",
    [
        'NAME = int(os.getenv("NAME", 500))',
        'wanted = os.environ["NAME"]',
        'from os import environ\nwanted = environ.get("NAME")',
        'NAME: int = config.get("NAME")',
        'NAME = loaded["NAME"]',
        "from .config import NAME",
        'custom_settings = {"NAME": limits.NAME, "OTHER": cls.custom_settings["NAME"]}',
        "custom_settings = dict(NAME=config.NAME)",
        'settings.set("NAME", options["NAME"])',
        'settings["NAME"] = kwargs.get("NAME")',
        "settings.NAME = 5",
        "self.NAME.append(response.url)",
        'print(response.meta["NAME"], stats.get_value("NAME"))',
        '# See settings.NAME\n"""Or settings["NAME"]."""',
        "from .utils import NAME\nfromstring(page, parser=NAME)",
    ],
)
def test_what_is_no_lookup_in_the_settings(source):
    assert not looks_up(source, "NAME")


@pytest.mark.parametrize(
    "source",
    [
        'self.NAME = crawler.settings.getint("NAME", 5)',
        'NAME = get_project_settings()["NAME"]',
        's = crawler.settings\nprint(s.get("NAME"))',
        'print(self.config["NAME"])',
        "print(settings.NAME)",
        "from shop.settings import OTHER, NAME as mine",
    ],
)
def test_what_is_a_lookup_in_the_settings(source):
    assert looks_up(source, "NAME")


def test_a_check_that_was_left_to_the_project_is_named_though_the_log_is_off(crawl_with):
    result = crawl_with({"EXPECT_ITEMS": 500}, "settings['EXPECT_ITEMS']", "-L", "ERROR")
    assert (result.returncode, result.stderr.count("EXPECT_ITEMS is taken for the project's own")) == (0, 1)


@pytest.mark.once
def test_workers_see_the_projects_own_frontier_url(crawl_with, site):
    result = crawl_with({"FRONTIER_URL": "frontier.localhost:7071"}, "settings['FRONTIER_URL']", "--workers", "1")
    assert (result.returncode, result.stdout, site.paths.count("/")) == (0, "frontier.localhost:7071\n", 1)


def test_a_redis_url_is_always_ours(crawl_with, redis_server):
    result = crawl_with({"FRONTIER_URL": redis_server.url, "FRONTIER_NAME": "mine"}, "settings['FRONTIER_URL']")
    assert "project's own" not in result.stderr
    assert redis_server.client.keys("twscrape:{mine}:*")


def test_a_parser_of_beautiful_soups_is_never_ours_and_a_number_always_is():
    settings = Settings({"HTML_PARSER": "html.parser", "RETRY_BACKOFF": 3})
    assert (ours(settings)["HTML_PARSER"], ours(settings).getfloat("RETRY_BACKOFF")) == (None, 3)
    assert (settings["SHUTDOWN_TIMEOUT"], settings.getfloat("CHECKPOINT_INTERVAL")) == (60, 1)


def test_the_engine_reads_those_names_through_ours():
    direct = re.compile(rf"""settings(\[|\.get(int|float|dict|list|bool)?\()"({"|".join(common_names.of_engine)})\"""")
    assert direct.search('settings.getint("EXPECT_ITEMS")')
    assert [path.name for path in (ROOT / "twscrape").rglob("*.py") if direct.search(path.read_text("utf-8"))] == []
