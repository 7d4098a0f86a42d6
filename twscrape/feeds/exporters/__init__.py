"""Item exporters, which feeds use and which also work alone on any binary file."""

from twscrape.feeds.exporters.base import BaseItemExporter
from twscrape.feeds.exporters.csv import CsvItemExporter
from twscrape.feeds.exporters.json import JsonItemExporter, JsonLinesItemExporter, ScrapyJSONEncoder
from twscrape.feeds.exporters.python import (
    MarshalItemExporter,
    PickleItemExporter,
    PprintItemExporter,
    PythonItemExporter,
)
from twscrape.feeds.exporters.xml import XmlItemExporter

__all__ = [
    "BaseItemExporter",
    "CsvItemExporter",
    "JsonItemExporter",
    "JsonLinesItemExporter",
    "MarshalItemExporter",
    "PickleItemExporter",
    "PprintItemExporter",
    "PythonItemExporter",
    "ScrapyJSONEncoder",
    "XmlItemExporter",
]
