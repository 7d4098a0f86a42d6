"""The modules that settings name for a plugin or the project to load. They are found and read, but not imported."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path

from twscrape.base.frames import is_users_file
from twscrape.cli.doctor.source import SourceFile

_DOTTED_PATH = re.compile(r"[A-Za-z_]\w*([.:][A-Za-z_]\w*)+")
_MAX_NESTING = 8


class NamedModules:
    """Owns the ``files`` reached so far, which include what the named ones import from their own packages."""

    def __init__(self, sources: Mapping[Path, SourceFile]) -> None:
        self.files: dict[Path, SourceFile] = {}
        self._sources = dict(sources)
        self._followed: set[str] = set()

    def follow(self, value: object) -> None:
        """Takes the value of a setting."""
        for path in _dotted_paths(value):
            module, _, name = path.rpartition(".")
            source = self._source_of(module)
            # "run.log" is no part of run.py.
            if self._source_of(path) or (source and source.defines(name)):
                self._follow_import(path)

    def _follow_import(self, first: str) -> None:
        waiting, package = [first], first.partition(".")[0]
        while waiting:
            name = waiting.pop()
            if not name or name in self._followed:
                continue
            self._followed.add(name)
            waiting.append(name.rpartition(".")[0])
            if source := self._source_of(name):
                self.files[source.path] = source
                waiting += (each for each in source.imports(name) if self._belongs(each, package))

    def _belongs(self, name: str, package: str) -> bool:
        top = name.partition(".")[0]
        return top == package or _file_of(top) in self._sources

    def _source_of(self, module: str) -> SourceFile | None:
        file = _file_of(module)
        if file is None or not (file in self._sources or is_users_file(str(file))):
            return None
        if file not in self._sources:
            self._sources[file] = SourceFile(file)
        return self._sources[file]


def _dotted_paths(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, type):
        value = f"{value.__module__}.{value.__name__}"
    if isinstance(value, str) and _DOTTED_PATH.fullmatch(value):
        yield value.replace(":", ".")
    for member in _members(value) if depth < _MAX_NESTING else ():
        yield from _dotted_paths(member, depth + 1)


def _members(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):  # None switches an entry off.
        return [part for pair in value.items() if pair[1] is not None for part in pair]
    return value if isinstance(value, list | tuple | set | frozenset) else ()


def _file_of(module: str) -> Path | None:
    top, *rest = module.split(".")
    if top in ("scrapy", "twscrape"):
        return None
    folders = getattr(sys.modules.get(top), "__path__", None)
    if folders is None:
        spec = PathFinder.find_spec(top)
        if spec is None or spec.submodule_search_locations is None:
            is_plain = spec and not rest and str(spec.origin).endswith(".py")
            return Path(str(spec.origin)).resolve() if spec and is_plain else None
        folders = spec.submodule_search_locations
    places = (Path(folder, *rest) for folder in folders)
    files = (file for place in places for file in (place / "__init__.py", place.with_suffix(".py")))
    return next((file.resolve() for file in files if file.is_file()), None)
