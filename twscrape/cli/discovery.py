"""Finding commands: the built-in ones, then entry points, then the project's COMMANDS_MODULE."""

import pkgutil
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from types import ModuleType

from twscrape.base.loading import load_object, walk_modules
from twscrape.base.settings import Settings
from twscrape.cli import commands
from twscrape.cli.command import ScrapyCommand

CommandLoader = Callable[[], type[ScrapyCommand]]


def find_commands(settings: Settings) -> dict[str, CommandLoader]:
    """Command classes by name, each behind a function, so that only the one used is imported."""
    found: dict[str, CommandLoader] = {
        module.name: partial(load_object, f"{commands.__name__}.{module.name}.Command")
        for module in pkgutil.iter_modules(commands.__path__)
    }
    found.update((entry.name, entry.load) for entry in entry_points(group="scrapy.commands"))
    if settings["COMMANDS_MODULE"]:
        from twscrape.engine.reactors import install_on_import

        install_on_import(settings)
        for module in walk_modules(settings["COMMANDS_MODULE"]):
            name = module.__name__.rpartition(".")[2]
            found.update((name, partial(load_object, cls)) for cls in _commands_in(module))
    return found


def _commands_in(module: ModuleType) -> list[type[ScrapyCommand]]:
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, ScrapyCommand) and value.__module__ == module.__name__
    ]
