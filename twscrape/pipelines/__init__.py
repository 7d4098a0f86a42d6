"""The built-in item pipelines: clean, validate, dedup, database; and the base class for a store of your own."""

from twscrape.pipelines.clean import CleanPipeline
from twscrape.pipelines.database.errors import BadRow, Unavailable
from twscrape.pipelines.database.pipeline import DatabasePipeline, MySqlPipeline
from twscrape.pipelines.database.store import StorePipeline
from twscrape.pipelines.dedup import DedupPipeline
from twscrape.pipelines.validate import ValidatePipeline

__all__ = [
    "BadRow",
    "CleanPipeline",
    "DatabasePipeline",
    "DedupPipeline",
    "MySqlPipeline",
    "StorePipeline",
    "Unavailable",
    "ValidatePipeline",
]
