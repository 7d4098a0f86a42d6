"""Inspects a project without crawling: ``source`` reads its files, and ``project`` loads it as a crawl would."""
