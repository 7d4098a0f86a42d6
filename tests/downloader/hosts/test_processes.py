"""Real crawls through a short outage, and under a low limit of open files."""

import resource
import time

import pytest

from tests.pages.conftest import mode, redis_server, tree  # noqa: F401
from tests.support import run_twscrape

pytestmark = pytest.mark.once


def test_a_short_outage_loses_nothing(tree, mode):  # noqa: F811
    tree.size, began = 150, []

    def page(request):
        if len(tree.site.requests) > 30 and not began:
            began.append(time.monotonic())
        return (503, {}, "") if began and time.monotonic() < began[0] + 1 else tree.page(request)

    tree.site.pages["/"] = page
    result = tree.crawl("--strict", *mode)
    assert result.returncode == 0, result.stderr
    assert tree.items == tree.all_items
    assert "Pausing 127.0.0.1" in result.stderr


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
