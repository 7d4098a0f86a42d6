"""Where each ``scrapy.*`` name lives in twscrape. Packages above a module are implied."""

EVERYTHING = "*"

Row = dict[str, str]


def _at(home: str, names: str = "", **renamed: str) -> Row:
    """Place the space-separated ``names``, and ``theirs="ours"`` pairs, in one module."""
    pairs = {name: name for name in names.split()} | renamed
    return {theirs: f"twscrape.{home}.{ours}" for theirs, ours in pairs.items()}


def _all_of(home: str) -> Row:
    return {EVERYTHING: f"twscrape.{home}"}


def _same_names(package: str, home: str, modules: str) -> dict[str, Row]:
    return {f"{package}.{name}": _all_of(f"{home}.{name}") for name in modules.split()}


_HTTP = _at("http", "Request FormRequest JsonRequest XmlRpcRequest Headers", JSONRequest="JsonRequest")
_HTTP |= _at("http", "Response TextResponse HtmlResponse XmlResponse JsonResponse")
_SELECTORS = _at("http.selector", "Selector SelectorList", XPathSelector="Selector", XPathSelectorList="SelectorList")
_SELECTORS |= _at("compat.selectors", "HtmlXPathSelector XmlXPathSelector")
_HTTP_HANDLER = _at("downloader.handlers.http11", "HTTP11DownloadHandler HTTPDownloadHandler")
_HTTP_HANDLER |= _at("downloader.handlers.http11", HTTP10DownloadHandler="HTTP11DownloadHandler")

_CORE = {
    "addons": _at("engine.addons", "AddonManager"),
    "cmdline": _at("cli", "execute") | _at("cli.parser", "ScrapyArgumentParser"),
    "commands": _at("cli", "ScrapyCommand BaseRunSpiderCommand") | _at("cli.parser", "ScrapyHelpFormatter"),
    **_same_names("commands", "cli.commands", "check crawl fetch genspider list parse runspider"),
    **_same_names("commands", "cli.commands", "settings shell startproject version view"),
    "conf": _at("compat.conf", "settings"),
    "core.engine": _at("engine", "ExecutionEngine"),
    "core.scheduler": _at("scheduler", "BaseScheduler Scheduler"),
    "core.scraper": _at("scraper", "Scraper Slot SpiderMiddlewareManager ItemPipelineManager"),
    "core.spidermw": _at("scraper", "SpiderMiddlewareManager"),
    "crawler": _at("engine", "Crawler CrawlerRunner CrawlerProcess AsyncCrawlerRunner AsyncCrawlerProcess")
    | _at("engine.process", "CrawlerRunnerBase CrawlerProcessBase"),
    "dupefilters": _at("scheduler", "BaseDupeFilter RFPDupeFilter"),
    "exceptions": _all_of("exceptions"),
    "extension": _at("engine.addons", "ExtensionManager"),
    "interfaces": _at("compat.absent", "ISpiderLoader"),
    "item": _at("base.items", "Item Field ItemMeta", BaseItem="Item", DictItem="Item"),
    "log": _all_of("compat.log"),
    "logformatter": _all_of("base.logformatter"),
    "mail": _at("extensions.mail", "MailSender") | {"COMMASPACE": "email.utils.COMMASPACE"},
    "middleware": _at("compat.middleware", "MiddlewareManager"),
    "settings": _all_of("base.settings"),
    "settings.default_settings": _all_of("base.defaults"),
    "shell": _at("cli.shell", "Shell inspect_response"),
    "signalmanager": _at("base.signalmanager", "SignalManager") | {"dispatcher": "pydispatch.dispatcher"},
    "signals": _all_of("signals")
    | _at("signals", item_passed="item_scraped", request_received="request_scheduled")
    | _at("signals", stats_spider_opened="spider_opened")
    | _at("signals", stats_spider_closing="spider_closed", stats_spider_closed="spider_closed"),
    "squeues": _at("scheduler.queues", "FifoMemoryQueue LifoMemoryQueue"),
    "statscollectors": _all_of("base.stats"),
    "xlib.tx": {EVERYTHING: "twisted.web.client"},
    "xlib.pydispatch.dispatcher": _all_of("compat.dispatcher"),
}

_PAGES = {
    "http": _HTTP,
    "http.cookies": _all_of("downloader.middlewares.cookiejar"),
    "http.headers": _at("http", "Headers"),
    "http.request": _at("http.request", "Request NO_CALLBACK VerboseCookie"),
    "http.request.form": _at("http", "FormRequest"),
    "http.request.json_request": _at("http", "JsonRequest", JSONRequest="JsonRequest"),
    "http.request.rpc": _at("http", "XmlRpcRequest"),
    "http.response": _at("http", "Response"),
    "http.response.html": _at("http", "HtmlResponse"),
    "http.response.json": _at("http", "JsonResponse"),
    "http.response.text": _at("http.text", "TextResponse _NONE"),
    "http.response.xml": _at("http", "XmlResponse"),
    "link": _at("http", "Link"),
    "linkextractors": _all_of("http.linkextractors"),
    "linkextractors.lxmlhtml": _all_of("http.linkextractors") | _at("http.trees.lxml_tree", "XHTML_NAMESPACE"),
    "linkextractors.sgml": _at("http.linkextractors", SgmlLinkExtractor="LinkExtractor"),
    "responsetypes": _at("http.responsetypes", "ResponseTypes responsetypes"),
    "selector": _SELECTORS,
    "selector.lxmlsel": _SELECTORS,
    "selector.unified": _SELECTORS,
}

_SPIDERS = {
    "contracts": _all_of("spiders.contracts"),
    "contracts.default": _all_of("spiders.contracts.default"),
    "loader": _at("spiders.itemloader", "ItemLoader", XPathItemLoader="ItemLoader"),
    "loader.common": {EVERYTHING: "itemloaders.common"},
    "loader.processors": {EVERYTHING: "itemloaders.processors"},
    "spiderloader": _all_of("spiders.discovery"),
    "spiders": _at("spiders", "Spider CrawlSpider Rule SitemapSpider XMLFeedSpider CSVFeedSpider", BaseSpider="Spider")
    | _at("http", "Request"),
    **_same_names("spiders", "spiders", "crawl feed sitemap"),
    "spiders.init": _all_of("compat.initspider"),
    **_same_names("spidermiddlewares", "spiders.middlewares", "base depth httperror offsite start urllength"),
    "spidermiddlewares.referer": _all_of("http.referrer") | _at("spiders.middlewares.referer", "RefererMiddleware"),
}

_DOWNLOADER = {
    "core.downloader": _at("downloader", "Downloader Slot DownloaderMiddlewareManager")
    | _at("downloader.handlers", "DownloadHandlers"),
    "core.downloader.contextfactory": _all_of("downloader.contextfactory"),
    "core.downloader.handlers": _at("downloader.handlers", "DownloadHandlers"),
    **_same_names("core.downloader.handlers", "downloader.handlers", "base ftp"),
    "core.downloader.handlers.datauri": _at("downloader.handlers.local", "DataURIDownloadHandler"),
    "core.downloader.handlers.file": _at("downloader.handlers.local", "FileDownloadHandler"),
    "core.downloader.handlers.http": _HTTP_HANDLER,
    "core.downloader.handlers.http10": _HTTP_HANDLER,
    "core.downloader.handlers.http11": _HTTP_HANDLER
    | _at("exceptions", "TunnelError")
    | {"TimeoutError": "twisted.internet.error.TimeoutError"},
    "core.downloader.handlers.http2": _at("downloader.handlers.http2", "H2DownloadHandler"),
    "core.downloader.middleware": _at("downloader", "DownloaderMiddlewareManager"),
    "core.downloader.tls": _at("downloader.contextfactory", "ScrapyClientTLSOptions"),
    **_same_names("downloadermiddlewares", "downloader.middlewares", "cookies defaultheaders downloadtimeout httpauth"),
    **_same_names("downloadermiddlewares", "downloader.middlewares", "httpcache httpcompression httpproxy offsite"),
    **_same_names("downloadermiddlewares", "downloader.middlewares", "redirect retry robotstxt stats useragent"),
    "downloadermiddlewares.ajaxcrawl": _at("compat.absent", "AjaxCrawlMiddleware"),
    "downloadermiddlewares.chunked": _at("compat.absent", "ChunkedTransferMiddleware"),
    "resolver": _at("downloader.resolver", "CachingThreadedResolver CachingHostnameResolver dnscache"),
    "robotstxt": _all_of("downloader.middlewares.robotparsers"),
}

_OUTPUTS = {
    "exporters": _all_of("feeds.exporters"),
    **_same_names("extensions", "extensions", "closespider corestats logcount logstats memdebug memusage"),
    **_same_names("extensions", "extensions", "periodic_log spiderstate throttle"),
    "extensions.debug": _at("compat.absent", "StackTraceDump Debugger"),
    "extensions.feedexport": _at("feeds", "FeedExporter FeedSlot ItemFilter FeedStorageProtocol")
    | _at("feeds", "BlockingFeedStorage FileFeedStorage StdoutFeedStorage")
    | _at("feeds.remote", "S3FeedStorage GCSFeedStorage FTPFeedStorage")
    | _at("compat.absent", "IFeedStorage"),
    "extensions.httpcache": _all_of("downloader.cache")
    | _at("downloader.cache.policies", "parse_cachecontrol")
    | _at("http.headers", "rfc1123_to_epoch"),
    "extensions.postprocessing": _at("feeds", "GzipPlugin Bz2Plugin LZMAPlugin PostProcessingManager"),
    "extensions.statsmailer": _all_of("extensions.statsmailer"),
    "extensions.telnet": _at("compat.absent", "TelnetConsole update_telnet_vars"),
    "pipelines": _at("scraper", "ItemPipelineManager"),
    "pipelines.files": _all_of("pipelines.media.files")
    | {"StatInfo": "builtins.dict", "FilesStoreProtocol": "builtins.object"},
    "pipelines.images": _all_of("pipelines.media.images") | _at("exceptions", NoimagesDrop="DropItem"),
    "pipelines.media": _all_of("pipelines.media.pipeline"),
}

_UTILS = {
    **_same_names("utils", "compat.utils", "asyncio datatypes deprecate misc python reactor request"),
    **_same_names("utils", "compat.utils", "signal test url"),
    "utils.asyncgen": _at("base.coroutines", as_async_generator="as_async_iterator")
    | _at("compat.utils.asyncio", "collect_asyncgen"),
    "utils.conf": _all_of("base.project")
    | _at("cli.parser", "arglist_to_dict")
    | _at("compat.utils.misc", "build_component_list")
    | _at("feeds", "feed_complete_default_values_from_settings feed_process_params_from_cli"),
    "utils.console": _at("cli.console", "start_python_console"),
    "utils.curl": _at("http.curl", "curl_to_request_kwargs"),
    "utils.decorators": _at("compat.utils.deprecate", "deprecated") | _at("compat.utils.asyncio", "defers inthread"),
    "utils.defer": _all_of("compat.utils.defer"),
    "utils.display": _at("compat.utils.misc", "pformat pprint"),
    "utils.engine": _at("compat.utils.engine", "get_engine_status format_engine_status print_engine_status"),
    "utils.gz": _at("http.compression", "gunzip gzip_magic_number"),
    "utils.http": {EVERYTHING: "w3lib.http"},
    "utils.httpobj": _at("http.urls", "urlparse_cached"),
    "utils.iterators": _at("spiders.iterators", "csviter xmliter_lxml", xmliter="xmliter_lxml"),
    "utils.job": _at("compat.utils.misc", "job_dir"),
    "utils.log": _all_of("engine.logs")
    | _at("engine.logs", log_scrapy_info="log_versions")
    | _at("base.failures", "failure_to_exc_info")
    | _at("base.logformatter", "logformatter_adapter")
    | _at("compat.utils.misc", "log_reactor_info")
    | _at("extensions.logcount", "LogCounterHandler")
    | _at("spiders.spider", "SpiderLoggerAdapter"),
    "utils.markup": {EVERYTHING: "w3lib.html"},
    "utils.ossignal": _at("compat.utils.signal", "install_shutdown_handlers signal_names"),
    "utils.project": _all_of("base.project"),
    "utils.reqser": _at("compat.utils.request", "request_to_dict", request_from_dict="request_from_old_dict"),
    "utils.response": _all_of("http.pages")
    | _at("cli.browser", "open_in_browser")
    | _at("compat.utils.request", "response_httprepr"),
    "utils.serialize": _at("feeds", "ScrapyJSONEncoder") | {"ScrapyJSONDecoder": "json.JSONDecoder"},
    "utils.sitemap": _at("spiders.sitemap_parser", "Sitemap sitemap_urls_from_robots"),
    "utils.spider": _all_of("spiders.discovery") | _at("compat.utils.misc", "iterate_spider_output"),
    "utils.template": _at("cli.templating", "render_templatefile string_camelcase"),
    "utils.trackref": _all_of("compat.utils.trackref") | {"NoneType": "types.NoneType"},
    "utils.versions": _at("compat.version", "get_versions", scrapy_components_versions="get_versions"),
}

# Modules and packages under the names they had before Scrapy 1.0, which 1.x still accepted.
_RENAMED = {
    "command": "commands",
    "contrib": "extensions",
    "contrib.downloadermiddleware": "downloadermiddlewares",
    "contrib.exporter": "exporters",
    "contrib.linkextractors": "linkextractors",
    "contrib.loader": "loader",
    "contrib.loader.processor": "loader.processors",
    "contrib.pipeline": "pipelines",
    "contrib.spidermiddleware": "spidermiddlewares",
    "contrib.spiders": "spiders",
    "dupefilter": "dupefilters",
    "linkextractor": "linkextractors",
    "spider": "spiders",
    "spidermanager": "spiderloader",
    "squeue": "squeues",
    "statscol": "statscollectors",
    "telnet": "extensions.telnet",
    "utils.decorator": "utils.decorators",
}

# Names that serve only in annotations.
_TYPES = {
    "core.downloader.handlers": "DownloadHandlerProtocol",
    "core.scraper": "QueueTuple",
    "core.spidermw": "ScrapeFunc",
    "extensions.feedexport": "UriParamsCallableT",
    "http.request": "CookiesT RequestTypeVar",
    "http.request.form": "FormdataType FormdataKVType FormdataVType",
    "http.response": "ResponseTypeVar",
    "pipelines.media": "FileInfoOrError",
    "selector.unified": "SelectorType",
    "spiders.crawl": "ProcessLinksT ProcessRequestT",
    "statscollectors": "StatsT",
    "utils.misc": "SupportsFromCrawler",
    "utils.url": "UrlT",
}

_CURRENT = {
    name: row | dict.fromkeys(_TYPES.get(name, "").split(), "typing.Any")
    for name, row in (_CORE | _PAGES | _SPIDERS | _DOWNLOADER | _OUTPUTS | _UTILS).items()
}
_FORMER = {
    old + name.removeprefix(new): row
    for old, new in _RENAMED.items()
    for name, row in _CURRENT.items()
    if f"{name}.".startswith(f"{new}.")
}

MODULES: dict[str, Row] = {f"scrapy.{name}": row for name, row in (_CURRENT | _FORMER).items()}
MODULES["scrapy"] = (
    _at("compat.version", "__version__ version_info twisted_version")
    | _at("http", "Request FormRequest Selector")
    | _at("base.items", "Item Field")
    | _at("spiders", "Spider")
    | {"__file__": "twscrape.__file__"}
)
MODULES["pydispatch.dispatcher"] = _all_of("compat.dispatcher")

# Scrapy's modules import these from one another, and people import them from wherever their editor found them.
PASSED_AROUND = (
    _HTTP
    | _at("http", "Link Selector")
    | _at("http.urls", "urlparse_cached")
    | _at("http.pages", "get_base_url response_status_message")
    | _at("base.items", "Item Field ItemAdapter is_item arg_to_iter")
    | _at("base.loading", "load_object")
    | _at("base.settings", "BaseSettings Settings")
    | _at("base.text", "to_bytes to_unicode")
    | _at("base.project", "get_project_settings")
    | _at("engine", "Crawler CrawlerProcess")
    | _at("engine.logs", "configure_logging")
    | _at("exceptions", "CloseSpider DontCloseSpider DropItem IgnoreRequest NotConfigured NotSupported UsageError")
    | _at("exceptions", "ContractFail ScrapyDeprecationWarning")
    | _at("http.responsetypes", "responsetypes")
    | {"signals": "scrapy.signals", "safe_url_string": "w3lib.url.safe_url_string"}
    | _at("spiders", "Spider")
    | _at("http.linkextractors", "LinkExtractor")
)

# The only private names that a module served whole gives out, since Scrapy's module has them too.
SHARED_PRIVATE_NAMES = {"_Any", "_DummyLock", "_InvalidOutput", "_get_handler"}

# What to tell people about a missing name, by a word in it.
ADVICE = {
    "S3|s3|boto": "feeds and media can go to S3, but requests cannot; use a signed https: URL",
    "pqueues|DiskQueue": "the scheduler has queues of its own, which take turns among hosts",
    "http2|http11|webclient": "the HTTP client is not built on Twisted's Agent",
}
