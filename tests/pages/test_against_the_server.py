"""Site faults mixed with kills: the job's sum for requests is what the server's own log says."""

import os
import random
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pytest

pytestmark = pytest.mark.once

SEEDS = range(int(os.environ.get("TWSCRAPE_TEST_SEEDS", 1)))
# What a page answers to each attempt. The last answer repeats, and None hangs up.
FATES = [[200]] * 12 + [[503, 200], [None, 200], [500, 503, 200], [302], [404], [410], [403], [500], [None]]


class Faults:
    def __init__(self, tree, seed):
        self.tree, self.random = tree, random.Random(seed)
        self.fates = {number: list(self.random.choice(FATES)) for number in range(4, tree.size)}
        self.last_answers, self.process, self.countdown = {}, None, -1
        tree.site.pages |= {"/": self.answer, "/moved": self.answer}

    def answer(self, request):
        number = int(request.path.partition("?")[2])
        fate = [200] if request.path.startswith("/moved") else self.fates.get(number, [200])
        status = self.last_answers[number] = fate.pop(0) if len(fate) > 1 else fate[0]
        self.countdown -= 1
        if self.countdown == 0:
            self.kill()
        if status is None:
            raise ConnectionResetError
        return status, {"Location": f"/moved?{number}"}, self.tree.page(request)[2]

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def run(self, options, requests_before_kill):
        self.countdown = requests_before_kill
        words = self.tree.command("-Oout.jl", "-sCHECKPOINT_INTERVAL=0.02", "--nolog", *options)
        command = [sys.executable, "-m", "twscrape", *map(str, words)]
        self.process = subprocess.Popen(command, cwd=self.tree.folder, start_new_session=True)
        return self.process.wait(100)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_shared", [False, True], ids=["journal", "redis"])
def test_the_sum_matches_the_servers_log(tree, seed, is_shared, request):
    options = ["-sJOBDIR=job"]
    if is_shared:
        options += [f"-s{name}={value}" for name, value in request.getfixturevalue("redis_server").new_crawl().items()]
    tree.size = 400
    faults = Faults(tree, seed)
    for _ in range(3):
        faults.run(options, faults.random.randrange(5, 90))
    # The second tries again whatever the kills made look guilty.
    assert [faults.run(options, -1) for _ in range(2)] == [0, 0]

    ends = Counter(
        {200: "answered", 404: "gone", 410: "gone"}.get(last, "failed") for last in faults.last_answers.values()
    )
    assert tree.ledger["requests"] == {"scheduled": len(faults.last_answers), **ends, "skipped": 0, "waiting": 0}
    answered = [number for number, last in faults.last_answers.items() if last == 200]
    assert tree.items == Counter(f"{number}{letter}" for number in answered for letter in "ab")
    assert len(tree.failed) == ends["failed"]
