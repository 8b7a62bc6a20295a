"""Which tests run, in which order, and in which of pytest's processes.

Starting a service costs more than most tests do. So the tests that share one form a group, which one process runs.
"""

import gc
from contextlib import ExitStack

import pytest

from tests.postgres import find_binaries

# The long groups go first, and the short ones even out the processes at the end.
FIRST = (
    "sqlite",
    "tests/test_docs.py",
    "postgres",
    "console",
    "tests/server/production/",
    "tests/deploy/",
    "tests/store/",
    "tests/learning/training/",
)
RESOURCES = pytest.StashKey[ExitStack]()


def pytest_addoption(parser):
    parser.addoption("--every-database", action="store_true", help="run `one_database` tests on SQLite too")


def pytest_configure(config):
    config.addinivalue_line("markers", "one_database: runs on Postgres alone, since a second run would add little")


def database_of(item):
    return item.callspec.params.get("database_kind") if hasattr(item, "callspec") else None


def group_of(item):
    module = item.nodeid.partition("::")[0]
    if "server" in item.fixturenames:
        return database_of(item)
    if "sqlite_server" in item.fixturenames:
        return "sqlite"
    if module.startswith("tests/server/console/"):
        return "console"
    return f"{module}-{database_of(item)}" if database_of(item) else module


def place_of(item):
    group = group_of(item)
    return next((place for place, start in enumerate(FIRST) if group.startswith(start)), len(FIRST)), group


def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    if find_binaries() and not config.getoption("--every-database"):
        twins = {item for item in items if database_of(item) == "sqlite" and item.get_closest_marker("one_database")}
        config.hook.pytest_deselected(items=list(twins))
        items[:] = [item for item in items if item not in twins]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session):
    """After every other reordering, since a group that has ended cannot go on."""
    session.items.sort(key=lambda item: (place_of(item), item.path))
    gc.freeze()  # or each full collection would walk through every library that any test imports


@pytest.fixture(scope="session")
def group_resources(pytestconfig):
    """Holds what a group shares. An idle service still polls its database, so it is stopped when the group ends."""
    with ExitStack() as pytestconfig.stash[RESOURCES]:
        yield pytestconfig.stash[RESOURCES]


@pytest.hookimpl(wrapper=True, trylast=True)  # so that what the services print is captured
def pytest_runtest_teardown(item, nextitem):
    try:
        return (yield)
    finally:
        if RESOURCES in item.config.stash and nextitem and group_of(nextitem) != group_of(item):
            item.config.stash[RESOURCES].close()
