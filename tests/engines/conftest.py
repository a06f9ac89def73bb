import pytest

from tests.support.servers import postgres_server


@pytest.fixture(scope="session")
def postgres():
    """One server for all these tests, since making one takes seconds."""
    with postgres_server("hunter2x") as url:
        yield url
