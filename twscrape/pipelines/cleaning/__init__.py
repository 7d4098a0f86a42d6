"""Readers of untidy scraped text. No I/O."""
