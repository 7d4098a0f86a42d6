import asyncio
import shutil

import pytest

from tests.service.processes import Project, Shop
from tests.support import require


@pytest.fixture
def shop():
    with Shop() as served:
        yield served
        served.is_open.set()


@pytest.fixture
def project(tmp_path, shop):
    yield (made := Project(tmp_path, shop))
    made.kill()


@pytest.fixture
def browser():
    """For one test, since Playwright keeps an asyncio loop running in this thread."""
    from playwright.sync_api import sync_playwright

    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "chromium")
    # Only the names of the tests resolve, so the browser's own traffic goes nowhere.
    names = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    # With --reactor=asyncio, the reactor's loop looks as if it were running between tests too.
    reactors_loop = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(executable_path=program, args=[names])
    finally:
        asyncio._set_running_loop(reactors_loop)
