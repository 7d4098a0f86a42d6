"""What shows when a project's settings, spiders and components are imported. Nothing is built or started."""

import os
import sys
import traceback
from collections.abc import Container, Hashable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from copy import copy
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import NoReturn
from unittest.mock import patch

from twscrape.base.defaults import common_names
from twscrape.base.extras import require_extra
from twscrape.base.legacy import is_built_in, overrides
from twscrape.base.loading import load_if_present, load_object
from twscrape.base.project import ENVVAR, closest_scrapy_cfg, get_project_settings
from twscrape.base.settings import BaseSettings, Settings, SettingsAttribute, iter_default_settings
from twscrape.base.shared_settings import LEFT_ALONE, is_projects_own, ours
from twscrape.base.text import hide_password
from twscrape.cli.doctor import differences
from twscrape.cli.doctor.findings import Finding, Place, Severity
from twscrape.cli.doctor.named import NamedModules
from twscrape.cli.doctor.source import SourceFile
from twscrape.engine import Crawler
from twscrape.engine.reactors import ASYNCIO_REACTOR, install_on_import
from twscrape.exceptions import ConfigurationError
from twscrape.extensions.spelling import misspelt_settings
from twscrape.extensions.unsupported import ineffective_settings
from twscrape.http.trees import has_html5, parser_named
from twscrape.spiders import Spider, iter_spider_classes

_PATHS_AS_KEYS = ("ADDONS", "DOWNLOADER_MIDDLEWARES", "EXTENSIONS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES")
_PATHS_AS_VALUES = ("DOWNLOAD_HANDLERS", "FEED_EXPORTERS", "FEED_STORAGES")
_SINGLE_PATHS = [
    name for name, value in iter_default_settings() if str(value).startswith(("twscrape.", "twisted.internet.asyncio"))
]
_EXTRAS = {"s3": "s3", "gs": "gcs"}
_THREAD_CALLS = ("sync_to_async", "deferToThread")
_TRY_HTML5 = (
    'HTML_PARSER = "html5" parses faster, and as browsers do. '
    "One crawl with -s HTML_PARSER=compare lists the queries that it would answer differently"
)


class _StartsACrawl(BaseException):
    """Not an Exception, which ``cmdline.execute`` would report as its own failure."""


class Project:
    """Loads the project of the current folder. ``findings`` then has what was wrong."""

    def __init__(self, sources: Mapping[Path, SourceFile]) -> None:
        self.findings: dict[Finding, None] = {}
        self.named = NamedModules(sources)
        self._said_of_settings: set[tuple[Severity, str]] = set()
        self._sources = sources
        self._settings_file = Path(closest_scrapy_cfg() or ENVVAR)
        self._files_that_failed: set[Path] = set()
        # A module that starts a crawl as it is imported is stopped there, and what it prints is not our report.
        no_crawling = patch.object(Crawler, "crawl", _refuse_to_crawl)
        with no_crawling, redirect_stdout(sys.stderr), self._reporting(Place(self._settings_file, 1)):
            self._load()

    def files_in_use(self) -> set[Path | None]:
        return {*self._files_that_failed, *self.named.files, *map(_file_of, list(sys.modules.values()))}

    def _load(self) -> None:
        settings = get_project_settings()
        install_on_import(settings)
        self._settings_file = _file_of(sys.modules.get(os.environ.get(ENVVAR, ""))) or self._settings_file
        modules = [module for name in settings.getlist("SPIDER_MODULES") for module in self._import_all(name, settings)]
        for name in filter(None, [settings["COMMANDS_MODULE"]]):
            list(self._import_all(name, settings))
        self._check_settings(settings, self._settings_file, _changed(settings, Settings()))
        for name, difference in differences.DEFAULTS.items():
            if not settings.getpriority(name):
                self._add(Place(self._settings_file, 1), Severity.NOTE, difference)
        if has_html5() and not settings.getpriority("HTML_PARSER"):
            self._add(Place(self._settings_file, 1), Severity.NOTE, _TRY_HTML5)
        for module in modules:
            for spider in iter_spider_classes(module):
                self._check_spider(spider, settings, _file_of(module) or self._settings_file)
        self._check_django(settings)

    def _import_all(self, name: str, settings: Settings) -> Iterator[ModuleType]:
        """Unlike the spider loader, goes on after a module that fails."""
        module = None
        level = Severity.WARNING if settings.getbool("SPIDER_LOADER_WARN_ONLY") else Severity.ERROR
        with self._reporting(self._place_of(name, self._settings_file), level):
            module = import_module(name)
        if module:
            yield module
            for child in iter_modules(getattr(module, "__path__", [])):
                yield from self._import_all(f"{name}.{child.name}", settings)

    def _check_spider(self, spider: type[Spider], project: Settings, file: Path) -> None:
        """Only what it changes is checked, since thousands of spiders may inherit the rest."""
        is_custom = overrides(spider, Spider, "update_settings")
        if not spider.custom_settings and not is_custom:
            return
        with self._reporting(self._place_of("custom_settings", file)):
            settings = project.copy() if is_custom else _copy_for(project, BaseSettings(spider.custom_settings))
            spider.update_settings(settings)
            self._check_settings(settings, file, _changed(settings, project))

    def _check_django(self, settings: Settings) -> None:
        if settings["TWISTED_REACTOR"] != ASYNCIO_REACTOR or os.environ.get("DJANGO_ALLOW_ASYNC_UNSAFE"):
            return
        used = self.files_in_use()
        sources = [source for file, source in self._sources.items() if file in used]
        places = [Place(source.path, source.django_line) for source in sources if source.django_line]
        if places or "django.db.models" in sys.modules:
            uses_threads = any(word in source.lines for source in sources for word in _THREAD_CALLS)
            level = Severity.NOTE if uses_threads else Severity.WARNING
            self._add(min(places, default=Place(self._settings_file, 1)), level, differences.DJANGO)

    def _check_settings(self, settings: Settings, file: Path, chosen: set[Hashable]) -> None:
        for name, path in _components(settings, chosen):
            self._check_component(path, self._place_of(path if isinstance(path, str) else name, file, name), name)
        for each in chosen:
            self.named.follow(settings[each])
        for name in common_names.of_engine.intersection(chosen):
            self._check_common_name(settings, name, self._place_of(name, file))
        for name, extra in _extras_needed(settings):
            with self._reporting(self._place_of(name, file), about=f"{name}: "):
                require_extra(extra)
        for name, unknown in _unknown_formats(settings):
            self._add(self._place_of(unknown, file, name), Severity.ERROR, f"{name}: unknown feed format {unknown!r}")
        for name, complaint in ineffective_settings(settings, chosen):
            self._add(self._place_of(name, file), Severity.WARNING, complaint)
        for name, meant in misspelt_settings(settings, chosen).items():
            self._add(self._place_of(name, file), Severity.WARNING, f"{name} is unknown. Did you mean {meant}?")
        for name, difference in differences.SETTINGS.items():
            if name in chosen and settings[name]:
                self._add(self._place_of(name, file), Severity.NOTE, difference)

    def _check_common_name(self, settings: Settings, name: str, place: Place) -> None:
        if is_projects_own(settings, name):
            self._add(place, Severity.NOTE, LEFT_ALONE.format(name))
        elif name == "HTML_PARSER":
            with self._reporting(place):
                parser_named(ours(settings)[name])

    def _check_component(self, path: str | type, place: Place, setting: str) -> None:
        # A handler or a storage fails only the requests and feeds of its own scheme.
        level = Severity.WARNING if setting in _PATHS_AS_VALUES else Severity.ERROR
        with self._reporting(place, level, f"{setting}: "):
            component = load_object(path)
            if getattr(component, "__module__", "") == "twscrape.compat.absent":
                self._add(place, Severity.WARNING, component.lack)
            elif extra := getattr(component, "needs_extra", None):
                require_extra(extra)

    def _place_of(self, word: str, file: Path, otherwise: str = "") -> Place:
        """Where a setting or a path stands: in that file, in the settings module, or in one that they import."""
        near = [self._sources[each] for each in (file, self._settings_file) if each in self._sources]
        for each in filter(None, (word, otherwise)):
            source = next((source for source in near if each in source.lines), None) or self._first_with.get(each)
            if source:
                return Place(source.path, source.lines[each])
        return Place(file, 1)

    @cached_property
    def _first_with(self) -> dict[str, SourceFile]:
        return {word: source for source in reversed(list(self._sources.values())) for word in source.lines}

    @contextmanager
    def _reporting(self, place: Place, level: Severity = Severity.ERROR, about: str = "") -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit, _StartsACrawl) as error:
            level = Severity.WARNING if isinstance(error, _StartsACrawl) else level
            trail = [each for each in _trail(error) if each.file in self._sources]
            if level is Severity.ERROR:
                self._files_that_failed.update(each.file for each in trail)
            kind = (
                ""
                if isinstance(error, ImportError | ConfigurationError | _StartsACrawl)
                else f"{type(error).__name__}: "
            )
            self._add(trail[-1] if trail else place, level, f"{'' if trail else about}{kind}{error}")

    def _add(self, place: Place, level: Severity, message: str) -> None:
        """Once, although every spider inherits the project's settings."""
        finding = Finding(place, level, hide_password(message))
        if finding not in self.findings and (level, finding.message) not in self._said_of_settings:
            self.findings[finding] = None
            if place.file == self._settings_file:
                self._said_of_settings.add((level, finding.message))


def _copy_for(project: Settings, edits: BaseSettings) -> Settings:
    """Shares with the project all but the settings that are about to be set."""
    twin = copy(project)
    twin.claims = {}
    twin.attributes = project.attributes | {name: copy(project.attributes[name]) for name in edits if name in project}
    return twin


def _changed(settings: Settings, before: Settings) -> set[Hashable]:
    old = before.attributes
    return {
        name for name, new in settings.attributes.items() if new is not old.get(name) and _differs(new, old.get(name))
    }


def _differs(attribute: SettingsAttribute, before: SettingsAttribute | None) -> bool:
    """A table may have been edited in place, which leaves its priority as it was."""
    if before is None or attribute.priority != before.priority:
        return True
    is_table = isinstance(attribute.value, BaseSettings) and isinstance(before.value, BaseSettings)
    return is_table and attribute.value.attributes.keys() != before.value.attributes.keys()


def _components(settings: BaseSettings, names: Container[Hashable]) -> Iterator[tuple[str, str | type]]:
    """Each of those settings that the user made name a class, with the path."""
    for name in filter(names.__contains__, _PATHS_AS_KEYS):
        table = settings[name]
        yield from ((name, path) for path in table if isinstance(table, list | tuple) or table[path] is not None)
    for name in filter(names.__contains__, _PATHS_AS_VALUES):
        yield from ((name, path) for path in settings.getdict(name).values() if path)
    for name in filter(names.__contains__, _SINGLE_PATHS):
        # A referrer policy may be given by its plain name.
        if settings.getpriority(name) and "." in str(settings[name]):
            yield name, settings[name]


def _extras_needed(settings: BaseSettings) -> Iterator[tuple[str, str]]:
    """Each setting that uses a built-in format or store, with the extra that this takes."""
    feeds = [("FEEDS", uri, options.get("format")) for uri, options in settings.getdict("FEEDS").items()]
    feeds += [("FEED_URI", settings["FEED_URI"], settings["FEED_FORMAT"])] if settings["FEED_URI"] else []
    for name, uri, chosen in feeds:
        scheme = str(uri).partition("://")[0]
        if scheme in _EXTRAS and scheme not in settings.getdict("FEED_STORAGES"):
            yield name, _EXTRAS[scheme]
        if (chosen or Path(uri).suffix[1:]) == "parquet" and "parquet" not in settings.getdict("FEED_EXPORTERS"):
            yield name, "parquet"
    for name, pipeline in (("FILES_STORE", "FilesPipeline"), ("IMAGES_STORE", "ImagesPipeline")):
        scheme = str(settings[name]).partition("://")[0]
        if scheme in _EXTRAS and any(
            _has_our_store(path, pipeline, scheme) for _, path in _components(settings, _PATHS_AS_KEYS)
        ):
            yield name, _EXTRAS[scheme]


def _unknown_formats(settings: BaseSettings) -> Iterator[tuple[str, str]]:
    chosen = [("FEEDS", options.get("format")) for options in settings.getdict("FEEDS").values()]
    chosen.append(("FEED_FORMAT", settings["FEED_URI"] and settings["FEED_FORMAT"]))
    return ((name, each) for name, each in chosen if each and not settings.getwithbase("FEED_EXPORTERS")[each])


def _has_our_store(path: str | type, pipeline: str, scheme: str) -> bool:
    component = load_if_present(path)
    is_that_pipeline = any(base.__name__ == pipeline for base in getattr(component, "__mro__", ()))
    return is_that_pipeline and is_built_in(component.STORE_SCHEMES.get(scheme))


def _trail(error: BaseException) -> list[Place]:
    steps = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        steps.append((error.filename, error.lineno))
    return [Place(Path(filename).resolve(), line or 1) for filename, line in steps]


def _file_of(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return _resolved(file) if isinstance(file, str) else None


@cache
def _resolved(file: str) -> Path:
    return Path(file).resolve()


def _refuse_to_crawl(*args: object, **kwargs: object) -> NoReturn:
    raise _StartsACrawl('importing this module starts a crawl; put that under if __name__ == "__main__"')
