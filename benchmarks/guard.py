"""Fails if the working tree is slower than a base commit, by running the asv suite on both in turn."""

import argparse
import os
import subprocess
import sys
import tempfile

THRESHOLD = 1.25


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.guard", description=__doc__)
    parser.add_argument("base", nargs="?", default="HEAD")
    parser.add_argument("--bench", default=".", help="only the benchmarks that match this pattern")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--once", action="store_true", help="just run each benchmark once, to see that it works")
    options = parser.parse_args()
    asv("machine", "--yes", stdout=subprocess.DEVNULL)
    if options.once:
        return asv("run", "--python=same", "--quick", "--show-stderr", "--dry-run", "--bench", options.bench)
    comparison = [
        f"--factor={THRESHOLD}",
        "--interleave-rounds",
        f"--attribute=rounds={options.rounds}",
        "--show-stderr",
    ]
    return asv("continuous", *comparison, "--bench", options.bench, options.base, snapshot())


def asv(*words, **options):
    return subprocess.run([sys.executable, "-m", "asv", *words], check=False, **options).returncode


def snapshot():
    """A commit of the working tree, on no branch, since asv measures commits."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "GIT_INDEX_FILE": os.path.join(folder, "index")}

        def git(*words):
            identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
            return subprocess.check_output(["git", *identity, *words], env=environment, text=True).strip()

        git("add", "--all")
        return git("commit-tree", "-p", "HEAD", "-m", "The working tree", git("write-tree"))


if __name__ == "__main__":
    sys.exit(main())
