"""Says which of the settings that a user chose have no effect, and why."""

import logging
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from twscrape.base.defaults import common_names
from twscrape.base.legacy import is_built_in
from twscrape.base.loading import component_priorities, load_if_present
from twscrape.base.readers import is_read
from twscrape.base.settings import BaseSettings, iter_default_settings
from twscrape.extensions.wiring import Extension

logger = logging.getLogger("twscrape.extensions.unsupported")

_COMPONENT_SETTINGS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS")
_NEVER_ON = re.compile("Telnet|WebService")
_DEFAULTS = dict(iter_default_settings())


def _is_changed(settings: BaseSettings, name: str) -> bool:
    value, default = settings[name], _DEFAULTS.get(name)
    if isinstance(default, bool) or name.endswith("_ENABLED"):
        return settings.getbool(name) != bool(default)
    return bool(value) and value != default


def _has_telnet_on(settings: BaseSettings, name: str) -> bool:
    return settings.getbool("TELNETCONSOLE_ENABLED") and bool(settings[name])


def _names_another_reactor(settings: BaseSettings, name: str) -> bool:
    installed = sys.modules.get("twisted.internet.reactor")
    return bool(installed and settings[name]) and type(installed) is not load_if_present(settings[name])


def _lacks_pipeline(*readers: str) -> Callable[[BaseSettings, str], bool]:
    def matters(settings: BaseSettings, name: str) -> bool:
        if name not in _DEFAULTS or not _is_changed(settings, name):
            return False
        if (settings.getpriority("ITEM_PIPELINES") or 0) > (settings.getpriority(name) or 0):
            return False  # One spider or command has chosen to do without.
        classes = map(load_if_present, component_priorities(settings, "ITEM_PIPELINES"))
        bases = [base for cls in classes for base in getattr(cls, "__mro__", ())]
        return not any(base.__name__ in readers and is_built_in(base) for base in bases)

    return matters


def _lacks_stats_mailer(settings: BaseSettings, name: str) -> bool:
    bases = (base for cls in component_priorities(settings, "EXTENSIONS") for base in getattr(cls, "__mro__", ()))
    return bool(settings[name]) and all(base.__name__ != "StatsMailer" for base in bases)


class _Lack(NamedTuple):
    names: str
    reason: str
    matters: Callable[[BaseSettings, str], bool] = _is_changed


_LACKS = (
    _Lack("TELNETCONSOLE_.*", "twscrape does not support the telnet console", _has_telnet_on),
    _Lack("STATSMAILER_RCPTS", "EXTENSIONS lacks scrapy.extensions.statsmailer.StatsMailer", _lacks_stats_mailer),
    _Lack("MEMDEBUG_NOTIFY", "nothing reads it, here or on Scrapy"),
    _Lack("AJAXCRAWL_ENABLED", "twscrape does not support the retired AJAX crawling scheme"),
    _Lack("HTTPX_HTTP2_ENABLED|DOWNLOADER_HTTPCLIENTFACTORY", "twscrape does not support other HTTP clients"),
    _Lack("LOG_VERSIONS", 'twscrape logs a fixed list; "twscrape version -v" has more'),
    _Lack("TWISTED_REACTOR_ENABLED", "twscrape does not support running without a reactor"),
    _Lack("TWISTED_REACTOR", "another reactor was installed first, and the crawl runs on it", _names_another_reactor),
    _Lack("REQUEST_FINGERPRINTER_IMPLEMENTATION", "twscrape's fingerprints are always those of Scrapy 2.7 and later"),
    _Lack("REDIRECT_MAX_METAREFRESH_DELAY", "it is now called METAREFRESH_MAXDELAY"),
    _Lack(
        "SCHEDULER_PRIORITY_QUEUE",
        "twscrape does not support other priority queues; its own takes turns among the hosts that have room",
    ),
    *(
        _Lack(names, f"ITEM_PIPELINES lacks twscrape.pipelines.{' or '.join(readers)}", _lacks_pipeline(*readers))
        for names, readers in common_names.of_pipelines.items()
        if not names.startswith("MYSQL")
    ),
)


class UnsupportedSettings(Extension):
    # Not sooner: the components that may read these settings themselves have to be imported first.
    _receivers = ("spider_opened",)

    def spider_opened(self) -> None:
        for _, complaint in ineffective_settings(self.crawler.settings):
            logger.warning("%s", complaint)


def ineffective_settings(settings: BaseSettings, among: Container[object] | None = None) -> Iterator[tuple[str, str]]:
    """Pairs of the name or path at fault, and a sentence. Settings that share a reason share the sentence."""
    by_reason = defaultdict(list)
    for name in settings if among is None else filter(among.__contains__, settings):
        if isinstance(name, str) and settings.getpriority(name) and (reason := _reason_against(settings, name)):
            by_reason[reason].append(name)
    for reason, names in by_reason.items():
        yield names[0], f"{', '.join(names)} {'has' if len(names) == 1 else 'have'} no effect: {reason}"
    for name in _COMPONENT_SETTINGS:
        yield from _vain_switches(name, settings[name])


def _reason_against(settings: BaseSettings, name: str) -> str | None:
    lack = next((lack for lack in _LACKS if re.fullmatch(lack.names, name)), None)
    return lack.reason if lack and lack.matters(settings, name) and not is_read(name) else None


def _vain_switches(name: str, table: object) -> Iterator[tuple[str, str]]:
    """Scrapy paths that are set to None and lead to none of our classes, so that the built-in stays on."""
    for path, number in table.items() if isinstance(table, BaseSettings) else ():
        is_scrapys = isinstance(path, str) and path.startswith("scrapy.") and not _NEVER_ON.search(path)
        if number is None and is_scrapys and not is_built_in(load_if_present(path)):
            advice = "Check its spelling, and that a script calls twscrape.compat.install()"
            yield path, f"{name} sets {path} to None, which switches nothing off. {advice}"
