"""Defaults for the service and its web page."""

SERVICE_SCHEDULE = None  # Not {}, which would refuse a project's own setting of another type.
SERVICE_MAX_CRAWLS = 0
SERVICE_STALL_SECONDS = 600.0

WEB_TOKEN_FILE = ".twscrape-token"
