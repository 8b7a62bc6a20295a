import pytest

from lunecut import Client
from tests.service import new_name


@pytest.fixture(scope="session")
def service(sqlite_server):
    """The client is the same on either database."""
    return sqlite_server


@pytest.fixture
def client(service):
    with Client(service.url, "") as connected:
        yield connected


@pytest.fixture
def imported(client, example_export):
    """The name of a new model with two versions."""
    name = new_name()
    for _ in range(2):
        client.import_version(name, example_export)
    return name
