from tests.cli.conftest import folder, forkserver, shop  # noqa: F401
