"""Real crawls through a short outage, and under a low limit of open files."""

import resource
import time

import pytest

from tests.pages.conftest import mode, redis_server, tree  # noqa: F401
from tests.support import run_twscrape

pytestmark = pytest.mark.once


def fail_for_a_second(tree, after):  # noqa: F811
    began = []

    def page(request):
        if len(tree.site.requests) > after and not began:
            began.append(time.monotonic())
        return (503, {}, "") if began and time.monotonic() < began[0] + 1 else tree.page(request)

    tree.site.pages["/"] = page


def test_a_short_outage_loses_nothing(tree, mode):  # noqa: F811
    tree.size = 150
    fail_for_a_second(tree, after=30)
    result = tree.crawl("--strict", *mode)
    assert result.returncode == 0, result.stderr
    assert tree.items == tree.all_items
    assert "Pausing 127.0.0.1" in result.stderr


def test_nor_does_it_when_the_cache_has_stored_the_failures(tree):  # noqa: F811
    tree.size = 150
    fail_for_a_second(tree, after=30)
    tree.crawl("-sHTTPCACHE_ENABLED=1")
    assert tree.items == tree.all_items


def test_no_page_fails_for_want_of_a_descriptor(tree):  # noqa: F811
    def page(request):
        time.sleep(0.1)
        return (
            200,
            {},
            "".join(f'<a href="/?{link}">x</a>' for link in range(tree.size) if request.path == "/?0") or ".",
        )

    tree.size, tree.site.pages["/"] = 300, page
    options = ["-sCONCURRENT_REQUESTS=200", "-sCONCURRENT_REQUESTS_PER_DOMAIN=200", "-sRETRY_ENABLED=0", "-sJOBDIR=job"]
    result = run_twscrape(
        *tree.command("-Oout.jl", "--strict", *options),
        cwd=tree.folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)),
    )
    assert result.returncode == 0, result.stderr
    assert tree.items == tree.all_items
    assert "connections wait for their turn" in result.stderr


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_run_that_starts_during_an_outage_waits_too(tree, request, is_shared):  # noqa: F811
    job = request.getfixturevalue("redis_server").new_crawl() if is_shared else {"JOBDIR": "job"}
    shared = [f"-s{name}={value}" for name, value in job.items()]
    tree.size = 150
    run_twscrape(*tree.command(*shared, "-sCLOSESPIDER_PAGECOUNT=10"), cwd=tree.folder)
    fail_for_a_second(tree, after=0)
    assert "Pausing 127.0.0.1" in run_twscrape(*tree.command(*shared), cwd=tree.folder).stderr
    assert tree.ledger["requests"]["answered"] == 150
