import pytest

from tests.app.prediction_log.accounts import accounts
from tests.service import as_csv, new_name


@pytest.fixture(scope="session")
def account_exports(trained_export):
    """A champion that was not offered `bonus`, and a challenger that was."""
    table, reading = as_csv(accounts(600, seed=0)), {"id": "account", "ignored": "holder"}
    return trained_export("champion", table, reading, exclude=["bonus"]), trained_export("challenger", table, reading)


@pytest.fixture
def logged(server, account_exports):
    """The path of a new model with those two versions, whose log is on."""
    path = f"/models/{new_name()}"
    for export in account_exports:
        server.call("POST", f"{path}/import", export)
    server.call("PUT", f"{path}/log", {"keep_days": 30})
    return path
