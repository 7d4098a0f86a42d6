"""A compiled class refuses an attribute that its .pxd lacks. This says so without a compiler."""

import ast
import re

import pytest

from tests.support import ROOT
from twscrape._speedups.modules import HOT_MODULES

SOURCES = {name.rpartition(".")[2]: ROOT / f"{name.replace('.', '/')}.py" for name in HOT_MODULES}


def attributes_set_in(node):
    stores = (each for each in ast.walk(node) if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store))
    return {each.attr for each in stores if getattr(each.value, "id", None) == "self"}


@pytest.mark.parametrize("file", sorted((ROOT / "twscrape/_speedups").glob("*.pxd")), ids=lambda file: file.name)
def test_every_attribute_is_declared(file):
    classes = {node.name: node for node in ast.parse(SOURCES[file.stem].read_text()).body if hasattr(node, "bases")}
    for name, declarations in re.findall(r"^cdef class (\w+):\n((?: .*\n|\n)*)", file.read_text(), re.MULTILINE):
        fields = re.findall(r"\w+", re.sub(r".*\(.*", "", declarations))
        assert attributes_set_in(classes[name]).difference(fields) == set(), name
