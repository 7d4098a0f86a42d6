from tests.cli.conftest import folder, forkserver  # noqa: F401
from tests.support.mariadb import mariadb, mysql_database  # noqa: F401
from tests.support.postgresql import postgresql, postgresql_database  # noqa: F401
from tests.support.redis import redis_server  # noqa: F401
