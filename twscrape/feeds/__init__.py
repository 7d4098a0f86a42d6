"""Feeds: items written to files, standard output or a storage of the user's."""

from twscrape.feeds import exporters
from twscrape.feeds.commandline import feed_process_params_from_cli
from twscrape.feeds.exporters import *
from twscrape.feeds.extension import FeedExporter
from twscrape.feeds.merge import merge_feed_parts
from twscrape.feeds.options import ItemFilter, feed_complete_default_values_from_settings
from twscrape.feeds.postprocessing import Bz2Plugin, GzipPlugin, LZMAPlugin, PostProcessingManager
from twscrape.feeds.slot import FeedSlot
from twscrape.feeds.storage import BlockingFeedStorage, FeedStorageProtocol, FileFeedStorage, StdoutFeedStorage

__all__ = [
    "BlockingFeedStorage",
    "Bz2Plugin",
    "FeedExporter",
    "FeedSlot",
    "FeedStorageProtocol",
    "FileFeedStorage",
    "GzipPlugin",
    "ItemFilter",
    "LZMAPlugin",
    "PostProcessingManager",
    "StdoutFeedStorage",
    "feed_complete_default_values_from_settings",
    "feed_process_params_from_cli",
    "merge_feed_parts",
]
__all__ += exporters.__all__
