"""Defaults for download slots, handlers and the HTTP client."""

DOWNLOADER = "twscrape.downloader.Downloader"

CONCURRENT_REQUESTS = 16
CONCURRENT_REQUESTS_PER_DOMAIN = 8
CONCURRENT_REQUESTS_PER_IP = 0
DOWNLOAD_DELAY = 0
RANDOMIZE_DOWNLOAD_DELAY = True
DOWNLOAD_SLOTS: dict[str, dict[str, float]] = {}
HOST_PAUSE_MAX = None

DOWNLOAD_HANDLERS: dict[str, str | None] = {}
DOWNLOAD_HANDLERS_BASE = {
    "data": "twscrape.downloader.handlers.local.DataURIDownloadHandler",
    "file": "twscrape.downloader.handlers.local.FileDownloadHandler",
    "ftp": "twscrape.downloader.handlers.ftp.FTPDownloadHandler",
    "http": "twscrape.downloader.handlers.http11.HTTP11DownloadHandler",
    "https": "twscrape.downloader.handlers.http11.HTTP11DownloadHandler",
}

DOWNLOAD_TIMEOUT = 180
DOWNLOAD_MAXSIZE = 1024 * 1024 * 1024
DOWNLOAD_WARNSIZE = 32 * 1024 * 1024
DOWNLOAD_FAIL_ON_DATALOSS = True
DOWNLOAD_BIND_ADDRESS = None
DOWNLOAD_MAX_IDLE_CONNECTIONS = None

DOWNLOAD_VERIFY_CERTIFICATES = True
DOWNLOAD_CA_CERTIFICATES = None
DOWNLOAD_TLS_MIN_VERSION = None
DOWNLOAD_TLS_MAX_VERSION = None
DOWNLOADER_CLIENT_TLS_CIPHERS = "DEFAULT"
DOWNLOADER_CLIENT_TLS_METHOD = "TLS"
DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING = False
DOWNLOADER_CLIENTCONTEXTFACTORY = "twscrape.downloader.contextfactory.ScrapyClientContextFactory"

FTP_USER = "anonymous"
FTP_PASSWORD = "guest"
FTP_PASSIVE_MODE = True

DNSCACHE_ENABLED = True
DNSCACHE_SIZE = 10000
DNS_TIMEOUT = 60
DNS_RESOLVER = "twscrape.downloader.resolver.CachingThreadedResolver"
TWISTED_DNS_RESOLVER = DNS_RESOLVER
