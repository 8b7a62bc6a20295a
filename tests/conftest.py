import os
from contextlib import ExitStack

import pytest

from tests.postgres import Cluster, find_binaries
from tests.server import Server, new_name

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


ALWAYS_ON_BOTH = ("tests/store/", "tests/history/")  # where the two databases get different SQL


def pytest_addoption(parser):
    parser.addoption("--every-database", action="store_true", help="run on SQLite too what runs on Postgres")


def pytest_collection_modifyitems(config, items):
    """Running every test of a real service twice would take CI past ten minutes."""
    if config.getoption("--every-database") or find_binaries() is None:
        return

    def is_twin(item):
        kind = item.callspec.params.get("database_kind") if hasattr(item, "callspec") else None
        return kind == "sqlite" and not item.nodeid.startswith(ALWAYS_ON_BOTH)

    config.hook.pytest_deselected(items=[item for item in items if is_twin(item)])
    items[:] = [item for item in items if not is_twin(item)]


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
def database_kind(request):
    """A test that depends on this runs on Postgres, and with `--every-database` on each."""
    return request.param


@pytest.fixture(scope="session")
def new_database(database_kind, request, tmp_path_factory):
    """Makes the URL of an empty database."""
    if database_kind == "postgres":
        return request.getfixturevalue("cluster").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/lunecut.db"


@pytest.fixture(scope="session")
def shared_server():
    """Starts one service for each kind of database, and keeps it when pytest moves on to the other kind."""
    started = {}
    with ExitStack() as stack:

        def server_for(kind, new_database):
            if kind not in started:
                started[kind] = stack.enter_context(Server(new_database()))
            return started[kind]

        yield server_for


@pytest.fixture(scope="session")
def server(shared_server, database_kind, new_database):
    """A service with a worker. Tests share it, so each uses names of its own."""
    return shared_server(database_kind, new_database)


@pytest.fixture(scope="session")
def example_export(shared_server, tmp_path_factory):
    """The JSON export of a model of the example table. Importing it is the quick way to get a version."""
    server = shared_server("sqlite", lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/lunecut.db")
    name = new_name()
    server.train(name, server.upload()["id"])
    return server.send("GET", f"/models/{name}/versions/1/export").content


@pytest.fixture
def model(server, example_export):
    """The name of a new model with one version."""
    name = new_name()
    server.call("POST", f"/models/{name}/import", example_export)
    return name
