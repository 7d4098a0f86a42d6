"""Feeds: items written to files, standard output or a storage of the user's."""

from twscrape.feeds.commandline import feed_process_params_from_cli
from twscrape.feeds.exporters import (
    BaseItemExporter,
    CsvItemExporter,
    JsonItemExporter,
    JsonLinesItemExporter,
    MarshalItemExporter,
    PickleItemExporter,
    PprintItemExporter,
    PythonItemExporter,
    ScrapyJSONEncoder,
    XmlItemExporter,
)
from twscrape.feeds.extension import FeedExporter
from twscrape.feeds.merge import merge_feed_parts
from twscrape.feeds.options import ItemFilter, feed_complete_default_values_from_settings
from twscrape.feeds.postprocessing import Bz2Plugin, GzipPlugin, LZMAPlugin, PostProcessingManager
from twscrape.feeds.slot import FeedSlot
from twscrape.feeds.storage import BlockingFeedStorage, FeedStorageProtocol, FileFeedStorage, StdoutFeedStorage

__all__ = [
    "BaseItemExporter",
    "BlockingFeedStorage",
    "Bz2Plugin",
    "CsvItemExporter",
    "FeedExporter",
    "FeedSlot",
    "FeedStorageProtocol",
    "FileFeedStorage",
    "GzipPlugin",
    "ItemFilter",
    "JsonItemExporter",
    "JsonLinesItemExporter",
    "LZMAPlugin",
    "MarshalItemExporter",
    "PickleItemExporter",
    "PostProcessingManager",
    "PprintItemExporter",
    "PythonItemExporter",
    "ScrapyJSONEncoder",
    "StdoutFeedStorage",
    "XmlItemExporter",
    "feed_complete_default_values_from_settings",
    "feed_process_params_from_cli",
    "merge_feed_parts",
]
