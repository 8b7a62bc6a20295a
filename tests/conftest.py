import fcntl
import os
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from lunecut.core.processes import collect_less_often
from tests.postgres import Cluster, find_binaries
from tests.service import Server, new_name

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytest_plugins = ["tests.scheduling"]
collect_less_often()
settings.register_profile("steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("steady")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI sets REQUIRE_ALL_TESTS, so that a missing Postgres, browser or Prometheus cannot pass unseen."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("REQUIRE_ALL_TESTS"):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def cluster(group_resources):
    if find_binaries() is None:
        pytest.skip("Postgres is not installed")
    with Cluster() as running:
        yield running
        group_resources.close()  # a service that outlived its database would wait for it


@pytest.fixture
def postgres_url(cluster):
    return cluster.new_database()


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def database_kind(request):
    """A test that depends on this runs on each, unless it is marked `one_database`."""
    return request.param


def new_sqlite(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/lunecut.db"


@pytest.fixture(scope="session")
def new_database(database_kind, request, tmp_path_factory):
    """Makes the URL of an empty database."""
    if database_kind == "postgres":
        return request.getfixturevalue("cluster").new_database
    return partial(new_sqlite, tmp_path_factory)


@pytest.fixture(scope="session")
def shared_server(group_resources):
    """Starts one service for each kind of database, and keeps it when pytest moves on to the other kind."""
    started = {}

    def server_for(kind, new_database):
        if kind not in started:
            started[kind] = group_resources.enter_context(Server(new_database(), is_forked=False))
            group_resources.callback(started.pop, kind)
        return started[kind]

    return server_for


@pytest.fixture(scope="session")
def server(shared_server, database_kind, new_database):
    """A service with a worker. Tests share it, so each uses names of its own."""
    return shared_server(database_kind, new_database)


@pytest.fixture(scope="session")
def sqlite_server(shared_server, tmp_path_factory):
    """The same, for tests that hardly touch the database."""
    return shared_server("sqlite", partial(new_sqlite, tmp_path_factory))


@pytest.fixture(scope="session")
def trained_export(shared_server, tmp_path_factory, worker_id):
    """Gives a model's JSON export. It is trained once for all of pytest's processes, and kept under its `title`."""
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent

    def export(title, table=None, reading=None, **options):
        with (folder / f"{title}.json").open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not file.seek(0, os.SEEK_END):
                server, name = shared_server("sqlite", partial(new_sqlite, tmp_path_factory)), new_name()
                server.train(name, server.upload(table, **reading or {})["id"], **options)
                file.write(server.send("GET", f"/models/{name}/versions/1/export").raise_for_status().content)
            file.seek(0)
            return file.read()

    return export


@pytest.fixture(scope="session")
def example_export(trained_export):
    """Of a model of the example table. Importing it is the quick way to get a version."""
    return trained_export("example")


@pytest.fixture
def model(server, example_export):
    """The name of a new model with one version."""
    name = new_name()
    server.call("POST", f"/models/{name}/import", example_export)
    return name
