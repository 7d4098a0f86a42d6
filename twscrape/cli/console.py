"""Starting an interactive Python console: ptpython, IPython or bpython if installed."""

import code
import contextlib
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec

Variables = dict[str, object]


def _ptpython(namespace: Variables, banner: str) -> None:
    print(banner)
    import_module("ptpython.repl").embed(locals=namespace)


def _ipython(namespace: Variables, banner: str) -> None:
    print(banner)
    import_module("IPython").start_ipython(["--no-banner"], user_ns=namespace)


def _bpython(namespace: Variables, banner: str) -> None:
    import_module("bpython").embed(locals_=namespace, banner=banner)


def _python(namespace: Variables, banner: str) -> None:
    with contextlib.suppress(ImportError):
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(namespace).complete)
        readline.parse_and_bind("tab: complete")
    code.interact(banner=banner, local=namespace, exitmsg="")


# A console's name, the package it needs, and how to start it.
_CONSOLES: dict[str, tuple[str, Callable[[Variables, str], None]]] = {
    "ptpython": ("ptpython", _ptpython),
    "ipython": ("IPython", _ipython),
    "bpython": ("bpython", _bpython),
    "python": ("code", _python),
}


def start_python_console(
    namespace: Variables | None = None, banner: str = "", shells: Iterable[str] | None = None
) -> None:
    """Run the first console of ``shells`` that is installed, until the user leaves it."""
    wanted = [_CONSOLES[name] for name in [*(shells or ()), *_CONSOLES] if name in _CONSOLES]
    start = next(start for package, start in wanted if find_spec(package))
    with contextlib.suppress(SystemExit):
        start({} if namespace is None else namespace, banner)
