"""Loads the class that a setting names."""

from typing import Any

from twscrape.base.loading import load_object
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError


def load_setting(settings: BaseSettings, name: str) -> Any:
    try:
        return load_object(settings[name])
    except (ImportError, NameError, TypeError, ValueError) as error:
        raise ConfigurationError(f"{name} names {settings[name]!r}, which cannot be loaded: {error}") from error
