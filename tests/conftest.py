import os

import pytest

from tests.postgres import Cluster, find_binaries
from tests.server import Server, new_name

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI sets REQUIRE_ALL_TESTS, so that a missing Postgres, browser or Prometheus cannot pass unseen."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("REQUIRE_ALL_TESTS"):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def cluster():
    if find_binaries() is None:
        pytest.skip("Postgres is not installed")
    with Cluster() as running:
        yield running


@pytest.fixture
def postgres_url(cluster):
    return cluster.new_database()


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_database(request, tmp_path_factory):
    """Makes the URL of an empty database. A test that uses it runs once on each kind."""
    if request.param == "postgres":
        return request.getfixturevalue("cluster").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/lunecut.db"


@pytest.fixture(scope="session")
def server(new_database):
    """One service with a worker for each kind of database. Tests share it, so each uses names of its own."""
    with Server(new_database()) as running:
        yield running


@pytest.fixture(scope="session")
def example_export(tmp_path_factory):
    """The JSON export of a model of the example table. Importing it is the quick way to get a version."""
    with Server(f"sqlite:///{tmp_path_factory.mktemp('example')}/lunecut.db") as running:
        running.train("example", running.upload()["id"])
        return running.send("GET", "/models/example/versions/1/export").content


@pytest.fixture
def model(server, example_export):
    """The name of a new model with one version."""
    name = new_name()
    server.call("POST", f"/models/{name}/import", example_export)
    return name
