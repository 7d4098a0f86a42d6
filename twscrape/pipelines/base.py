"""What the four built-in pipelines share: how they are built and how they read their settings."""

import json
import logging
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from typing_extensions import Self

from twscrape.base import defaults
from twscrape.base.loading import load_object
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError

logger = logging.getLogger("twscrape.pipelines")


class BuiltInPipeline:
    """A pipeline that is set up after construction, so ``__init__`` is the subclass's own."""

    crawler: Crawler
    _noted: set[str]
    #: Replaces the crawl's settings for this class alone, so two of a kind can run together.
    custom_settings: ClassVar[Mapping[str, object]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = cls()
        pipeline.crawler, pipeline._noted = crawler, set()
        pipeline._configure(PipelineSettings(crawler.settings, cls.custom_settings))
        return pipeline

    def _configure(self, options: "PipelineSettings") -> None:
        raise NotImplementedError

    def _note(self, stat: str, message: str, *arguments: object) -> None:
        """Counts something, and warns of it the first time."""
        self.crawler.stats.inc_value(stat)
        if stat not in self._noted:
            self._noted.add(stat)
            extra = {"spider": self.crawler.spider}
            logger.warning(f"{message} More are counted under %s.", *arguments, stat, extra=extra)

    def open_spider(self, spider: Spider | None = None) -> object:
        return None

    def close_spider(self, spider: Spider | None = None) -> object:
        return None


class PipelineSettings:
    """One pipeline's settings, its own over the crawl's, given as Python values or as ``-s NAME=text``."""

    def __init__(self, settings: BaseSettings, overrides: Mapping[str, object]) -> None:
        self._settings = settings
        self._overrides = overrides

    def __getitem__(self, name: str) -> Any:
        return self._overrides[name] if name in self._overrides else self._setting(name)

    def _setting(self, name: str) -> object:
        return self._settings[name] if name in self._settings else getattr(defaults, name, None)

    def refusal(self, name: str, expected: str) -> ConfigurationError:
        return ConfigurationError(f"{name} must be {expected}, not {self[name]!r}")

    def text(self, name: str) -> str:
        if self[name] is None or not str(self[name]).strip():
            raise self.refusal(name, "some text")
        return str(self[name])

    def number(self, name: str, minimum: float) -> float:
        try:
            if minimum <= (number := float(self[name])) < math.inf:
                return number
        except (TypeError, ValueError):
            pass
        raise self.refusal(name, f"a number, {minimum} or more")

    def flag(self, name: str) -> bool:
        return BaseSettings({name: self[name]}).getbool(name)

    def names(self, name: str) -> tuple[str, ...]:
        """A list; as text, ``a,b`` or JSON."""
        value = self._parsed(name)
        if isinstance(value, (set, frozenset)):
            value = sorted(value)  # A set's order differs between processes.
        if not isinstance(value, Iterable) or not all(isinstance(v, str) for v in value):
            raise self.refusal(name, "a list of strings")
        return tuple(dict.fromkeys(value))

    def mapping(self, name: str) -> dict[str, Any]:
        """A dict; as text, ``a=x,b=y`` or JSON."""
        value = self._parsed(name)
        if isinstance(value, Mapping):
            return dict(value)
        try:
            pairs = (re.split(r"\s*[=:]\s*", pair, maxsplit=1) for pair in value)
            return {key: None if text == "None" else text for key, text in pairs}
        except (TypeError, ValueError):
            raise self.refusal(name, "a dict (as text: a=x,b=y or JSON)") from None

    def _parsed(self, name: str) -> Any:
        value = self[name]
        if not isinstance(value, str):
            return () if value is None else value
        if not value.lstrip().startswith(("[", "{")):
            return [part.strip() for part in value.split(",") if part.strip()]
        try:
            return json.loads(value)
        except ValueError:
            raise self.refusal(name, "valid JSON or separated by commas") from None


def load_callable(value: object, where: str, expected: str) -> Callable[..., object]:
    """Return a callable given as itself or by its dotted path."""
    problem = ""
    try:
        loaded: object = load_object(value) if isinstance(value, str) else value
        if callable(loaded):
            return loaded
    except (ImportError, NameError, ValueError) as error:
        problem = f" ({error})" if "." in str(value) else ""
    raise ConfigurationError(f"{where} must be {expected}, not {value!r}{problem}")


def is_blank(value: object) -> bool:
    """Is there nothing in this field? 0 and False are values."""
    if isinstance(value, (str, bytes)):
        return not value.strip()
    if isinstance(value, (list, tuple, set, frozenset)):
        return all(map(is_blank, value))
    return value is None or (isinstance(value, dict) and not value)
