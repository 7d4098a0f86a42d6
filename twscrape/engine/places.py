"""Puts a spider's name into the settings that say where its crawl keeps things."""

import re
from pathlib import Path

from twscrape.base.settings import Settings

PLACEHOLDER = "%(name)s"

_FILES = ("FAILED_PAGES", "TWSCRAPE_FAILED_PAGES", "DATABASE_REJECTS", "DATABASE_SAVED_ROWS", "FEED_REJECTS")
_SETTINGS = ("JOBDIR", "FRONTIER_NAME", *_FILES)
_NOT_IN_FILE_NAMES = re.compile(r'^\.|[\x00-\x1f/\\:*?"<>|%]')


def name_places(settings: Settings, name: str) -> None:
    for setting in _SETTINGS:
        template = str(settings[setting])
        if PLACEHOLDER in template and not (setting == "JOBDIR" and holds_job_of(Path(template), name)):
            settings.set(setting, template.replace(PLACEHOLDER, file_name(name)), settings.getpriority(setting) or 0)


def file_name(name: str) -> str:
    """Different for different names."""
    return _NOT_IN_FILE_NAMES.sub(lambda found: f"%{ord(found[0]):02X}", name)


def holds_job_of(folder: Path, spider: str) -> bool:
    """Version 0.1 took the placeholder literally, and gave a service's one JOBDIR to its first spider."""
    from twscrape.job.journal.folder import owner_of  # A crawl in memory does not load SQLite.

    return owner_of(folder) == spider
