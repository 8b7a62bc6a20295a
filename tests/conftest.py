import os

import pytest

from tests.postgres import Cluster, find_binaries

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
