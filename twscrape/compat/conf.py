"""``scrapy.conf.settings``: those of the running command, which puts them here, or else the project's."""

from twscrape.base.project import get_project_settings
from twscrape.base.settings import Settings

settings: Settings


def __getattr__(name: str) -> Settings:
    if name != "settings":
        raise AttributeError(name)
    return get_project_settings()
