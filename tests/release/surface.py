"""Describes the public surface of the twscrape that this interpreter has.

``surface.py record FILE ORACLE...`` chooses what to hold, given the lists of docs/api.md on standard input.
``surface.py look FILE`` prints what has become of all that the file holds.

Members and ``scrapy.*`` names are public where Scrapy has them too, which keeps a module's own imports out.
"""

import inspect
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

MISSING = "missing"
_PIPELINE_HOOKS = ("from_crawler", "open_spider", "process_item", "close_spider")
_PATH = re.compile(r"twscrape(\.\w+)+")
_FLAGS = re.compile(r"^ {2,6}(-.*?)(?: {2}|$)", re.MULTILINE)


def find(path):
    module, _, attributes = path.partition(":")
    found = import_module(module)
    for name in filter(None, attributes.split(".")):
        found = getattr(found, name)
    return found


def public(names):
    return sorted(name for name in names if not name.startswith("_"))


def is_ours(value):
    is_protocol = inspect.isclass(value) and Protocol in value.__bases__  # Those serve only in annotations.
    return not is_protocol and str(getattr(value, "__module__", "")).partition(".")[0] == "twscrape"


def describe(path):
    """The parameters as ``[kind, name]`` or ``[kind, name, default]``, or None for what has none of our making."""
    try:
        value = find(path)
    except (ImportError, AttributeError):
        return MISSING
    if not (inspect.isclass(value) or inspect.isroutine(value)) or not is_ours(value):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # The constructor is a built-in class's.
        return None
    return [_parameter(each) for each in parameters if each.name != "self"]


def _parameter(parameter):
    described = [parameter.kind.name.lower(), parameter.name]
    if parameter.default is parameter.empty:
        return described
    default = parameter.default
    if isinstance(default, (set, frozenset)):
        default = sorted(default)
    return [*described, getattr(default, "__name__", None) or re.sub(r"<.*>", "<object>", repr(default))]


def command_flags():
    """By command, each flag that its help shows, and whether it takes a value."""
    from twisted.application.service import IServiceMaker
    from twisted.plugin import getPlugins

    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        Path("scrapy.cfg").write_text("[settings]\ndefault = string\n")
        helps = {name: _output_of(name, "-h") for name in re.findall(r"^  (\w+) ", _output_of(), re.MULTILINE)}
        os.chdir(Path(project).parent)
    helps["twistd"] = str(next(each for each in getPlugins(IServiceMaker) if each.tapname == "twscrape").options())
    return {
        name: {flag: bool(re.search(r"\w[ =]", line)) for line in _FLAGS.findall(text) for flag in _flags_in(line)}
        for name, text in helps.items()
    }


def _flags_in(line):
    return re.findall(r"(?:^|, )(--?\w[\w-]*)", line)


def _output_of(*words):
    with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        find("scrapy.cmdline:execute")(["twscrape", *words])
    return output.getvalue()


def default_settings():
    import twscrape

    text = json.dumps(_with_every_pipelines_defaults(twscrape), default=_as_json, sort_keys=True)
    return json.loads(text.replace(f"twscrape/{twscrape.__version__}", "twscrape/VERSION"))


def _with_every_pipelines_defaults(twscrape):
    names = ("CleanPipeline", "ValidatePipeline", "MySqlPipeline")
    settings = twscrape.Settings({"ITEM_PIPELINES": {f"twscrape.pipelines.{name}": 1 for name in names}})
    return settings.copy_to_dict() | {"ITEM_PIPELINES": twscrape.Settings().getdict("ITEM_PIPELINES")}


def _as_json(value):
    return f"{value.__module__}.{value.__qualname__}" if inspect.isclass(value) else sorted(value)


def stored_class_paths():
    """Where a stored request says that its class, or that of a value in its ``meta``, is to be found."""
    names = ("Request", "FormRequest", "JsonRequest", "XmlRpcRequest", "Link")
    classes = {f"twscrape.http:{name}": find(f"twscrape.http:{name}") for name in names}
    return {f"{cls.__module__}:{cls.__qualname__}": path for path, cls in classes.items()}


def offered_by_alias():
    from twscrape.compat.table import EVERYTHING, MODULES, PASSED_AROUND

    named = {module: public(row.keys() - {EVERYTHING}) for module, row in MODULES.items()}
    whole = {module: public(find(module).__all__) for module, row in MODULES.items() if EVERYTHING in row}
    twins = {module: [other for other in MODULES if MODULES[other] is MODULES[module]] for module in MODULES}
    return named, whole, twins, public(PASSED_AROUND)


def scrapys_members(paths):
    """Runs under Scrapy. The names in each module or class that it has."""
    members = {}
    for path in paths:
        with suppress(ImportError, AttributeError):
            members[path] = public(dir(find(path)))
    return members


def ask(oracles, paths):
    members = {path: set() for path in paths}
    for oracle in oracles:
        answer = subprocess.check_output([oracle, "-I", __file__, "scrapy"], input=json.dumps(paths), text=True)
        for path, names in json.loads(answer).items():
            members[path].update(names)
    return members


def alias_names(oracles):
    named, whole, twins, passed_around = offered_by_alias()
    theirs = ask(oracles, list(whole))
    for module, names in whole.items():
        known = set().union(*(theirs[twin] for twin in twins[module]))
        # A module that neither oracle has any more is held by what it defines.
        kept = [name for name in names if name in known or not known]
        named[module] = sorted({*named[module], *(name for name in kept if not _is_borrowed(module, name))})
    named["scrapy.utils.misc"] = sorted({*named["scrapy.utils.misc"], *passed_around})
    return named


def _is_borrowed(module, name):
    """Whether it is one of the standard library's or Twisted's, which our module imports for its own use."""
    value = find(f"{module}:{name}")
    if inspect.ismodule(value) or name == "TYPE_CHECKING":
        return True
    home = str(getattr(value, "__module__", "twscrape")).partition(".")[0]
    return home in sys.stdlib_module_names or (home in ("twisted", "zope") and module != "scrapy.xlib.tx")


def record(listed, oracles):
    aliases = alias_names(oracles)
    alias_paths = [f"{module}:{name}" for module, names in aliases.items() for name in names]
    paths = [":".join(path.rsplit(".", 1)) for path in listed["names"]]
    values = {path: find(path) for path in [*paths, *alias_paths]}
    first_paths = {id(value): path for path, value in reversed(values.items())}
    paths += [path for path in alias_paths if first_paths[id(values[path])] == path and describe(path) is not None]

    classes = [path for path in alias_paths if inspect.isclass(values[path]) and is_ours(values[path])]
    for path, theirs in ask(oracles, classes).items():
        ours = {name for base in values[path].__mro__ if is_ours(base) for name in vars(base)}
        paths += [f"{first_paths[id(values[path])]}.{name}" for name in ours & theirs]
    for path in (path for path in values if path.startswith("twscrape")):
        module, _, label = path.partition(":")
        names = [*listed["members"].get(label, []), *(_PIPELINE_HOOKS if module == "twscrape.pipelines" else [])]
        paths += [f"{path}.{name}" for name in names if hasattr(values[path], name)]

    return {
        "names": {path: describe(path) for path in sorted(paths)},
        "members": listed["members"],
        "signals": listed["signals"],
        "aliases": dict(sorted(aliases.items())),
        "flags": command_flags(),
        "settings": default_settings(),
        "stored classes": stored_class_paths(),
    }


def look(held):
    return {
        "names": {path: describe(path) for path in held["names"]},
        "aliases": {module: _present(module, names) for module, names in held["aliases"].items()},
        "flags": command_flags(),
        "settings": _by_identity(default_settings()),
        "held settings": _by_identity(held["settings"]),
        "stored classes": {path: _home(path) == _home(now) for path, now in held["stored classes"].items()},
    }


def _present(module, names):
    return MISSING if describe(module) == MISSING else [n for n in names if describe(f"{module}:{n}") != MISSING]


def _by_identity(value):
    """A default may follow its class to a new home, provided that the old path loads the same class."""
    if isinstance(value, dict):
        return {_by_identity(key): _by_identity(member) for key, member in value.items()}
    return _home(value) if isinstance(value, str) and _PATH.fullmatch(value) else value


def _home(path):
    try:
        found = resolve_name(path) if ":" in path else find("scrapy.utils.misc:load_object")(path)
    except (ImportError, AttributeError, NameError):
        return f"{MISSING}: {path}"
    return f"{found.__module__}.{found.__qualname__}"


def one_entry_a_line(surface):
    def section(entries):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())

    return "{\n" + ",\n".join(f' "{name}": {{\n{section(entries)}\n }}' for name, entries in surface.items()) + "\n}\n"


def main(action, file=None, *oracles):
    warnings.simplefilter("ignore")
    if action == "scrapy":
        print(json.dumps(scrapys_members(json.load(sys.stdin))))
        return
    os.environ["TWSCRAPE_SPEEDUPS"] = "pure"  # Compiled classes show no signatures.
    find("twscrape.compat:install")()
    if action == "record":
        Path(file).write_text(one_entry_a_line(record(json.load(sys.stdin), oracles)))
    else:
        print(json.dumps(look(json.loads(Path(file).read_text()))))


if __name__ == "__main__":
    main(*sys.argv[1:])
