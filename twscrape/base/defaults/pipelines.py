"""Defaults for the pipelines area."""

# The dict settings are None, not {}, so that -s can give them as a=x,b=y as well as JSON.

CLEAN_FIELDS = None
CLEAN_CURRENCY_FIELDS = None
CLEAN_DECIMAL_SEPARATOR = None
CLEAN_IN_STOCK_PHRASES: list[str] = []
CLEAN_OUT_OF_STOCK_PHRASES: list[str] = []
CLEAN_BASE_URL = None
CLEAN_DATE_ORDER = None
CLEAN_TIMEZONE = None

REQUIRED_FIELDS: list[str] = []
VALIDATE_FIELDS = None

ITEM_KEY = None

DATABASE_URL = "sqlite:///items.db"
DATABASE_TABLE = "items"
DATABASE_COLUMNS = None
DATABASE_BATCH_SIZE = 200
DATABASE_FLUSH_INTERVAL = 1.0
DATABASE_OUTAGE_TIMEOUT = 120.0
DATABASE_REJECTS = "rejects.jsonl"
DATABASE_SAVED_ROWS = None

MYSQL_HOST = "localhost"
MYSQL_PORT = 3306
MYSQL_USER = None
MYSQL_PASSWORD = ""
MYSQL_DATABASE = None
MYSQL_OPTIONS = None
