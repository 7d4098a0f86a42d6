BOT_NAME = "bookstation"
SPIDER_MODULES = [f"{__package__}.spiders"]

LOG_LEVEL = "INFO"
DEFAULT_DROPITEM_LOG_LEVEL = "DEBUG"  # The ledger counts drops by reason, so they need no line each.
ROBOTSTXT_OBEY = True

ITEM_PIPELINES = {
    "twscrape.pipelines.CleanPipeline": 100,
    "twscrape.pipelines.ValidatePipeline": 200,
    "twscrape.pipelines.DedupPipeline": 300,
    "twscrape.pipelines.DatabasePipeline": 800,
}

# Clean: " £ 12.37 " becomes Decimal("12.37") and "£", and "0 in stock" becomes False.
CLEAN_FIELDS = {"title": "text", "author": "text", "price": "price", "in_stock": "availability"}
CLEAN_CURRENCY_FIELDS = {"price": "currency"}

# Validate: a book without a price is dropped.
REQUIRED_FIELDS = ["isbn", "title", "price"]

# Dedup: a book on offer is met twice. The key also makes a second run update rows, not add them.
ITEM_KEY = ["isbn"]

# Store: for MariaDB or MySQL, use "mysql://user:password@host:3306/database".
DATABASE_URL = "sqlite:///books.db"
DATABASE_TABLE = "books"

# Track: "twscrape changes" lists each run's new books, new prices and books that are gone.
DATABASE_TRACK_CHANGES = True
DATABASE_UNTRACKED_FIELDS = ["url"]  # It holds the shop's port, which "twscrape demo" picks afresh.

# Expect: a run that misses one of these exits 1, and leaves the stored books as they were.
RUN_HISTORY = "runs.db"
EXPECT_ITEMS = 1
EXPECT_MAX_FAILED = 0.1
EXPECT_MAX_DROPPED = 0.2
EXPECT_MAX_FALL = 0.3
