"""Defaults for feeds."""

FEEDS: dict[str, dict[str, object]] = {}
FEED_URI = None
FEED_FORMAT = "jsonlines"
FEED_URI_PARAMS = None
FEED_STORE_EMPTY = True
FEED_TEMPDIR = None
FEED_REJECTS = "feed-rejects.jsonl"
FEED_RETRY_DELAYS = [1, 3, 9]
FEED_UNDELIVERED = "undelivered"

FEED_EXPORT_BATCH_ITEM_COUNT = 0
FEED_EXPORT_ENCODING = None
FEED_EXPORT_ESCAPE_FORMULAS = True
FEED_EXPORT_FIELDS = None
FEED_EXPORT_INDENT = 0

FEED_EXPORTERS: dict[str, str | type | None] = {}
FEED_EXPORTERS_BASE = {
    "json": "twscrape.feeds.JsonItemExporter",
    "jsonlines": "twscrape.feeds.JsonLinesItemExporter",
    "jsonl": "twscrape.feeds.JsonLinesItemExporter",
    "jl": "twscrape.feeds.JsonLinesItemExporter",
    "csv": "twscrape.feeds.CsvItemExporter",
    "xml": "twscrape.feeds.XmlItemExporter",
    "marshal": "twscrape.feeds.MarshalItemExporter",
    "pickle": "twscrape.feeds.PickleItemExporter",
    "parquet": "twscrape.feeds.exporters.parquet.ParquetItemExporter",
}

FEED_STORAGES: dict[str, str | type | None] = {}
FEED_STORAGES_BASE = {
    "": "twscrape.feeds.FileFeedStorage",
    "file": "twscrape.feeds.FileFeedStorage",
    "stdout": "twscrape.feeds.StdoutFeedStorage",
    "ftp": "twscrape.feeds.remote.FTPFeedStorage",
    "gs": "twscrape.feeds.remote.GCSFeedStorage",
    "s3": "twscrape.feeds.remote.S3FeedStorage",
}
