"""Scrapy's defaults for what twscrape lacks or does another way. Projects and plugins read them."""

AJAXCRAWL_ENABLED = False
DEFAULT_ITEM_CLASS = "scrapy.item.Item"
DOWNLOADER_HTTPCLIENTFACTORY = "scrapy.core.downloader.webclient.ScrapyHTTPClientFactory"
HTTPX_HTTP2_ENABLED = False
REQUEST_FINGERPRINTER_IMPLEMENTATION = "2.7"
TWISTED_REACTOR_ENABLED = True

LOG_VERSIONS = ["lxml", "libxml2", "cssselect", "parsel", "w3lib", "Twisted"]
LOG_VERSIONS += ["Python", "pyOpenSSL", "cryptography", "Platform"]

SCHEDULER_PRIORITY_QUEUE = "scrapy.pqueues.DownloaderAwarePriorityQueue"

MEMDEBUG_NOTIFY: list[str] = []

TELNETCONSOLE_ENABLED = 1
TELNETCONSOLE_HOST = "127.0.0.1"
TELNETCONSOLE_PORT = [6023, 6073]
TELNETCONSOLE_USERNAME = "scrapy"
TELNETCONSOLE_PASSWORD = None
