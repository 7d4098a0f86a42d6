"""Where each ``scrapy.*`` name lives in twscrape. Packages above a module are implied."""

EVERYTHING = "*"


def _at(home: str, names: str = "", **renamed: str) -> dict[str, str]:
    """Place the space-separated ``names``, and ``theirs="ours"`` pairs, in one module."""
    pairs = {name: name for name in names.split()} | renamed
    return {theirs: f"twscrape.{home}.{ours}" for theirs, ours in pairs.items()}


def _all_of(home: str) -> dict[str, str]:
    return {EVERYTHING: f"twscrape.{home}"}


_SPIDER_MW = "spiders.middlewares"
_DOWNLOADER_MW = "downloader.middlewares"

MODULES: dict[str, dict[str, str]] = {
    "scrapy": _at("compat.version", "__version__ version_info twisted_version")
    | _at("http", "Request FormRequest Selector")
    | _at("base.items", "Item Field")
    | _at("spiders", "Spider"),
    "scrapy.cmdline": _at("cli", "execute") | _at("cli.parser", "ScrapyArgumentParser"),
    "scrapy.commands": _at("cli.commands", "ScrapyCommand BaseRunSpiderCommand ScrapyHelpFormatter"),
    **{
        f"scrapy.commands.{name}": _all_of(f"cli.commands.{name}")
        for name in "crawl fetch genspider list parse runspider settings shell startproject version view".split()  # noqa: SIM905
    },
    "scrapy.shell": _at("cli.shell", "Shell inspect_response"),
    "scrapy.utils.serialize": _at("feeds", "ScrapyJSONEncoder"),
    "scrapy.utils.console": _at("cli.console", "start_python_console"),
    "scrapy.utils.template": _at("cli.templating", "render_templatefile string_camelcase"),
    "scrapy.core.scraper": _at("scraper", "Scraper Slot"),
    "scrapy.core.spidermw": _at("scraper", "SpiderMiddlewareManager"),
    "scrapy.crawler": _at("engine", "Crawler CrawlerRunner CrawlerProcess AsyncCrawlerRunner AsyncCrawlerProcess"),
    "scrapy.exceptions": _all_of("exceptions") | _at("exceptions", _InvalidOutput="InvalidOutput"),
    "scrapy.exporters": _all_of("feeds.exporters"),
    "scrapy.extensions.feedexport": _at(
        "feeds",
        "FeedExporter FeedSlot ItemFilter FeedStorageProtocol BlockingFeedStorage FileFeedStorage StdoutFeedStorage",
    ),
    "scrapy.extensions.postprocessing": _at("feeds", "GzipPlugin Bz2Plugin LZMAPlugin PostProcessingManager"),
    "scrapy.http": _at(
        "http",
        "Request FormRequest JsonRequest XmlRpcRequest Headers "
        "Response TextResponse HtmlResponse XmlResponse JsonResponse",
    ),
    "scrapy.http.headers": _at("http", "Headers"),
    "scrapy.http.request": _at("http", "Request NO_CALLBACK"),
    "scrapy.http.request.form": _at("http", "FormRequest"),
    "scrapy.http.request.json_request": _at("http", "JsonRequest"),
    "scrapy.http.request.rpc": _at("http", "XmlRpcRequest"),
    "scrapy.http.response": _at("http", "Response"),
    "scrapy.http.response.html": _at("http", "HtmlResponse"),
    "scrapy.http.response.json": _at("http", "JsonResponse"),
    "scrapy.http.response.text": _at("http.text", "TextResponse _NONE"),
    "scrapy.http.response.xml": _at("http", "XmlResponse"),
    "scrapy.item": _at("base.items", "Item Field ItemMeta"),
    "scrapy.link": _at("http", "Link"),
    "scrapy.linkextractors": _all_of("http.linkextractors"),
    "scrapy.linkextractors.lxmlhtml": _all_of("http.linkextractors"),
    "scrapy.logformatter": _all_of("base.logformatter"),
    "scrapy.middleware": _at("base.loading", MiddlewareManager="ComponentManager"),
    "scrapy.pipelines": _at("scraper", "ItemPipelineManager"),
    "scrapy.selector": _at("http", "Selector") | _at("http.selector", "SelectorList"),
    "scrapy.selector.unified": _at("http.selector", "Selector SelectorList"),
    "scrapy.settings": _all_of("base.settings"),
    "scrapy.signalmanager": _at("base.signalmanager", "SignalManager"),
    "scrapy.signals": _all_of("signals"),
    "scrapy.spiders": _at("spiders", "Spider CrawlSpider Rule SitemapSpider XMLFeedSpider CSVFeedSpider")
    | _at("http", "Request"),
    "scrapy.spiders.crawl": _all_of("spiders.crawl"),
    "scrapy.spiders.feed": _at("spiders", "XMLFeedSpider CSVFeedSpider"),
    "scrapy.spiders.sitemap": _all_of("spiders.sitemap"),
    "scrapy.statscollectors": _all_of("base.stats"),
    "scrapy.utils.defer": _all_of("base.defer") | _at("base.awaiting", "maybe_deferred_to_future"),
    "scrapy.utils.engine": _at("engine.status", "get_engine_status format_engine_status print_engine_status"),
    "scrapy.utils.misc": _at("base.loading", "load_object build_from_crawler walk_modules")
    | _at("base.items", "arg_to_iter"),
    "scrapy.utils.project": _at("base.project", "get_project_settings inside_project project_data_dir data_path"),
    "scrapy.utils.python": _at("scraper.chain", "MutableAsyncChain")
    | _at("base.text", "to_bytes to_unicode")
    | _at("base.loading", "global_object_name"),
    "scrapy.utils.log": _all_of("engine.logs"),
    "scrapy.utils.reactor": _all_of("engine.reactors"),
    "scrapy.spidermiddlewares.referer": _all_of("http.referrer") | _at(f"{_SPIDER_MW}.referer", "RefererMiddleware"),
    **{
        f"scrapy.spidermiddlewares.{name}": _all_of(f"{_SPIDER_MW}.{name}")
        for name in ("base", "depth", "httperror", "start", "urllength")
    },
    **{
        f"scrapy.downloadermiddlewares.{name}": _all_of(f"{_DOWNLOADER_MW}.{name}")
        for name in (
            "cookies",
            "defaultheaders",
            "downloadtimeout",
            "httpauth",
            "httpcache",
            "httpcompression",
            "httpproxy",
            "offsite",
            "redirect",
            "retry",
            "robotstxt",
            "stats",
            "useragent",
        )
    },
}
