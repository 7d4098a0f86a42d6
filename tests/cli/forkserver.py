"""Runs each command line that it reads in a fresh fork, so that the imports are paid for only once."""

import gc
import json
import os
import signal
import sys

from twscrape import compat
from twscrape.base.loading import walk_modules
from twscrape.cli import main

TIMEOUT_SECONDS = 60


def become(job):
    signal.alarm(TIMEOUT_SECONDS)
    os.chdir(job["cwd"])
    os.environ.update(job["env"])
    for descriptor, path in enumerate(job["streams"]):
        os.dup2(os.open(path, os.O_WRONLY if descriptor else os.O_RDONLY), descriptor)
    sys.argv = ["twscrape", *job["args"]]
    main()


if __name__ == "__main__":
    sys.path.pop(0)
    compat.install()
    for package in ("engine", "downloader", "scheduler", "spiders", "pipelines", "feeds", "cli.commands"):
        walk_modules(f"twscrape.{package}")
    assert "twisted.internet.reactor" not in sys.modules
    gc.freeze()
    with open(os.dup(0)) as jobs:
        for line in jobs:
            child = os.fork()
            if not child:
                become(json.loads(line))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
