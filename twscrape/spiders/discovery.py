"""Finding a project's spiders."""

import builtins
import logging
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterator
from types import ModuleType
from typing import Protocol

from typing_extensions import Self

from twscrape.base.loading import load_object, walk_modules_iter
from twscrape.base.settings import BaseSettings
from twscrape.http import Request
from twscrape.spiders.spider import Spider

logger = logging.getLogger("twscrape.utils.spider")


class SpiderLoaderProtocol(Protocol):
    """What ``SPIDER_LOADER_CLASS`` has to provide."""

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self: ...

    def load(self, spider_name: str) -> type[Spider]: ...

    def list(self) -> builtins.list[str]: ...

    def find_by_request(self, request: Request) -> builtins.list[str]: ...


class SpiderLoader:
    """Knows, by name, every spider in the packages of ``SPIDER_MODULES``."""

    def __init__(self, settings: BaseSettings) -> None:
        self.spider_modules = settings.getlist("SPIDER_MODULES")
        self.warn_only = settings.getbool("SPIDER_LOADER_WARN_ONLY")
        self._spiders: dict[str, type[Spider]] = {}
        self._found: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._load_all_spiders()

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        return cls(settings)

    def load(self, spider_name: str) -> type[Spider]:
        if spider_name not in self._spiders:
            raise KeyError(f"Spider not found: {spider_name}")
        return self._spiders[spider_name]

    def list(self) -> builtins.list[str]:
        return [*self._spiders]

    def find_by_request(self, request: Request) -> builtins.list[str]:
        return [name for name, cls in self._spiders.items() if cls.handles_request(request)]

    def _load_all_spiders(self) -> None:
        for package in self.spider_modules:
            self._load_package(package)
        self._check_name_duplicates()

    def _load_package(self, package: str) -> None:
        try:
            for module in walk_modules_iter(package):
                self._load_spiders(module)
        except (ImportError, SyntaxError):
            if not self.warn_only:
                raise
            message = f"Could not load spiders from module '{package}':\n{traceback.format_exc()}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def _load_spiders(self, module: ModuleType) -> None:
        for cls in iter_spider_classes(module):
            self._spiders[cls.name] = cls
            place = (module.__name__, cls.__name__)
            if place not in self._found[cls.name]:
                self._found[cls.name].append(place)

    def _check_name_duplicates(self) -> None:
        clashes = "".join(
            f"\n  {cls} named {name!r} (in {module})"
            for name, places in self._found.items()
            if len(places) > 1
            for module, cls in places
        )
        if clashes:
            message = f"There are several spiders with the same name; the last one runs:{clashes}"
            warnings.warn(message, UserWarning, stacklevel=2)


class DummySpiderLoader(SpiderLoader):
    """Loads nothing, for programs that pass spider classes themselves."""

    def _load_all_spiders(self) -> None:
        return


class DefaultSpider(Spider):
    """Stands in where a command needs a spider and none handles the URL."""

    name = "default"


def get_spider_loader(settings: BaseSettings) -> SpiderLoaderProtocol:
    loader_class: type[SpiderLoaderProtocol] = load_object(settings["SPIDER_LOADER_CLASS"])
    return loader_class.from_settings(settings.frozencopy())


def iter_spider_classes(module: ModuleType) -> Iterator[type[Spider]]:
    """The named spider classes that a module defines itself."""
    for member in list(vars(module).values()):
        is_spider = isinstance(member, type) and Spider in member.__mro__
        if is_spider and member.__module__ == module.__name__ and getattr(member, "name", None):
            yield member


def spidercls_for_request(
    spider_loader: SpiderLoaderProtocol,
    request: Request,
    default_spidercls: type[Spider] | None = None,
    log_none: bool = False,
    log_multiple: bool = False,
) -> type[Spider] | None:
    """The one spider that handles a request, or the default if none or several do."""
    names = spider_loader.find_by_request(request)
    if len(names) == 1:
        return spider_loader.load(names[0])
    if names and log_multiple:
        logger.error("More than one spider can handle: %s - %s", request, ", ".join(names))
    if not names and log_none:
        logger.error("Unable to find spider that handles: %s", request)
    return default_spidercls
