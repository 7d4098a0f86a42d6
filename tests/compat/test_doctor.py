import codecs
import re

import pytest

pytestmark = pytest.mark.once

NO_EXTRAS = "import sys; sys.modules.update(dict.fromkeys(['boto3', 'google.cloud.storage', 'pyarrow.parquet']))"
SPIDER = "import scrapy\nclass S(scrapy.Spider):\n    name = 's'\n"


def findings(result, *levels):
    """Those of these levels, by default errors and warnings."""
    wanted = "|".join(levels or ("error", "warning"))
    return [line for line in result.stdout.splitlines() if re.search(rf":\d+: ({wanted}): ", line)]


def add_settings(project, text):
    project.write("proj/settings.py", project.read("proj/settings.py") + text)


def test_a_sound_project_passes_without_a_request(project, site):
    project.write("proj/spiders.py", SPIDER + f"    start_urls = [{site.url()!r}]\n    def start_requests(self): pass")
    result = project.run("doctor", cwd="proj")
    assert (result.returncode, findings(result), site.paths) == (0, [], [])
    assert "spiders.py:5: note: start_requests() runs here, as on Scrapy 2.11" in result.stdout


@pytest.mark.parametrize(
    ("source", "finding"),
    [
        ("from scrapy.utils.ftp import ftp_store_file", "4: error: twscrape does not support scrapy.utils.ftp"),
        ("def f():\n    return scrapy.utils.boto.x()", "5: error: twscrape does not support scrapy.utils.boto"),
        ("def f():\n    import scrapy.pqueues as q", "5: error: twscrape does not support scrapy.pqueues"),
        ("print 'a'", "4: error: Python 2 syntax: Missing parentheses"),
        ("try: 1\nexcept OSError, e: 2", "5: error: Python 2 syntax"),
        ("import urlparse", "4: error: urlparse is a module of Python 2"),
        ("x = (", "4: error: syntax error"),
        ("import not_installed", "4: error: No module named 'not_installed'"),
        ("raise SystemExit('no')", "4: error: SystemExit: no"),
        ("    custom_settings = {'FEEDS': {'a': {\n'format': 'xls'}}}", "5: error: FEEDS: unknown feed format 'xls'"),
        ("    custom_settings = {'TWISTED_REACTOR': 'gone.R'}", "4: error: TWISTED_REACTOR: No module named 'gone'"),
        (
            f"    custom_settings = {{'FEEDS': {{'s3://b/k': {{}}}}}}\n{NO_EXTRAS}",
            "4: error: FEEDS: This needs the 's3' extra",
        ),
        (
            f"    custom_settings = {{'FEEDS': {{'a.parquet': {{}}}}}}\n{NO_EXTRAS}",
            "4: error: FEEDS: This needs the 'parq",
        ),
        ("    custom_settings = {'ITEM_PIPELINES': {\n'proj.gone.P': 1}}", "5: error: ITEM_PIPELINES: No module"),
    ],
)
def test_what_stops_a_project_is_given_once_with_its_line(project, source, finding):
    project.write("proj/spiders.py", SPIDER + source)
    result = project.run("doctor")
    (only,) = findings(result)
    assert (result.returncode, only[: len(finding) + 16]) == (1, f"proj/spiders.py:{finding}")


@pytest.mark.parametrize(
    "source", ["scrapy.crawler.CrawlerProcess().crawl(S)", "scrapy.cmdline.execute('scrapy crawl s'.split())"]
)
def test_a_module_that_crawls_as_it_is_imported_is_stopped_with_a_warning(project, site, source):
    project.write("proj/spiders.py", SPIDER + f"    start_urls = [{site.url()!r}]\n{source}")
    result = project.run("doctor")
    (only,) = findings(result)
    assert only.startswith("proj/spiders.py:5: warning: importing this module starts a crawl")
    assert (result.returncode, "error" in result.stderr, site.paths) == (0, False, [])


def test_local_names_that_hide_an_import_are_not_scrapys(project):
    source = """\
        from scrapy import crawler, item, selector, signals

        def parse(response, crawler):
            for selector in response.css("a"):
                selector.xpath("b"), crawler.stats, signals.gone

        item = {}
        item.keys()
    """
    project.write("proj/spiders.py", source)
    assert findings(project.run("doctor")) == [
        "proj/spiders.py:5: error: twscrape does not support scrapy.signals.gone"
    ]


def test_overriding_an_inside_that_nothing_uses_is_a_warning(folder):
    source = """\
        from scrapy.core.downloader.handlers.http import HTTPDownloadHandler
        from scrapy.spidermiddlewares import depth

        class Shuffled(HTTPDownloadHandler):
            def download_request(self, request, spider):
                self._contextFactory = self._filter()

            def _filter(self): ...

        class Deep(depth.DepthMiddleware):
            def _filter(self, request, response, spider): ...
    """
    folder.write("parts.py", source)
    assert [line.partition(" has no effect")[0] for line in findings(folder.run("doctor", "parts.py"))] == [
        "parts.py:6: warning: _contextFactory",
        "parts.py:11: warning: _filter",
    ]


def test_settings_are_given_with_their_lines_and_only_once(project):
    project.write("proj/spiders.py", SPIDER + "class T(S):\n    name = 't'")
    handler = "scrapy.core.downloader.handlers.http2.H2DownloadHandler"
    add_settings(project, f"AJAXCRAWL_ENABLED = 1\nDOWNLOAD_HANDLERS = {{\n'https': {handler!r}}}\nDOWNLOAD_DELY = 1\n")
    add_settings(project, "REFERRER_POLICY = 'no-referrer'\nITEM_PIPELINES = {'proj.gone.P': None}")
    assert len(findings(project.run("doctor"))) == 2
    add_settings(project, "\nimport sys; sys.modules['h2'] = None")
    result = project.run("doctor")
    assert (result.returncode, findings(result)) == (
        0,
        [
            "proj/settings.py:4: warning: AJAXCRAWL_ENABLED has no effect: twscrape does not support "
            "the retired AJAX crawling scheme",
            "proj/settings.py:6: warning: DOWNLOAD_HANDLERS: This needs the 'http2' extra (import of h2 halted; "
            "None in sys.modules): pip install 'twscrape-engine[http2]'",
            "proj/settings.py:7: warning: DOWNLOAD_DELY is unknown. Did you mean DOWNLOAD_DELAY?",
        ],
    )


def test_a_remote_media_store_is_an_error_only_without_its_extra(project):
    add_settings(project, "ITEM_PIPELINES = {'scrapy.pipelines.files.FilesPipeline': 1}\nFILES_STORE = 'gs://b'")
    assert findings(project.run("doctor")) == []
    project.write("proj/settings.py", f"{project.read('proj/settings.py')}\n{NO_EXTRAS}")
    (finding,) = findings(project.run("doctor"))
    assert finding.startswith("proj/settings.py:5: error: FILES_STORE: This needs the 'gcs' extra")


def test_settings_that_do_not_load_are_reported(project):
    add_settings(project, "KEY = {}['missing']")
    result = project.run("doctor")
    assert (result.returncode, findings(result)) == (1, ["proj/settings.py:4: error: KeyError: 'missing'"])


def test_every_broken_spider_module_is_reported(project):
    (project.path / "proj/spiders.py").unlink()
    for name, source in {"__init__": "", "a": "import gone_a", "b": "import gone_b"}.items():
        project.write(f"proj/spiders/{name}.py", source)
    assert [line.split(":")[0] for line in findings(project.run("doctor"))] == [
        "proj/spiders/a.py",
        "proj/spiders/b.py",
    ]


def test_guarded_imports_unused_files_and_environments_do_not_fail_it(project):
    project.write("proj/spiders.py", "try:\n    import scrapy.pqueues\nexcept ImportError:\n    pass")
    project.write("old.py", "print 'a'")
    project.write("env/pyvenv.cfg", "")
    project.write("env/lib/x.py", "print 'a'")
    result = project.run("doctor")
    assert (result.returncode, [line[:34] for line in findings(result)]) == (0, ["old.py:1: warning: Python 2 syntax"])


def test_differences_in_a_script_are_listed_without_running_it(folder):
    source = """\
        import os, scrapy.utils.url
        from scrapy.crawler import CrawlerProcess
        os.system("scrapy crawl s")
        scrapy.utils.url.strip_url = str
        quiet = lambda record: not record.name.startswith("scrapy.core")
        scrapy.utils.log._get_handler = quiet
        open("ran", "w")
    """
    folder.write("run.py", source)
    result = folder.run("doctor", "run.py")
    places = [line.split(": ")[:2] for line in findings(result, "warning", "note")]
    assert places == [["run.py:2", "note"], ["run.py:3", "note"], ["run.py:4", "warning"], ["run.py:5", "warning"]]
    assert (result.returncode, (folder.path / "ran").exists()) == (0, False)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + "# é\nimport scrapy.pqueues\n".encode(),
        "# é\r\nimport scrapy.pqueues\r\n".encode(),
        "# -*- coding: gbk -*- 书\nimport scrapy.pqueues".encode("gbk"),
    ],
)
def test_how_a_file_was_saved_makes_no_difference(project, saved):
    (project.path / "proj/spiders.py").write_bytes(saved)
    (project.path / "scrapy.cfg").write_bytes(codecs.BOM_UTF8 + b"[settings]\r\ndefault = proj.settings\r\n")
    (only,) = findings(project.run("doctor"))
    assert only.startswith("proj/spiders.py:2: error: twscrape does not support scrapy.pqueues")


@pytest.mark.parametrize("words", [[], ["gone.py"], ["."], ["--what"]])
def test_having_nothing_to_inspect_is_wrong_usage(folder, words):
    assert folder.run("doctor", *words).returncode == 2


def test_modules_that_any_setting_names_are_followed_but_not_run(project, tmp_path_factory):
    plugins = tmp_path_factory.mktemp("plugins")
    (plugins / "watch").mkdir()
    (plugins / "watch/__init__.py").write_text("")
    (plugins / "watch/actions.py").write_text("from . import sender\nclass Send: pass")
    (plugins / "watch/sender.py").write_text("\nimport scrapy.utils.ftp")
    (plugins / "watch/unused.py").write_text("import scrapy.utils.ftp")
    project.write("proj/monitors.py", "from .checks import Count\nclass Suite: pass\nopen('ran', 'w')")
    project.write("proj/checks.py", "import scrapy.pqueues")
    project.write("run.py", "import scrapy.pqueues\nx = 1")
    add_settings(project, f"import sys\nsys.path.append({str(plugins)!r})\nLOG_FILE = 'run.log'\n")
    add_settings(project, "MONITORS = {'close': ('proj.monitors.Suite', 'watch.actions.Send', 'shop.test')}")
    result = project.run("doctor")
    assert sorted(line.rpartition("/")[2].split(": twscrape")[0] for line in findings(result)) == [
        "checks.py:1: error",
        "run.py:1: warning",
        "sender.py:2: warning",
    ]
    assert (result.returncode, (project.path / "ran").exists()) == (1, False)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", ["proj/store.py:2: warning"]),
        ("lambda: sync_to_async", ["proj/store.py:2: note"]),
        ("TWISTED_REACTOR = None", []),
        ("import os\nos.environ['DJANGO_ALLOW_ASYNC_UNSAFE'] = '1'", []),
        ("ITEM_PIPELINES = {}", []),
    ],
)
def test_djangos_orm_under_asyncio_is_pointed_out(project, settings, expected):
    project.write("proj/store.py", "def save(item):\n    from django.db import transaction")
    add_settings(project, f"ITEM_PIPELINES = {{'proj.store.save': 1}}\n{settings}")
    lines = findings(project.run("doctor"), "warning", "note")
    assert [line.partition(": Django's ORM")[0] for line in lines if "Django" in line] == expected


def test_each_spiders_own_settings_are_checked_however_it_sets_them(project):
    more = """    custom_settings = {'DOWNLOAD_DELY': 1}
class T(scrapy.Spider):
    name = 't'
    @classmethod
    def update_settings(cls, settings):
        settings['EXTENSIONS']['proj.gone.E'] = 1
"""
    project.write("proj/spiders.py", SPIDER + more)
    assert [line[:42] for line in findings(project.run("doctor"))] == [
        "proj/spiders.py:4: warning: DOWNLOAD_DELY ",
        "proj/spiders.py:9: error: EXTENSIONS: No m",
    ]
