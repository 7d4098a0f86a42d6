"""Shows how a crawl is doing, and what holds it back."""

from twscrape.extensions.progress.extension import Progress

__all__ = ["Progress"]
