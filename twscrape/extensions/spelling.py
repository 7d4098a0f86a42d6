"""Points out a setting that nobody reads and whose name is nearly that of a real one."""

import logging
from collections.abc import Container
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from twscrape.base.readers import is_read
from twscrape.base.settings import SETTINGS_PRIORITIES, BaseSettings, iter_default_settings
from twscrape.extensions.wiring import Extension

logger = logging.getLogger("twscrape.extensions.spelling")

_KNOWN = {name for name, _ in iter_default_settings()}
_CLOSE_NAME = 0.85
_CLOSE_WORD = 0.66


class SpellingHints(Extension):
    _receivers = ("spider_opened",)

    def spider_opened(self) -> None:
        for name, meant in misspelt_settings(self.crawler.settings).items():
            logger.warning("The setting %s is unknown and has no effect. Did you mean %s?", name, meant)


def misspelt_settings(settings: BaseSettings, among: Container[object] | None = None) -> dict[str, str]:
    """Each suspect name, with the name that was probably meant. Ask once the components are imported."""
    unknown = (name for name in settings if isinstance(name, str) and name not in _KNOWN)
    guesses = {name: _nearest(name.upper()) for name in unknown if among is None or name in among}
    return {
        name: meant
        for name, meant in guesses.items()
        if meant and not _is_set_as_well(settings, meant, name) and not is_read(name)
    }


@lru_cache(maxsize=1024)
def _nearest(name: str) -> str | None:
    matches = get_close_matches(name, _KNOWN, cutoff=_CLOSE_NAME)
    return next((match for match in matches if _differs_by_a_slip(name, match)), None)


def _differs_by_a_slip(name: str, other: str) -> bool:
    """True of DELY for DELAY, but not of MIN for MAX, which is another word."""
    words, other_words = name.split("_"), other.split("_")
    odd = "".join(word for word in words if word not in other_words)
    other_odd = "".join(word for word in other_words if word not in words)
    return SequenceMatcher(None, odd, other_odd).ratio() >= _CLOSE_WORD


def _is_set_as_well(settings: BaseSettings, meant: str, name: str) -> bool:
    """One file that has both USER_AGENT and USER_AGENTS means both."""
    return settings.getpriority(meant) == settings.getpriority(name) == SETTINGS_PRIORITIES["project"]
