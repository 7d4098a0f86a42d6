import json

import pytest

from tests.compat.conftest import EXEC
from tests.support import oracle_python
from tests.support.processes import run

# Seen in public projects and plugins, beyond what either oracle defines under that name.
IN_USE = """
    Request Spider Item Field FormRequest Selector signals version_info __version__ log.msg conf.settings
    http.Request http.FormRequest http.HtmlResponse http.Response http.TextResponse http.XmlResponse http.JsonRequest
    http.JsonResponse http.Headers http.request http.response.text._NONE linkextractors.LinkExtractor selector.Selector
    spiders.CrawlSpider spiders.Rule spiders.SitemapSpider spiders.XMLFeedSpider spiders.CSVFeedSpider spiders.Request
    spiders.BaseSpider spider.BaseSpider spider.Spider selector.HtmlXPathSelector linkextractors.sgml.SgmlLinkExtractor
    contrib.exporter.XmlItemExporter contrib.loader.XPathItemLoader contrib.loader.processor.TakeFirst
    contrib.spiders.CrawlSpider contrib.pipeline.images.ImagesPipeline contrib.httpcache.FilesystemCacheStorage
    xlib.pydispatch.dispatcher.connect utils.url.canonicalize_url utils.url.url_query_cleaner dupefilter.RFPDupeFilter
    commands.genspider.render_templatefile commands.genspider.string_camelcase command.ScrapyCommand
    core.downloader.handlers.http.HTTPDownloadHandler settings.default_settings.RETRY_EXCEPTIONS
    settings.default_settings.REQUEST_FINGERPRINTER_CLASS settings.default_settings.TWISTED_REACTOR
    __file__ xlib.tx.ResponseFailed utils.markup.remove_tags utils.http.headers_dict_to_raw
    utils.reqser.request_to_dict utils.python.to_native_str utils.project.Settings pipelines.images.DropItem
    core.downloader.DownloaderMiddlewareManager
    signalmanager.dispatcher spiders.signals crawler.logger exporters.ItemAdapter
"""

# Every public name of either oracle that twscrape leaves out.
UNSUPPORTED_MODULES = """
    commands.bench commands.edit core.downloader.handlers.s3
    core.downloader.webclient core.http2.agent core.http2.protocol core.http2.stream http.common pqueues
    utils.benchserver utils.boto utils.ftp utils.reactorless utils.ssl utils.testproc utils.testsite
"""
UNSUPPORTED_NAMES = """
    TEMPLATES_TO_RENDER IGNORE AcceptableProtocolsContextFactory load_context_factory_from_settings
    ReceivedDataProtocol TunnelingTCP4ClientEndpoint tunnel_request_data TunnelingAgent ScrapyProxyAgent ScrapyAgent
    H2DownloadHandlerOrSubclass ScrapyH2Agent METHOD_TLS METHOD_TLSv10 METHOD_TLSv11 METHOD_TLSv12 openssl_methods
    DEFAULT_CIPHERS Slot BaseSchedulerMeta SchedulerTV HttpCacheMiddlewareTV backwards_compatibility_getattr
    BackwardsCompatibilityMetaclass build_storage IPV4_RE
    FormRequestTypeVar DUMPS_ARGS HostResolution ReppyRobotParser URLWarning
    PortWarning PickleFifoDiskQueue PickleLifoDiskQueue MarshalFifoDiskQueue MarshalLifoDiskQueue EmbedFuncT
    KnownShellsT DEFAULT_PYTHON_SHELLS get_shell_embed_func DataAction CurlParser curl_parser safe_to_ignore_arguments
    DEPRECATION_RULES walk_callable SignalHandlerT DATADIR_CFG_SECTION get_asyncio_event_loop_policy
    CAMELCASE_INVALID_CHARS get_pythonpath get_testenv get_from_asyncio_queue get_web_client_agent_req
    assert_gcs_environ skip_if_no_boto get_gcs_content_and_delete get_ftp_content_and_delete assert_samelines
    mock_google_cloud_storage
"""

LIST_DEFINED_NAMES = """
import ast, importlib.util, pathlib
root = pathlib.Path(importlib.util.find_spec("scrapy").origin).parent
for path in root.rglob("*.py"):
    parts = [part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"]
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, (ast.For, ast.Delete)):
            continue
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        for name in (getattr(target, "id", None) or getattr(target, "name", "_") for target in targets):
            if name != "logger" and not any(part[0] == "_" for part in (*parts, name)):
                print(".".join([*parts, name]))
"""

TRY_IMPORTS = """
import json, sys
refused = {}
for name in sys.argv[1:]:
    module, _, last = f"scrapy.{name}".rpartition(".")
    try:
        exec(f"from {module} import {last}", {})
    except ImportError as error:
        refused[name] = str(error)
print(json.dumps(refused))
"""


def test_names_in_use_resolve(script):
    assert json.loads(script(TRY_IMPORTS, *IN_USE.split(), python=EXEC).stdout) == {}


@pytest.mark.once
def test_each_name_of_the_oracles_resolves_or_is_said_to_be_unsupported(script):
    names = {
        name
        for version in ("2.11.2", "2.17.0")
        for name in run(oracle_python(version), "-c", LIST_DEFINED_NAMES).stdout.split()
    }
    refused = json.loads(script(TRY_IMPORTS, *names, python=EXEC).stdout)
    assert len(names) > 700
    assert all(message.startswith("twscrape does not support scrapy.") for message in refused.values())
    split = [name.rpartition(".") for name in refused]
    assert {last for module, _, last in split if module not in UNSUPPORTED_MODULES.split()} == set(
        UNSUPPORTED_NAMES.split()
    )


LIST_PRIVATE_NAMES_SERVED = """
import importlib, twscrape.compat.table as table
for module, row in table.MODULES.items():
    whole = vars(importlib.import_module(row["*"])) if "*" in row else {}
    for name in {*row, *whole}:
        if name[0] == "_" and name[:2] != "__" and hasattr(importlib.import_module(module), name):
            print(name)
"""


def test_the_only_private_names_served_are_scrapys_own(script):
    served = set(script(LIST_PRIVATE_NAMES_SERVED, python=EXEC).stdout.split())
    assert served == {"_Any", "_DummyLock", "_InvalidOutput", "_NONE", "_get_handler"}
    refused = json.loads(script(TRY_IMPORTS, "settings._to_bool", python=EXEC).stdout)
    assert refused == {"settings._to_bool": "twscrape does not support scrapy.settings._to_bool"}


def test_every_row_of_the_table_loads_and_none_installs_a_reactor(script):
    source = """
        import importlib, sys, twscrape.compat.table
        twscrape.compat.install()
        for name in twscrape.compat.table.MODULES:
            exec(f"from {name} import *", {})
        for name in twscrape.compat.table.PASSED_AROUND:
            exec(f"from scrapy.utils.job import {name}", {})
        assert "twisted.internet.reactor" not in sys.modules
    """
    script(source)


ALIAS = """
    import importlib.metadata, importlib.util, pickle, sys
    print(bool(importlib.util.find_spec("scrapy")))
    import twscrape.compat
    twscrape.Item, twscrape.Spider
    twscrape.compat.install()
    twscrape.compat.install()
    import itemadapter, scrapy
    from scrapy.http.request import Request

    class Book(scrapy.Item):
        title = scrapy.Field()

    assert Request is scrapy.Request is twscrape.Request is pickle.loads(b"cscrapy.http.request\\nRequest\\n.")
    assert itemadapter.ItemAdapter(Book(title="t")).asdict() == {"title": "t"}
    assert importlib.metadata.version("Scrapy") == scrapy.__version__ == "2.17.0"
    assert importlib.metadata.distribution("scrapy").files is None
    assert not hasattr(scrapy, "Settings")
    try:
        from scrapy.pqueues import ScrapyPriorityQueue
    except ImportError as error:
        print(error)
"""
NO_QUEUES = (
    "twscrape does not support scrapy.pqueues: the scheduler has queues of its own, which take turns among hosts"
)


def test_the_alias_with_no_scrapy_installed(script):
    assert script(ALIAS).stdout.splitlines() == ["False", NO_QUEUES]


def test_the_alias_wins_over_an_installed_scrapy(script, real_scrapy):
    assert script(ALIAS, env=real_scrapy).stdout.splitlines() == ["True", NO_QUEUES]


def test_the_alias_is_refused_once_scrapy_is_imported(script, real_scrapy):
    source = """
        import scrapy, twscrape.compat
        try:
            twscrape.compat.install()
        except ValueError as error:
            print(error)
    """
    assert "Call twscrape.compat.install() before" in script(source, env=real_scrapy).stdout


def test_a_command_that_only_scrapy_has_is_called_unsupported(folder):
    result = folder.run("bench")
    assert (result.returncode, result.stderr) == (
        2,
        "twscrape: error: twscrape does not support Scrapy's bench command\n",
    )


def test_a_module_that_knows_a_spider_by_its_protocol_gives_the_class(script):
    source = """
        import twscrape.compat
        twscrape.compat.install()
        from scrapy.downloadermiddlewares import retry
        from scrapy.extensions import corestats
        for module in (retry, corestats):
            assert (module.Spider, module.Crawler) == (twscrape.Spider, twscrape.Crawler)
    """
    script(source)
