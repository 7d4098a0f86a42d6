"""Defaults for the engine, the Scraper and logging."""

ADDONS: dict[str | type, int] = {}
BOT_NAME = "scrapybot"

TWISTED_REACTOR: str | None = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
ASYNCIO_EVENT_LOOP = None
REACTOR_THREADPOOL_MAXSIZE = 10
SHUTDOWN_TIMEOUT = 60.0
WAIT_WARNING_SECONDS = 30.0

CONCURRENT_ITEMS = 100
SCRAPER_SLOT_MAX_ACTIVE_SIZE = 5_000_000
SCRAPER_MAX_ITEMS_IN_FLIGHT = 2_000
START_MAX_WAITING_REQUESTS = 10_000
WARN_ON_GENERATOR_RETURN_VALUE = True

ITEM_PROCESSOR = "twscrape.scraper.ItemPipelineManager"
ITEM_PIPELINES: dict[str | type, int] = {}
ITEM_PIPELINES_BASE: dict[str | type, int] = {}
DEFAULT_DROPITEM_LOG_LEVEL = "WARNING"

REQUEST_FINGERPRINTER_CLASS = "twscrape.http.fingerprint.RequestFingerprinter"

STATS_CLASS = "twscrape.base.stats.MemoryStatsCollector"
STATS_DUMP = True

LOG_ENABLED = True
LOG_LEVEL = "DEBUG"
LOG_FILE = None
LOG_FILE_APPEND = True
LOG_ENCODING = "utf-8"
LOG_FORMAT = "%(asctime)s [%(name)s] %(levelname)s: %(message)s"
LOG_DATEFORMAT = "%Y-%m-%d %H:%M:%S"
LOG_FORMATTER = "twscrape.base.logformatter.LogFormatter"
LOG_SHORT_NAMES = False
LOG_STDOUT = False
