import pytest

from tests.pages.tree import MODES, Tree
from tests.support.redis import redis_server  # noqa: F401


@pytest.fixture
def tree(site, tmp_path):
    return Tree(site, tmp_path)


@pytest.fixture(params=MODES)
def mode(request):
    if request.param == "workers":
        request.getfixturevalue("redis_server")  # Skips the test if there is no Redis.
    return MODES[request.param]
