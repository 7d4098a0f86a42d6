"""Finds the users' code that looks a setting up, by reading the source of the modules that are loaded."""

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from twscrape.base.frames import is_users_file

_GETTERS = ("get", "getbool", "getint", "getfloat", "getlist", "getdict", "getdictorlist")
_SURELY_SETTINGS = re.compile(r"(?<!custom_)settings", re.IGNORECASE)
_A_CONFIGURATION = re.compile(r"conf|cfg", re.IGNORECASE)
_A_VARIABLE = re.compile(r"(?!self$|cls$|\w*env|kw|custom_settings)\w+", re.IGNORECASE)


def is_read(name: str) -> bool:
    """Whether a project or plugin looks the name up, which makes it a setting of their own."""
    return _is_read(name, len(sys.modules), id(next(reversed(sys.modules.values()))))


@lru_cache(maxsize=256)
def _is_read(name: str, module_count: int, newest_module: int) -> bool:
    """Remembered until a module is imported, for the doctor asks again for each of thousands of spiders."""
    return any(sources_that_read(name))


def sources_that_read(name: str) -> Iterator[str]:
    word = re.escape(name)
    lookup = re.compile(rf"""get\w*\(\s*["']{word}["']|\[["']{word}["']\](?!\s*=[^=])|(?:\.|import .*\b){word}\b""")
    files = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    sources = ("".join(linecache.getlines(file)) for file in files if file.endswith(".py") and is_users_file(file))
    return (source for source in sources if name in source and lookup.search(source))


def looks_up(source: str, name: str) -> bool:
    """Whether the code asks the settings for the name.

    Stricter than ``sources_that_read``, which also finds a comment, a variable of the environment, an attribute of
    the same name, and the lookup that gives the setting its value.
    """
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return False
    giving = {part for node in nodes for value in _values_given(node, name) for part in ast.walk(value)}
    for node in nodes:
        owner, is_by_key = _owner(node, name)
        may_be_settings = _A_CONFIGURATION.search(owner) or (is_by_key and _A_VARIABLE.fullmatch(owner))
        is_sure = _SURELY_SETTINGS.search(owner)
        if is_sure or (may_be_settings and node not in giving and not isinstance(node, ast.ImportFrom)):
            return True
    return False


def _owner(node: ast.AST, name: str) -> tuple[str, bool]:
    """What the node takes the name from, if it does, and whether it does so by a key."""
    match node:
        case ast.Subscript(owner, ast.Constant(key), ast.Load()) if key == name:
            return ast.unparse(owner), True
        case ast.Call(ast.Attribute(owner, getter), [ast.Constant(key), *_]) if key == name and getter in _GETTERS:
            return ast.unparse(owner), True
        case ast.Attribute(owner, attribute, ast.Load()) if attribute == name:
            return ast.unparse(owner), False
        case ast.ImportFrom(module, names) if any(each.name == name for each in names):
            return module or "", False
    return "", False


def _values_given(node: ast.AST, name: str) -> list[ast.expr]:
    """What the node gives to the name, as a settings module, ``custom_settings`` or ``set()`` would."""
    match node:
        case ast.Assign([ast.Name(key) | ast.Subscript(_, ast.Constant(key))], value) if key == name:
            return [value]
        case ast.AnnAssign(ast.Name(key), _, ast.expr() as value) | ast.keyword(key, value) if key == name:
            return [value]
        case ast.Call(_, [ast.Constant(key), value, *_]) if key == name:
            return [value]
        case ast.Dict(keys, values):
            return [value for key, value in zip(keys, values, strict=True) if getattr(key, "value", None) == name]
    return []
