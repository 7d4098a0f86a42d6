"""Turns responses into items and follow-up requests. Opens no socket."""

from twscrape.scraper.chain import MutableAsyncChain
from twscrape.scraper.onion import SpiderMiddlewareManager
from twscrape.scraper.pipeline_manager import ItemPipelineManager
from twscrape.scraper.scraper import Scraper
from twscrape.scraper.slot import Slot

__all__ = ["ItemPipelineManager", "MutableAsyncChain", "Scraper", "Slot", "SpiderMiddlewareManager"]
