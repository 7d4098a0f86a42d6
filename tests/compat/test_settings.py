import json

import pytest

from tests.compat.conftest import EXEC, complaints
from tests.support import oracle_python

H2 = "scrapy.core.downloader.handlers.http2.H2DownloadHandler"


@pytest.fixture
def crawl_with(folder, site):
    def crawl(settings, more="", *options):
        site.pages["/"] = "page"
        spider = f"class S(scrapy.Spider):\n name = 's'\n start_urls = [{site.url()!r}]\n parse = lambda *a: None"
        folder.write("s.py", f"import scrapy\n{more}\n{spider}\n custom_settings = {settings!r}")
        return folder.run("runspider", "s.py", "-L", "INFO", *options)

    return crawl


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}, "SCHEDULER_PRIORITY_QUEUE has no effect"),
        ({"MAIL_PASS": "hush", "STATSMAILER_RCPTS": ["a@b"]}, "STATSMAILER_RCPTS has no effect: EXTENSIONS lacks"),
        ({"DATABASE_URL": "sqlite:///a.db", "DATABASE_TABLE": "t"}, "DATABASE_URL, DATABASE_TABLE have no effect"),
        ({"TELNETCONSOLE_ENABLED": True, "TELNETCONSOLE_PASSWORD": "hush"}, "does not support the telnet console"),
        ({"EXTENSIONS": {"scrapy.extensions.telnet.TelnetConsole": 5}}, "does not support the telnet console"),
        ({"TWISTED_REACTOR_ENABLED": False}, "does not support running without a reactor"),
        ({"DATABASE_URL": "mysql://me:hush@db/shop"}, "ITEM_PIPELINES lacks twscrape.pipelines.DatabasePipeline"),
        ({"ITEM_KEY": "url", "ITEM_PIPELINES": {"twscrape.pipelines.CleanPipeline": 1}}, "lacks twscrape.pipelines.De"),
        ({"AJAXCRAWL_ENABLED": "1"}, "AJAXCRAWL_ENABLED has no effect"),
        ({"REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.6"}, "always those of Scrapy 2.7"),
        ({"DOWNLOADER_MIDDLEWARES": {"scrapy.downloadermiddleware.retry.RetryMiddleware": None}}, "switches nothing"),
    ],
)
def test_what_has_no_effect_gets_one_message_and_the_crawl_goes_on(crawl_with, site, settings, message):
    result = crawl_with(settings)
    (warning,) = complaints(result.stderr)
    assert message in warning
    assert (result.returncode, site.paths, "hush" in result.stderr) == (0, ["/"], False)


def test_http2_without_its_extra_gets_one_message_and_the_crawl_goes_on(crawl_with, site):
    result = crawl_with({"DOWNLOAD_HANDLERS": {"http": H2, "https": H2}}, "import sys; sys.modules['h2'] = None")
    (warning,) = complaints(result.stderr)
    assert "pip install 'twscrape-engine[http2]'" in warning
    assert (result.returncode, site.paths) == (0, ["/"])


def test_harmless_settings_do_not_nag(crawl_with):
    settings = {
        "TELNETCONSOLE_ENABLED": False,
        "TELNETCONSOLE_PORT": [1],
        "AJAXCRAWL_ENABLED": False,
        "AWS_ACCESS_KEY_ID": "",
        "AWS_BUCKET": "the project's own",
        "DATABASE_URL": "read by the project",
        "DEFAULT_ITEM_CLASS": "a.B",
        "REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.7",
        "TWISTED_REACTOR": "twisted.internet.asyncioreactor.AsyncioSelectorReactor",
        "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
        "EXTENSIONS": {"scrapy.webservice.WebService": None},
        "DOWNLOAD_HANDLERS": {"s3": None},
        "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter",
        "STATS_CLASS": "scrapy.statscollectors.DummyStatsCollector",
    }
    result = crawl_with(settings, "host = lambda settings: settings.get('DATABASE_URL')")
    assert (result.returncode, complaints(result.stderr)) == (0, [])


def test_a_reactor_that_came_too_late_is_mentioned(crawl_with):
    result = crawl_with(
        {"TWISTED_REACTOR": "twisted.internet.selectreactor.SelectReactor"}, "import twisted.internet.reactor"
    )
    assert ["TWISTED_REACTOR has no effect" in line for line in complaints(result.stderr)] == [True]


def test_a_spider_may_choose_its_reactor(crawl_with):
    result = crawl_with({"TWISTED_REACTOR": "twisted.internet.selectreactor.SelectReactor"})
    assert (result.returncode, complaints(result.stderr)) == (0, [])


def test_a_component_that_is_missing_says_so(crawl_with):
    result = crawl_with({"ITEM_PIPELINES": {"scrapy.squeues.PickleFifoDiskQueue": 1}})
    assert result.returncode == 1
    assert "twscrape does not support scrapy.squeues.PickleFifoDiskQueue: the scheduler has" in result.stderr


@pytest.mark.parametrize("version", ["2.11.2", "2.17.0"])
def test_none_switches_off_every_built_in_under_scrapys_names(script, crawl_with, version):
    source = """
        import json
        from scrapy.settings import default_settings as defaults
        names = "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"
        print(json.dumps({name: dict.fromkeys(getattr(defaults, name + "_BASE")) for name in names}))
    """
    result = crawl_with(json.loads(script(source, python=[oracle_python(version)]).stdout))
    left = {line.strip(" [],'").rpartition(".")[2] for line in result.stderr.splitlines() if "'twscrape." in line}
    newer = {"LogCount", "StartSpiderMiddleware"} if version == "2.11.2" else set()
    assert (left, complaints(result.stderr)) == ({"Progress", "SpellingHints", "UnsupportedSettings", *newer}, [])


def test_scrapys_defaults_read_the_same(script):
    dump = """
        import json
        from scrapy.settings import Settings
        print(json.dumps(Settings().copy_to_dict(), default=repr))
    """
    theirs = script(dump, python=[oracle_python("2.17.0")]).stdout
    compare = """
        import json, sys
        from scrapy.settings import Settings
        from scrapy.utils.misc import load_object
        ours = json.loads(json.dumps(Settings().copy_to_dict(), default=repr))

        def meaning(value):
            if isinstance(value, list):
                return [meaning(each) for each in value]
            return load_object(value) if str(value).startswith(("scrapy.", "twscrape.")) else value

        for name, value in json.loads(sys.argv[1]).items():
            is_same = ours[name] == value or name.endswith("_BASE") or meaning(ours[name]) == meaning(value)
            if not is_same:
                print(name)
    """
    differing = set(script(compare, theirs, python=EXEC).stdout.split())
    assert differing == {
        "DOWNLOADER_CLIENTCONTEXTFACTORY",
        "DOWNLOAD_VERIFY_CERTIFICATES",
        "TEMPLATES_DIR",
        "USER_AGENT",
    }
