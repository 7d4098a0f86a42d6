"""Installs the oldest version that pyproject.toml allows of each library, with test tools that suit them."""

import subprocess
import sys
from pathlib import Path

import tomli
from packaging.requirements import Requirement


def floors(project):
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    for requirement in map(Requirement, project["dependencies"] + extras):
        lowest = [f"=={each.version}" for each in requirement.specifier if each.operator == ">="]
        requirement.specifier &= "".join(lowest)
        yield str(requirement)


if __name__ == "__main__":
    project = tomli.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    # The oldest pyarrow was built for numpy 1, and does not say so.
    wanted = [*floors(project), "numpy<2", "--group", "dev"]
    sys.exit(subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", *wanted]))
