"""Runs on either engine, and prints where each method of ``class X(Base, Mixin)`` comes from.

Given no input, it lists the public classes and their methods instead.
"""

import importlib
import inspect
import json
import pkgutil
import sys
import warnings
from contextlib import suppress

import scrapy

warnings.simplefilter("ignore")


def find(path):
    module, _, name = path.rpartition(".")
    with suppress(Exception):
        return getattr(importlib.import_module(module), name)


def public_classes():
    for module in pkgutil.walk_packages(scrapy.__path__, "scrapy."):
        if "._" not in module.name and not module.name.startswith(("scrapy.utils", "scrapy.exceptions")):
            for name, cls in (find(f"{module.name}.__dict__") or {}).items():
                if isinstance(cls, type) and cls.__module__ == module.name and name[0] != "_" and is_base(cls):
                    yield f"{module.name}.{name}", cls


def is_base(cls):
    return not hasattr(cls, "__total__") and not getattr(cls, "_is_protocol", False)


def methods(cls):
    return [name for name in dir(cls) if name[0] != "_" and inspect.isroutine(getattr(cls, name, None))]


def mixed_in(cls, parent, names):
    """Those of the names that a second base class supplies, when that class extends ``parent``."""
    mixin = type(parent)("Mixin", (parent,), {name: lambda self: None for name in names})
    both = type(cls)("Both", (cls, mixin), {})
    return [name for name in names if getattr(both, name) is vars(mixin)[name]]


def main(task, file=None):
    if task == "classes":
        paths = {cls: path for path, cls in public_classes()}
        return {path: [paths[each] for each in cls.__mro__[1:] if each in paths] for cls, path in paths.items()}
    with open(file) as text:
        asked = {path: given for path, given in json.load(text).items() if isinstance(find(path), type)}
    if task == "methods":
        return {path: methods(find(path)) for path in asked}
    answers = {}
    for path, (parents, names) in asked.items():
        for parent in ["builtins.object", *parents]:
            if find(parent) in find(path).__mro__[1:]:
                answers[f"{path} {parent}"] = mixed_in(find(path), find(parent), names)
    return answers


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
