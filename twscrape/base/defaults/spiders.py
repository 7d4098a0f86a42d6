"""Defaults for spiders, spider middlewares, extensions and media pipelines."""

SPIDER_MODULES: list[str] = []
SPIDER_LOADER_CLASS = "twscrape.spiders.SpiderLoader"
SPIDER_LOADER_WARN_ONLY = False
CRAWLSPIDER_FOLLOW_LINKS = True

SPIDER_MIDDLEWARES: dict[str | type, int | None] = {}
SPIDER_MIDDLEWARES_BASE = {
    "twscrape.spiders.middlewares.StartSpiderMiddleware": 25,
    "twscrape.spiders.middlewares.HttpErrorMiddleware": 50,
    "twscrape.spiders.middlewares.RefererMiddleware": 700,
    "twscrape.spiders.middlewares.UrlLengthMiddleware": 800,
    "twscrape.spiders.middlewares.DepthMiddleware": 900,
}

SPIDER_CONTRACTS: dict[str | type, int | None] = {}
SPIDER_CONTRACTS_BASE = {
    "twscrape.spiders.contracts.default.UrlContract": 1,
    "twscrape.spiders.contracts.default.CallbackKeywordArgumentsContract": 1,
    "twscrape.spiders.contracts.default.MetadataContract": 1,
    "twscrape.spiders.contracts.default.ReturnsContract": 2,
    "twscrape.spiders.contracts.default.ScrapesContract": 3,
}

HTTPERROR_ALLOW_ALL = False
HTTPERROR_ALLOWED_CODES: list[int] = []
REFERER_ENABLED = True
REFERRER_POLICY = "twscrape.http.referrer.DefaultReferrerPolicy"
REFERRER_POLICIES: dict[str, str | type | None] = {}
URLLENGTH_LIMIT = 2083

HTML_PARSER = None
DEPTH_LIMIT = 0
DEPTH_PRIORITY = 0
DEPTH_STATS_VERBOSE = False

EXTENSIONS: dict[str | type, int | None] = {}
EXTENSIONS_BASE = {
    "twscrape.feeds.FeedExporter": 0,
    "twscrape.extensions.corestats.CoreStats": 0,
    "twscrape.extensions.logcount.LogCount": 0,
    "twscrape.extensions.memusage.MemoryUsage": 0,
    "twscrape.extensions.memdebug.MemoryDebugger": 0,
    "twscrape.extensions.closespider.CloseSpider": 0,
    "twscrape.extensions.logstats.LogStats": 0,
    "twscrape.extensions.spiderstate.SpiderState": 0,
    "twscrape.extensions.throttle.AutoThrottle": 0,
    "twscrape.extensions.progress.Progress": 0,
    "twscrape.extensions.spelling.SpellingHints": 0,
    "twscrape.extensions.comparison.ParserReport": 0,
    "twscrape.extensions.unsupported.UnsupportedSettings": 0,
}

CLOSESPIDER_ERRORCOUNT = 0
CLOSESPIDER_ITEMCOUNT = 0
CLOSESPIDER_PAGECOUNT = 0
CLOSESPIDER_PAGECOUNT_NO_ITEM = 0
CLOSESPIDER_TIMEOUT = 0
CLOSESPIDER_TIMEOUT_NO_ITEM = 0

LOGSTATS_INTERVAL = 60.0
PERIODIC_LOG_DELTA = None
PERIODIC_LOG_STATS = None
PERIODIC_LOG_TIMING_ENABLED = False

MEMDEBUG_ENABLED = False
MEMUSAGE_ENABLED = True
MEMUSAGE_CHECK_INTERVAL_SECONDS = 60.0
MEMUSAGE_LIMIT_MB = 0
MEMUSAGE_WARNING_MB = 0
MEMUSAGE_NOTIFY_MAIL: list[str] = []

MAIL_FROM = "scrapy@localhost"
MAIL_HOST = "localhost"
MAIL_PORT = 25
MAIL_USER = MAIL_PASS = None
MAIL_SSL = MAIL_TLS = False
STATSMAILER_RCPTS: list[str] = []

MEDIA_ALLOW_REDIRECTS = False
FILES_STORE = None
IMAGES_STORE = None
# None leaves each of these to the pipeline's class attribute, which a subclass may change.
FILES_EXPIRES = None
FILES_URLS_FIELD = None
FILES_RESULT_FIELD = None
IMAGES_EXPIRES = None
IMAGES_URLS_FIELD = None
IMAGES_RESULT_FIELD = None
IMAGES_MIN_WIDTH = None
IMAGES_MIN_HEIGHT = None
IMAGES_THUMBS = None
