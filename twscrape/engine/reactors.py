"""Installs a reactor where none is, and answers questions about the one that is."""

import asyncio
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import cast

from twscrape.base.loading import global_object_name, load_object
from twscrape.base.private_api import loop_of, running_loop
from twscrape.base.protocols import Reactor
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError

ASYNCIO_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"


def is_reactor_installed() -> bool:
    return "twisted.internet.reactor" in sys.modules


def is_asyncio_reactor_installed() -> bool:
    return loop_of(sys.modules.get("twisted.internet.reactor")) is not None


def install_reactor(reactor_path: str, event_loop_path: str | None = None) -> None:
    """Does nothing if any reactor is installed already."""
    if is_reactor_installed():
        return
    try:
        install = import_module(load_object(reactor_path).__module__).install
        loop = [set_asyncio_event_loop(event_loop_path)] if reactor_path == ASYNCIO_REACTOR else []
    except (ImportError, NameError, ValueError) as error:
        raise ConfigurationError(f"Cannot install the reactor {reactor_path}: {error}") from error
    install(*loop)


def installed_reactor() -> Reactor:
    """Twisted installs its default if there is none."""
    return cast(Reactor, import_module("twisted.internet.reactor"))


def reactor_for(settings: BaseSettings) -> Reactor:
    """The installed reactor, whichever it is; ``TWISTED_REACTOR`` is installed first if there is none."""
    if settings["TWISTED_REACTOR"]:
        install_reactor(settings["TWISTED_REACTOR"], settings["ASYNCIO_EVENT_LOOP"])
    return installed_reactor()


def install_on_import(settings: BaseSettings) -> None:
    """Makes an import of the reactor, as old spider modules have, install ``TWISTED_REACTOR`` and not the default.

    Installing it outright would overrule a spider that chooses one in its ``custom_settings``.
    """
    if not is_reactor_installed():
        sys.meta_path.insert(0, _ReactorImport(settings))


class _ReactorImport:
    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_wanted = name == "twisted.internet.reactor" and self._settings["TWISTED_REACTOR"]
        return ModuleSpec(name, self) if is_wanted else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """A plain module, which the reactor replaces."""

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        reactor_for(self._settings)


def set_asyncio_event_loop(event_loop_path: str | None) -> asyncio.AbstractEventLoop:
    loop = running_loop()
    if loop is None:
        # Twisted needs add_reader, which Windows' default loop lacks.
        loop = load_object(event_loop_path)() if event_loop_path else _current_loop() or asyncio.SelectorEventLoop()
        asyncio.set_event_loop(loop)
    return loop


def verify_installed_reactor(reactor_path: str) -> None:
    installed = type(sys.modules.get("twisted.internet.reactor"))
    if installed is not load_object(reactor_path):
        raise RuntimeError(
            f"The installed reactor ({global_object_name(installed)}) does not match the requested one ({reactor_path})"
        )


def _current_loop() -> asyncio.AbstractEventLoop | None:
    """The loop that the program has already made current, to which its own objects may be tied."""
    with warnings.catch_warnings(), suppress(RuntimeError):
        warnings.simplefilter("ignore", DeprecationWarning)
        loop = asyncio.get_event_loop()
        return loop if sys.platform != "win32" and not loop.is_closed() else None
    return None
