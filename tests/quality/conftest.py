from tests.pages.conftest import mode, tree  # noqa: F401
from tests.support.redis import redis_server  # noqa: F401
