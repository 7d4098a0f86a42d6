"""Builds the compiled twins of the hot modules. Without a C compiler the install goes on without them."""

import os
import runpy
import shutil
import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

SPEEDUPS = Path("twscrape/_speedups")
DECLARATIONS = Path("build/declarations")
SOURCES = {
    module: Path(*module.split(".")).with_suffix(".py")
    for module in runpy.run_path(str(SPEEDUPS / "modules.py"))["HOT_MODULES"]
}
# These build much sooner than Python's own -O3 -g.
COMPILER_FLAGS = ["-O2", "-g0", "-w"]
if sys.platform == "linux":
    # The compiled code mostly calls into Python, and then does so without a second jump.
    COMPILER_FLAGS += ["-fno-plt", "-fvisibility=hidden"]


class BuildTwins(build_ext):
    """Runs Cython here rather than on import, since one install imports this file several times."""

    def build_extensions(self):
        for extension, translated in zip(self.extensions, translate(), strict=True):
            extension.sources = translated.sources
            if os.name == "posix" and "CFLAGS" not in os.environ:
                extension.extra_compile_args = COMPILER_FLAGS
        super().build_extensions()


def translate():
    """Each module under its own name, which is the name that its twin is loaded by."""
    from Cython.Build import cythonize

    stage_declarations()
    return cythonize(
        [Extension(module, [str(source)]) for module, source in SOURCES.items()],
        build_dir="build/cython",
        include_path=[str(DECLARATIONS)],
        force=True,  # A changed .pxd alone triggers no rebuild.
        compiler_directives={"language_level": 3, "annotation_typing": False, "auto_pickle": False, "nonecheck": True},
    )


def stage_declarations():
    """Cython looks for a .pxd under its module's package path."""
    shutil.rmtree(DECLARATIONS, ignore_errors=True)
    for source in SOURCES.values():
        (DECLARATIONS / source.parent).mkdir(parents=True, exist_ok=True)
        for package in source.parents[:-1]:
            (DECLARATIONS / package / "__init__.pxd").touch()
        if (declaration := SPEEDUPS / f"{source.stem}.pxd").exists():
            shutil.copy(declaration, DECLARATIONS / source.parent)


setup(
    packages=[*find_packages(include=["twscrape", "twscrape.*"]), "twisted.plugins"],
    # Makes an editable install put the checkout on sys.path, where twistd looks for plugins.
    package_dir={"": "."},
    include_package_data=False,
    package_data={
        "twscrape": ["py.typed"],
        "twscrape.cli": ["templates/**/*"],
        "twscrape.job.redis": ["*.lua"],
        "twscrape.service.web": ["static/*"],
        "twscrape.compat": ["startup/*"],
    },
    ext_modules=[Extension(f"twscrape._speedups.{path.stem}", [str(path)], optional=True) for path in SOURCES.values()],
    cmdclass={"build_ext": BuildTwins},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
