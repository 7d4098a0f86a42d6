import ast
from pathlib import Path

import pytest

from .conftest import ORACLE_RUNS

HERE = Path(__file__).parent


def scenario_names(source):
    known = {"Scenario", "Current"}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef) and known & {ast.unparse(base) for base in node.bases}:
            known.add(node.name)
            if not node.name.startswith("_"):
                yield node.name


@pytest.mark.parametrize("topic", sorted({topic for *_, topics in ORACLE_RUNS for topic in topics}))
def test_every_scenario_is_checked(topic):
    names = list(scenario_names((HERE / "scenarios" / f"{topic}.py").read_text()))
    tests = (HERE / f"test_{topic}.py").read_text()
    assert names
    assert [name for name in names if f'"{name}"' not in tests] == []
