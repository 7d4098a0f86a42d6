"""Loading a spider from a file that belongs to no project."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType

from twscrape.exceptions import UsageError
from twscrape.spiders import Spider, iter_spider_classes


def spider_in_file(filename: str) -> type[Spider]:
    """The last spider that the file defines."""
    path = Path(filename)
    if not path.is_file():
        raise UsageError(f"File not found: {filename}")
    if path.suffix not in (".py", ".pyw"):
        raise UsageError(f"Not a Python source file: {filename}")
    with _neighbours_first(path.resolve().parent):
        spiders = list(iter_spider_classes(_import_file(path.resolve())))
    if not spiders:
        raise UsageError(f"No spider found in file: {filename} (a spider class needs a name)")
    return spiders[-1]


@contextmanager
def _neighbours_first(folder: Path) -> Iterator[None]:
    """Afterwards the folder goes last: settings may still name its modules, but they shadow no library."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.path.append(str(folder))


def _import_file(path: Path) -> ModuleType:
    name = path.stem
    loaded = sys.modules.get(name)
    if getattr(loaded, "__file__", None) == str(path):
        return sys.modules[name]
    if loaded is not None or name in sys.stdlib_module_names:
        name = f"{name}_spider"  # a file called html.py must not replace the library's module
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module
