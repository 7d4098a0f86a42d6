"""The built-in item pipelines: clean, validate, dedup, database."""

from twscrape.pipelines.clean import CleanPipeline
from twscrape.pipelines.database.pipeline import DatabasePipeline, MySqlPipeline
from twscrape.pipelines.dedup import DedupPipeline
from twscrape.pipelines.validate import ValidatePipeline

__all__ = [
    "CleanPipeline",
    "DatabasePipeline",
    "DedupPipeline",
    "MySqlPipeline",
    "ValidatePipeline",
]
