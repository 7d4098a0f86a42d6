from tests.cli.conftest import folder, forkserver, shop  # noqa: F401
from tests.downloader.conftest import authority, nghttpd, served  # noqa: F401
