"""Builds the compiled twins of the hot modules. Without a C compiler the install goes on without them."""

import os
import runpy
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SPEEDUPS = Path("twscrape/_speedups")
DECLARATIONS = Path("build/declarations")


def twins() -> list[Extension]:
    sources = []
    shutil.rmtree(DECLARATIONS, ignore_errors=True)
    for module in runpy.run_path(str(SPEEDUPS / "__init__.py"))["HOT_MODULES"]:
        source = Path(*module.split(".")).with_suffix(".py")
        declaration = SPEEDUPS / f"{source.stem}.pxd"
        if declaration.exists():
            # Cython looks for a .pxd under the module's own package path.
            (DECLARATIONS / source.parent).mkdir(parents=True, exist_ok=True)
            for package in source.parents[:-1]:
                (DECLARATIONS / package / "__init__.pxd").touch()
            shutil.copy(declaration, DECLARATIONS / source.parent)
        sources.append(Extension(module, [str(source)]))
    extensions = cythonize(
        sources,
        build_dir="build/cython",
        include_path=[str(DECLARATIONS)],
        force=True,  # A changed .pxd alone triggers no rebuild.
        compiler_directives={"language_level": 3, "annotation_typing": False},
    )
    for extension in extensions:
        extension.name = f"twscrape._speedups.{extension.name.rpartition('.')[2]}"
        extension.optional = True
        if os.name == "posix" and "CFLAGS" not in os.environ:
            # As fast to run as Python's own -O3 -g, and half the time to build.
            extension.extra_compile_args = ["-O2", "-g0", "-w"]
    return extensions


setup(
    packages=[*find_packages(include=["twscrape", "twscrape.*"]), "twscrape_bookstation", "twisted.plugins"],
    # Makes an editable install put the checkout on sys.path, where twistd looks for plugins.
    package_dir={"": "."},
    include_package_data=False,
    package_data={
        "twscrape": ["py.typed"],
        "twscrape.cli": ["templates/**/*"],
        "twscrape.scheduler.shared": ["*.lua"],
        "twscrape.compat": ["startup/*"],
    },
    ext_modules=twins(),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
