import pytest

from tests.support import Site


@pytest.fixture
def other():
    """A second origin."""
    with Site() as served:
        yield served
