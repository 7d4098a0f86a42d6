"""What behaves differently here, by the sign of it in a user's source."""

_SCRIPT = 'run this file with "twscrape exec python FILE", or call twscrape.compat.install() before it imports scrapy'
_IGNORED_BY_SCRAPY = "runs here, as on Scrapy 2.11; Scrapy 2.17 never calls it"

# By the start of the name.
IMPORTS = {
    "scrapy.cmdline": _SCRIPT,
    "scrapy.crawler.CrawlerProcess": _SCRIPT,
    "scrapy.crawler.CrawlerRunner": _SCRIPT,
    "scrapy.crawler.AsyncCrawler": _SCRIPT,
    "scrapy.linkextractors.sgml": "SgmlLinkExtractor is the ordinary LinkExtractor here",
    "scrapy.contrib.linkextractors.sgml": "SgmlLinkExtractor is the ordinary LinkExtractor here",
    "scrapy.exporters.CsvItemExporter": "CSV escapes spreadsheet formulas, unless you pass escape_formulas=False",
    "scrapy.utils.trackref": "only subclasses of object_ref have a known age here; requests and items are just counted",
}

# An old hook, and the newer one that takes its place when a class has both.
OLD_HOOKS = {
    "start_requests": ("start", _IGNORED_BY_SCRAPY),
    "process_start_requests": ("process_start", _IGNORED_BY_SCRAPY),
    "from_settings": ("from_crawler", _IGNORED_BY_SCRAPY),
    "make_requests_from_url": ("start", "runs here, as on Scrapy 1; Scrapy 2.17 never calls it"),
}

# Scrapy's private methods and attributes that people override, and that nothing here uses.
UNUSED_INSIDES = """
    _get_uri_params _start_new_batch _close_slot _handle_store_success _handle_store_error _dqpush _dqpop _mq _dq
    _filter _set_referer _handle_encoding _logerror _robots_error _onsuccess _check_media_to_download
    _auto_detect_fun _signal_shutdown _signal_kill _graceful_stop_reactor _send_report _contextFactory
"""

# For a setting that is switched on.
SETTINGS = {
    "JOBDIR": "twscrape keeps a journal of its own in JOBDIR, and refuses a folder that Scrapy wrote",
    "FEEDS": "an item that a feed cannot hold makes the exit status 1, and CSV escapes spreadsheet formulas",
    "FEED_URI": "an item that a feed cannot hold makes the exit status 1, and CSV escapes spreadsheet formulas",
    "RETRY_TIMES": "retries wait, a little longer each time; RETRY_BACKOFF = 0 retries at once",
}

# For a setting that is left alone.
DEFAULTS = {
    "USER_AGENT": "USER_AGENT is not set, so sites see twscrape's name and not Scrapy's",
    "DOWNLOAD_VERIFY_CERTIFICATES": "certificates are verified; DOWNLOAD_VERIFY_CERTIFICATES = False skips that",
}

DJANGO = (
    "Django's ORM raises SynchronousOnlyOperation under the asyncio reactor. Call it through sync_to_async or "
    "deferToThread, or set TWISTED_REACTOR = None"
)
UNUSED_INSIDE = "{} has no effect: twscrape's class is built differently, and does not use it"
SUBPROCESS = 'this starts Scrapy itself, unless the program runs under "twscrape exec"'
LOGGER_NAME = 'records are named "twscrape...", not "scrapy..."; set the level or filter on the logger instead'
