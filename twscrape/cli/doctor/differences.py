"""What behaves differently here, by the sign of it in a user's source."""

_SCRIPT = 'run this file with "twscrape exec python FILE", or call twscrape.compat.install() before it imports scrapy'
_IGNORED_BY_SCRAPY = "runs here, as on Scrapy 2.11; Scrapy 2.17 never calls it"
_NEVER_CALLED = "is never called: twscrape's {} is built differently"

# By the start of the name.
IMPORTS = {
    "scrapy.cmdline": _SCRIPT,
    "scrapy.crawler.CrawlerProcess": _SCRIPT,
    "scrapy.crawler.CrawlerRunner": _SCRIPT,
    "scrapy.crawler.AsyncCrawler": _SCRIPT,
    "scrapy.linkextractors.sgml": "SgmlLinkExtractor is the ordinary LinkExtractor here",
    "scrapy.contrib.linkextractors.sgml": "SgmlLinkExtractor is the ordinary LinkExtractor here",
    "scrapy.utils.trackref": "only subclasses of object_ref have a known age here; requests and items are just counted",
}

# An old hook, and the newer one that takes its place when a class has both.
OLD_HOOKS = {
    "start_requests": ("start", _IGNORED_BY_SCRAPY),
    "process_start_requests": ("process_start", _IGNORED_BY_SCRAPY),
    "from_settings": ("from_crawler", _IGNORED_BY_SCRAPY),
    "make_requests_from_url": ("start", "runs here, as on Scrapy 1; Scrapy 2.17 never calls it"),
}

# Private methods that people override.
UNCALLED_METHODS = {
    **dict.fromkeys(["_get_uri_params", "_start_new_batch"], _NEVER_CALLED.format("feed exporter")),
    **dict.fromkeys(["_mqpush", "_dqpush", "_dqpop", "_mq", "_dq"], _NEVER_CALLED.format("scheduler")),
}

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

SUBPROCESS = 'this starts Scrapy itself, unless the program runs under "twscrape exec"'
PATCHING = "assigning to {} changes only the alias; twscrape goes on using its own"
LOGGER_NAME = 'records are named "twscrape...", not "scrapy..."; set the level or filter on the logger instead'
