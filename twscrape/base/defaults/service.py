"""Defaults for the service and its web page."""

SERVICE_SCHEDULE: dict[str, dict[str, object]] = {}  # A table, so it stays out of the log with its passwords.
SERVICE_MAX_CRAWLS = 0
SERVICE_STALL_SECONDS = 600.0

WEB_TOKEN_FILE = ".twscrape-token"
