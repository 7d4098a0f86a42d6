"""Tells a setting that is meant for twscrape from a project's own of the same name."""

import logging
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from twscrape.base import defaults
from twscrape.base.defaults import common_names
from twscrape.base.loading import component_classes
from twscrape.base.readers import looks_up, sources_that_read
from twscrape.base.settings import SETTINGS_PRIORITIES, BaseSettings

logger = logging.getLogger("twscrape.settings")

PREFIX = "TWSCRAPE_"
LEFT_ALONE = "{0} is taken for the project's own setting, so twscrape ignores it. Ours is also called " + PREFIX + "{0}"

_BEAUTIFUL_SOUPS_PARSERS = ("html.parser", "html5lib", "lxml-xml", "xml")
_REDIS_SCHEMES = ("redis:", "rediss:", "unix:")
_COMPONENTS = ("DOWNLOADER_MIDDLEWARES", "EXTENSIONS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES")


def ours(settings: BaseSettings) -> BaseSettings:
    """For reading the names in ``common_names.of_engine``."""
    return _Ours(settings)


def our_name(settings: BaseSettings, name: str) -> str:
    """The name under which to give twscrape's setting a value, leaving a project's own as it is."""
    return PREFIX + name if _is_chosen(settings, PREFIX + name) or is_projects_own(settings, name) else name


def is_projects_own(settings: BaseSettings, name: str) -> bool:
    """Whether the project has set the name for its own code. Code that mentions twscrape means ours."""
    value = settings[name]
    if not _is_chosen(settings, name) or value is None or (name in common_names.numbers and _is_number(value)):
        return False
    if name == "FRONTIER_URL" and (not value or str(value).strip().lower().startswith(_REDIS_SCHEMES)):
        return False
    if name == "HTML_PARSER" and value in _BEAUTIFUL_SOUPS_PARSERS:
        return True
    for table in _COMPONENTS:
        with suppress(Exception):  # Building the components will report it.
            component_classes(settings, table)
    return any("twscrape" not in source.lower() and looks_up(source, name) for source in sources_that_read(name))


class _Ours(BaseSettings):
    def __init__(self, settings: BaseSettings) -> None:
        super().__init__()
        self._settings = settings

    def __getitem__(self, opt_name: Hashable) -> Any:
        settings, name = self._settings, str(opt_name)
        if _is_chosen(settings, PREFIX + name):
            return settings[PREFIX + name]
        if settings.getpriority(name) and not self._is_claimed(name):
            return settings[name]
        if PREFIX + name in settings:
            return settings[PREFIX + name]
        return getattr(defaults, name) if settings.getpriority(name) != 0 else settings[name]

    def _is_claimed(self, name: str) -> bool:
        claims = self._settings.claims
        if name not in claims:
            claims[name] = is_projects_own(self._settings, name)
            if claims[name]:
                logger.warning(LEFT_ALONE.format(name))
        return claims[name]


def _is_chosen(settings: BaseSettings, name: str) -> bool:
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["command"]


def _is_number(value: Any) -> bool:
    with suppress(TypeError, ValueError):
        return float(value) >= 0
    return False
