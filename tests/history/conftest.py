import pytest

from tests.history.accounts import accounts, as_csv
from tests.server import new_name


@pytest.fixture(scope="session")
def account_exports(shared_server, tmp_path_factory):
    """A champion that was not offered `bonus`, and a challenger that was."""
    server = shared_server("sqlite", lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/lunecut.db")
    name, dataset = new_name(), server.upload(as_csv(accounts(600, seed=0)), id="account", ignored="holder")
    server.train(name, dataset["id"], exclude=["bonus"])
    server.train(name, dataset["id"])
    return [server.send("GET", f"/models/{name}/versions/{number}/export").content for number in (1, 2)]


@pytest.fixture
def logged(server, account_exports):
    """The path of a new model with those two versions, whose log is on."""
    path = f"/models/{new_name()}"
    for export in account_exports:
        server.call("POST", f"{path}/import", export)
    server.call("PUT", f"{path}/log", {"keep_days": 30})
    return path
