import re

import pytest

from tests.docs.pages import rows, text_of
from twscrape.base.loading import load_object

PAGE = "docs/limits.md"
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
LIMITS = {
    "A response's headers, interim answers and trailers together": "downloader.client.parser.MAX_HEAD_SIZE",
    "A chunk's size line": "downloader.client.parser.MAX_CHUNK_LINE_SIZE",
    "Layers of compression": "downloader.middlewares.httpcompression._MAX_LAYERS",
    "robots.txt": "downloader.middlewares.robotstxt._MAX_PARSED_BYTES",
    "Seconds of a `Crawl-delay`": "downloader.middlewares.robotstxt._MAX_CRAWL_DELAY",
    "Hosts whose answers are remembered": "downloader.hosts.watch.MAX_HOSTS",
    "Characters searched for a meta refresh, and bytes for a `<base>` outside HTML": "http.pages._HEAD_LENGTH",
    "Nesting of a page on [`html5`](selectors.md)": "http.trees.MAX_HTML5_DEPTH",
    'Queries that `HTML_PARSER = "compare"` lists': "http.trees.MAX_DIFFERENCES",
    "Times that a CSV file is read again after unclosed quotes": "spiders.csv_rows._MAX_READINGS",
    "The body of a request to [the page](service.md)": "service.web.server.MAX_BODY",
    "Connections to the page": "service.web.server.MAX_CONNECTIONS",
    "Runs of a spider on the page": "service.web.reports.MAX_RUNS",
    "Fields of a run, on the page and in the metrics": "service.web.reports.MAX_FIELDS",
    "Failed pages, and changes, that the page lists for a run": "service.web.reports.MAX_LISTED",
    "Nesting of a database value": "base.values.MAX_NESTING",
    "Characters in a JSON-LD script": "http.jsonld.MAX_SCRIPT_LENGTH",
    "Characters read as a number, availability or date": "pipelines.cleaning.text._MAX_LENGTH",
    "Bits in a database integer": "pipelines.database.values._MAX_INT_BITS",
    "Characters in a PostgreSQL row": "pipelines.database.postgresql.table.MAX_STATEMENT_CHARACTERS",
    "A file for `replay`": "pipelines.database.records.MAX_FILE_SIZE",
    "Columns of a CSV feed": "feeds.exporters.csv.MAX_COLUMNS",
    "Nesting in an XML feed": "feeds.exporters.xml.MAX_DEPTH",
    "Columns of a Parquet feed": "feeds.exporters.parquet.MAX_COLUMNS",
    "Nesting in a Parquet feed": "feeds.exporters.parquet_values.MAX_DEPTH",
    "Bits in a Parquet integer": "feeds.exporters.parquet_values.MAX_INT_BITS",
    "A Parquet row": "feeds.exporters.parquet.MAX_ROW_SIZE",
    "Digits in a Parquet column of decimals": "feeds.exporters.parquet_columns.MAX_DIGITS",
    "Keys in a Parquet column of dicts": "feeds.exporters.parquet_columns.MAX_STRUCT_KEYS",
    "Nesting in a job's request or `spider.state`": "job.values._MAX_DEPTH",
    "A job's stored request": "job.requests.MAX_SIZE",
    "Hosts among which a job's priorities hold": "job.journal.backlog.MAX_HOSTS_IN_LINE",
    "`--workers`": "cli.command._MAX_WORKERS",
    "Restarts of one worker": "cli.workers.children._MAX_RESTARTS",
    "Reasons for drops, or for errors, in the ledger": "base.ledger._MAX_REASONS",
}
VERSIONS = {
    "A job's journal": "job.journal.folder.VERSION",
    "A stored request": "job.requests.VERSION",
    "A job's feed positions, and its spools": "feeds.resume.VERSION",
    "The label of an undelivered file": "feeds.delivery.VERSION",
    "A shared crawl in Redis": "job/redis/frontier.lua",
    "The HTTP cache": "downloader.cache.storages._FORMAT_VERSION",
    "Failed pages": "job.failed_pages.VERSION",
    "The run history": "quality.history.VERSION",
    "The webhook's message": "quality.webhook.VERSION",
    "Rejects and saved rows": "base.rejects.VERSION",
    "Tracked changes": "pipelines.database.changes.format.FORMAT",
    "Rows held until a run's verdict": "pipelines.database.holding.FORMAT",
    "A table that twscrape created": "pipelines.database.table.FORMAT",
    "`--stats-json`": "cli.summary._FORMAT_VERSION",
}


def in_the_code(place):
    if place.endswith(".lua"):
        return int(re.search(r"local VERSION = (\d+)", text_of(f"twscrape/{place}"))[1])
    return load_object(f"twscrape.{place}")


def amount(cell):
    number, _, unit = cell.partition(" ")
    return int(number.replace(",", "")) * UNITS[unit]


@pytest.mark.parametrize(("table", "places"), [("What", LIMITS), ("Format", VERSIONS)], ids=["limits", "versions"])
def test_the_figures_are_the_codes(table, places):
    stated = {label: amount(cell) for label, cell, _ in rows(PAGE, table) if cell[0].isdigit()}
    assert stated == {label: in_the_code(place) for label, place in places.items()}
