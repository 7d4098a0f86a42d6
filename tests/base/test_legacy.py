"""Old code is recognised in ``base/legacy.py`` and ``base/hooks.py``, and nowhere else in the core."""

import ast
from pathlib import Path

import pytest

import twscrape

PACKAGE = Path(twscrape.__file__).parent
RECOGNISERS = ("base/legacy.py", "base/hooks.py", "compat/", "cli/doctor/")
SIGNATURE_READERS = {"signature", "Signature", "getfullargspec"}


def sniffing_in(source):
    found = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(attr="__func__") | ast.Constant(value="__func__"):
                found.add("__func__")
            case ast.Attribute(value=ast.Name(id="inspect"), attr=name) if name in SIGNATURE_READERS:
                found.add(name)
            case ast.ImportFrom(module="inspect", names=names):
                found.update(SIGNATURE_READERS & {each.name for each in names})
    return found


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("inspect.signature(f)", {"signature"}),
        ("from inspect import getmro, signature as read", {"signature"}),
        ("method.__func__", {"__func__"}),
        ("getattr(method, '__func__', None)", {"__func__"}),
        ("request.signature", set()),
    ],
)
def test_sniffing_is_noticed(source, found):
    assert sniffing_in(source) == found


def test_only_the_recognisers_read_signatures_or_unbind_methods():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    core = {name: path.read_text("utf-8") for name, path in files.items() if not name.startswith(RECOGNISERS)}
    found = {name: uses for name, source in core.items() if (uses := sniffing_in(source))}
    # A job stores a callback by its name, which it looks up by the method's function.
    assert found == {"job/values.py": {"__func__"}}
