"""Defaults for the command line and for watching a crawl."""

COMMANDS_MODULE = ""
NEWSPIDER_MODULE = ""
TEMPLATES_DIR = None
EDITOR = "vi"
FORCE_CRAWLER_PROCESS = False

LIVE_DISPLAY = False  # The commands that crawl turn it on when they run on a terminal.
BLOCKED_REACTOR_WARNING_SECONDS = 1.0
