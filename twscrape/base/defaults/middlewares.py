"""Defaults for the downloader middlewares, the HTTP cache and AutoThrottle."""

from twscrape import __version__

_PACKAGE = "twscrape.downloader.middlewares"

DOWNLOADER_MIDDLEWARES: dict[str | type, int | None] = {}
DOWNLOADER_MIDDLEWARES_BASE = {
    f"{_PACKAGE}.offsite.OffsiteMiddleware": 50,
    f"{_PACKAGE}.robotstxt.RobotsTxtMiddleware": 100,
    f"{_PACKAGE}.httpauth.HttpAuthMiddleware": 300,
    f"{_PACKAGE}.downloadtimeout.DownloadTimeoutMiddleware": 350,
    f"{_PACKAGE}.defaultheaders.DefaultHeadersMiddleware": 400,
    f"{_PACKAGE}.useragent.UserAgentMiddleware": 500,
    f"{_PACKAGE}.retry.RetryMiddleware": 550,
    f"{_PACKAGE}.redirect.MetaRefreshMiddleware": 580,
    f"{_PACKAGE}.httpcompression.HttpCompressionMiddleware": 590,
    f"{_PACKAGE}.redirect.RedirectMiddleware": 600,
    f"{_PACKAGE}.cookies.CookiesMiddleware": 700,
    f"{_PACKAGE}.httpproxy.HttpProxyMiddleware": 750,
    f"{_PACKAGE}.stats.DownloaderStats": 850,
    f"{_PACKAGE}.httpcache.HttpCacheMiddleware": 900,
}

AUTOTHROTTLE_DEBUG = False
AUTOTHROTTLE_ENABLED = False
AUTOTHROTTLE_MAX_DELAY = 60.0
AUTOTHROTTLE_START_DELAY = 5.0
AUTOTHROTTLE_TARGET_CONCURRENCY = 1.0

COMPRESSION_ENABLED = True

COOKIES_DEBUG = False
COOKIES_ENABLED = True

DEFAULT_REQUEST_HEADERS = {
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language": "en",
}

DOWNLOADER_STATS = True

HTTPAUTH_DOMAIN = None
HTTPAUTH_PASS = ""
HTTPAUTH_USER = ""

HTTPCACHE_ALWAYS_STORE = False
HTTPCACHE_DBM_MODULE = "dbm"
HTTPCACHE_DIR = "httpcache"
HTTPCACHE_ENABLED = False
HTTPCACHE_EXPIRATION_SECS = 0
HTTPCACHE_GZIP = False
HTTPCACHE_IGNORE_HTTP_CODES: list[int] = []
HTTPCACHE_IGNORE_MISSING = False
HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS: list[str] = []
HTTPCACHE_IGNORE_SCHEMES = ["file"]
HTTPCACHE_POLICY = "twscrape.downloader.cache.DummyPolicy"
HTTPCACHE_STORAGE = "twscrape.downloader.cache.FilesystemCacheStorage"

HTTPPROXY_AUTH_ENCODING = "latin-1"
HTTPPROXY_ENABLED = True

METAREFRESH_ENABLED = True
METAREFRESH_IGNORE_TAGS = ["noscript"]
METAREFRESH_MAXDELAY = 100

REDIRECT_ENABLED = True
REDIRECT_MAX_TIMES = 20
REDIRECT_PRIORITY_ADJUST = 2

RETRY_AFTER_MAX = 300.0
RETRY_BACKOFF = 0.25
RETRY_BACKOFF_MAX = 10.0
RETRY_ENABLED = True
RETRY_EXCEPTIONS = [
    "twscrape.exceptions.CannotResolveHostError",
    "twscrape.exceptions.DownloadConnectionRefusedError",
    "twscrape.exceptions.DownloadFailedError",
    "twscrape.exceptions.DownloadTimeoutError",
    "twscrape.exceptions.ResponseDataLossError",
    "twisted.internet.error.ConnectionDone",
    "twisted.internet.error.ConnectError",
    "twisted.internet.error.ConnectionLost",
    OSError,
    "twscrape.exceptions.TunnelError",
]
RETRY_GIVE_UP_LOG_LEVEL = "ERROR"
RETRY_HTTP_CODES = [500, 502, 503, 504, 522, 524, 408, 429]
RETRY_PRIORITY_ADJUST = -1
RETRY_TIMES = 2

ROBOTSTXT_ALLOW_ON_SERVER_ERROR = False
ROBOTSTXT_CRAWL_DELAY = False
ROBOTSTXT_OBEY = False
ROBOTSTXT_PARSER = f"{_PACKAGE}.robotparsers.ProtegoRobotParser"
ROBOTSTXT_USER_AGENT = None

USER_AGENT = f"twscrape/{__version__}"
