"""What can be told from reading Python files."""

import ast
import os
import re
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from twscrape.cli.doctor import differences
from twscrape.cli.doctor.findings import Finding, Place, Severity
from twscrape.compat.alias import VAIN_PATCH, takes_patch

_NOT_THE_PROJECTS = {"build", "dist", "node_modules", "site-packages", "__pycache__"}
_PYTHON_2 = re.compile(
    r"""\b(print|exec)\s+[^\s(=]|\bexcept\b.*,\s*\w+\s*:|\braise\s+[\w.]+\s*,|\bur["']|`|<>|\b\d+L\b|\b0\d+\b"""
)
_PYTHON_2_MODULES = {"urlparse", "urllib2", "cookielib", "httplib", "HTMLParser", "ConfigParser", "Queue", "cPickle"}
_PYTHON_2_MODULES |= {"StringIO", "cStringIO"}
_GUARD = re.compile(r"TYPE_CHECKING|version|PY[23]|hasattr")
_CATCHES_A_MISSING_NAME = re.compile(r"\b(ImportError|ModuleNotFoundError|AttributeError|(Base)?Exception)\b")
_TESTS_A_RECORDS_NAME = re.compile(r"\w*record\.name\b[^']*'scrapy\b")
_DJANGO_ORM = re.compile(r"django$|django\.(db|setup)\b|scrapy_djangoitem")
_RUN_A_PROGRAM = {"system", "popen", "Popen", "run", "call", "check_call", "check_output"}
_SCRAPY_COMMAND = re.compile(r"""[\[(f]*["']scrapy["' ]""")


def python_files(path: Path) -> Iterator[Path]:
    """The file itself, or those below a folder, without hidden folders and virtual environments."""
    if path.is_file():
        yield path
    for folder, children, names in os.walk(path):
        children[:] = sorted(child for child in children if _may_hold_source(Path(folder, child)))
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py") and name[0] != ".")


def _may_hold_source(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not (is_environment or folder.name.startswith(".") or folder.name in _NOT_THE_PROJECTS)


class SourceFile(ast.NodeVisitor):
    """One file's ``findings``, and the ``lines`` on which each of its names and strings first stands."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.findings: list[Finding] = []
        self.lines: dict[str, int] = {}
        self._imported: dict[str, str] = {}
        self._is_guarded = self._is_in_function = False
        self._at_import: list[tuple[int, str]] = []
        self._definitions: set[str] = set()
        self.django_line: int | None = None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                content = path.read_bytes()
                # Turning a test back into text is slow, and few files have one that matters.
                self._may_guard = bool(_GUARD.search(content.decode("latin-1")))
                self._may_test_records = b"record.name" in content
                self.visit(ast.parse(content))
        except SyntaxError as error:
            kind = "Python 2 syntax" if _PYTHON_2.search(error.text or "") else "syntax error"
            self._add(error.lineno or 1, Severity.ERROR, f"{kind}: {error.msg}")
        except (OSError, ValueError, RecursionError) as error:
            self._add(1, Severity.WARNING, f"cannot be read: {error}")

    def defines(self, name: str) -> bool:
        """Whether the module may have this attribute. One that cannot be parsed may have any class."""
        return name in self._definitions or (not self._definitions and name[0].isupper())

    def imports(self, module: str) -> Iterator[str]:
        """The full names that are imported along with this file, given its own."""
        package = module.split(".")[: None if self.path.name == "__init__.py" else -1]
        for dots, name in self._at_import:
            yield ".".join([*package[: len(package) + 1 - dots], name]) if dots else name

    def visit(self, node: ast.AST) -> None:
        _VISITORS.get(type(node), SourceFile.generic_visit)(self, node)

    def generic_visit(self, node: ast.AST) -> None:
        """Twice as fast as the inherited pair, which matters with thousands of spiders."""
        for field in node._fields:
            value = getattr(node, field, None)
            for child in value if type(value) is list else (value,):
                if isinstance(child, ast.AST) and child._fields:
                    _VISITORS.get(type(child), SourceFile.generic_visit)(self, child)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self._imported[alias.asname or top] = alias.name if alias.asname else top
            self._note_import(0, alias.name, alias.asname or top, alias.lineno)
            self._check_name(alias.name, alias.lineno)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            whole = f"{node.module}.{alias.name}" if node.module else alias.name
            self._note_import(node.level, whole, alias.asname or alias.name, alias.lineno)
        for alias in node.names if node.level == 0 else ():
            name = self._imported[alias.asname or alias.name] = f"{node.module}.{alias.name}".removesuffix(".*")
            self._check_name(name, alias.lineno)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        name = self._scrapy_name(node)
        if name is None:
            self.generic_visit(node)
        elif isinstance(node.ctx, ast.Load):
            self._check_name(name, node.lineno)
        elif _is_patched_in_vain(name):
            self._add(node.lineno, Severity.WARNING, VAIN_PATCH.format(name))

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        """Editors import ``item``, ``crawler`` or ``selector`` from Scrapy, and local names then hide them."""
        self._definitions.add(getattr(node, "name", ""))
        outer, was_in_function = self._imported, self._is_in_function
        local = _bound_names(node) if any(map(str.islower, self._from_scrapy() - {"scrapy"})) else set()
        self._imported = {name: meant for name, meant in outer.items() if name not in local}
        self._is_in_function = True
        self.generic_visit(node)
        self._imported, self._is_in_function = outer, was_in_function

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_Try(self, node: ast.Try) -> None:
        caught = (ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers)
        self._visit_children(node, any(map(_CATCHES_A_MISSING_NAME.search, caught)))

    def visit_If(self, node: ast.If) -> None:
        self._visit_children(node, self._may_guard and bool(_GUARD.search(ast.unparse(node.test))))

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._definitions.add(node.name)
        methods = _methods(node)
        for name, line in methods.items():
            newer, difference = differences.OLD_HOOKS.get(name, (name, ""))
            if newer not in methods:
                self._add(line, Severity.NOTE, f"{name}() {difference}")
        if any(name and not name.endswith("Spider") for name in map(self._scrapy_name, node.bases)):
            for name, line in _set_but_unread(node).items():
                if name in differences.UNUSED_INSIDES.split():
                    self._add(line, Severity.WARNING, differences.UNUSED_INSIDE.format(name))
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        function = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if function in _RUN_A_PROGRAM and node.args and _SCRAPY_COMMAND.match(ast.unparse(node.args[0])):
            self._add(node.lineno, Severity.NOTE, differences.SUBPROCESS)
        if function == "startswith":
            self._check_record_name(node)
        self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> None:
        self._check_record_name(node)
        self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> None:
        self.lines.setdefault(node.id, node.lineno)
        if isinstance(node.ctx, ast.Store):
            self._imported.pop(node.id, None)
            if not self._is_in_function:
                self._definitions.add(node.id)

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str):
            self.lines.setdefault(node.value, node.lineno)

    def _note_import(self, dots: int, name: str, bound: str, line: int) -> None:
        if not self._is_in_function:
            self._definitions.add(bound)
            if not self._is_guarded:
                self._at_import.append((dots, name))
        if self.django_line is None and not dots and _DJANGO_ORM.match(name):
            self.django_line = line

    def _from_scrapy(self) -> set[str]:
        return {name for name, meant in self._imported.items() if meant.startswith("scrapy")}

    def _visit_children(self, node: ast.AST, guards: bool) -> None:
        was_guarded = self._is_guarded
        self._is_guarded |= guards
        self.generic_visit(node)
        self._is_guarded = was_guarded

    def _scrapy_name(self, node: ast.expr) -> str | None:
        """The full name of ``a.b.c``, if ``a`` was imported from Scrapy."""
        if isinstance(node, ast.Attribute):
            owner = self._scrapy_name(node.value)
            return owner and f"{owner}.{node.attr}"
        name = self._imported.get(getattr(node, "id", ""), "")
        return name if name.partition(".")[0] == "scrapy" else None

    def _check_record_name(self, test: ast.expr) -> None:
        if self._may_test_records and _TESTS_A_RECORDS_NAME.match(ast.unparse(test)):
            self._add(test.lineno, Severity.WARNING, differences.LOGGER_NAME)

    def _check_name(self, name: str, line: int) -> None:
        top = name.partition(".")[0]
        if self._is_guarded:
            return
        if top in _PYTHON_2_MODULES and not find_spec(top):
            self._add(line, Severity.ERROR, f"{top} is a module of Python 2")
        if top == "scrapy":
            if isinstance(missing := _last_found(name), AttributeError):
                self._add(line, Severity.ERROR, str(missing))
            for start, difference in differences.IMPORTS.items():
                if name.startswith(start):
                    self._add(line, Severity.NOTE, difference)

    def _add(self, line: int, level: Severity, message: str) -> None:
        """Once a file, since a missing module is usually used on many lines."""
        if all(message != earlier.message for earlier in self.findings):
            self.findings.append(Finding(Place(self.path, line), level, message))


_VISITORS: dict[type, Callable[[SourceFile, Any], None]] = {
    getattr(ast, name.removeprefix("visit_")): method
    for name, method in vars(SourceFile).items()
    if name.startswith("visit_")
}


def _methods(cls: ast.ClassDef) -> dict[str, int]:
    return {each.name: each.lineno for each in cls.body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)}


def _set_but_unread(cls: ast.ClassDef) -> dict[str, int]:
    """The lines of the methods and attributes that a class provides for its base, since it never uses them itself."""
    own = [node for node in ast.walk(cls) if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"]
    provided = _methods(cls) | {node.attr: node.lineno for node in own if isinstance(node.ctx, ast.Store)}
    read = {node.attr for node in own if isinstance(node.ctx, ast.Load)}
    return {name: line for name, line in provided.items() if name not in read}


def _bound_names(function: ast.AST) -> set[str]:
    stored = (node for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return {node.id for node in stored} | {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}


def _is_patched_in_vain(name: str) -> bool:
    module, _, last = name.rpartition(".")
    return isinstance(_last_found(module), ModuleType) and not takes_patch(module, last)


def _last_found(name: str) -> object:
    """Follows a ``scrapy.`` name as far as it names modules. Gives what is there, or the error that says why not."""
    found: object = import_module("scrapy")
    for part in name.split(".")[1:]:
        if not isinstance(found, ModuleType):
            break
        try:
            found = getattr(found, part)
        except AttributeError as error:
            return error
    return found
