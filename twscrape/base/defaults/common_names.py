"""Settings that twscrape adds to Scrapy's, under names that projects may have given to settings of their own."""

# These exist only beside a pipeline that reads them.
of_pipelines = {
    "CLEAN_.*": ("CleanPipeline",),
    "REQUIRED_FIELDS|VALIDATE_FIELDS": ("ValidatePipeline",),
    "ITEM_KEY": ("DedupPipeline", "DatabasePipeline", "StorePipeline"),
    "DATABASE_.*": ("DatabasePipeline", "StorePipeline"),
    "MYSQL_.*": ("MySqlPipeline",),
}

# The engine reads these in any crawl, through ``shared_settings.ours``.
numbers = {"CHECKPOINT_INTERVAL", "RETRY_AFTER_MAX", "RETRY_BACKOFF", "RETRY_BACKOFF_MAX", "SHUTDOWN_TIMEOUT"}
switches = {"EXPECT_FIELDS", "EXPECT_ITEMS", "FAILED_PAGES", "FRONTIER_URL", "HTML_PARSER", "RUN_HISTORY"}
of_engine = numbers | switches

# Scrapy's media pipelines read these, but its settings lack them, so there ``setdefault`` gives them a value.
of_media = {"MEDIA_ALLOW_REDIRECTS", "IMAGES_MIN_HEIGHT", "IMAGES_MIN_WIDTH", "IMAGES_THUMBS"}
of_media |= {f"{kind}_{name}" for kind in ("FILES", "IMAGES") for name in ("EXPIRES", "RESULT_FIELD", "URLS_FIELD")}
