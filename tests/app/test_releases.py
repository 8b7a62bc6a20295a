import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from lunecut.data.example import EXAMPLE_ROW
from lunecut.store.revision import begin_change
from lunecut.store.schema import AliasRow, VersionRow
from tests.service import Server, eventually, new_name, open_database


@pytest.fixture
def production(server, model, example_export):
    """The path of the alias, on a model with three versions."""
    for _ in range(2):
        server.call("POST", f"/models/{model}/import", example_export)
    return f"/models/{model}/aliases/production"


def answering(server, model, **query):
    return server.predict(model, [EXAMPLE_ROW], **query)["version"]


def test_promote_and_roll_back_step_by_step(server, model, production):
    assert answering(server, model) == 1
    for version in (2, 3):
        server.call("PUT", production, {"version": version})
        assert answering(server, model) == version
    for version in (2, 1):
        assert server.call("POST", f"{production}/rollback")["version"] == version == answering(server, model)
    assert "no earlier" in server.refusal(409, "POST", f"{production}/rollback")
    history = [(event["action"], event["version"]) for event in server.items(f"{production}/history", limit=2)]
    assert history == [("rollback", 1), ("rollback", 2), ("set", 3), ("set", 2), ("set", 1)]


def test_a_retried_rollback_goes_back_once(server, model, production):
    for version in (2, 3):
        server.call("PUT", production, {"version": version})
    for _ in range(2):
        server.call("POST", f"{production}/rollback", headers={"Idempotency-Key": model})
    assert answering(server, model) == 2


def test_a_canary_takes_its_share_until_it_is_rolled_back(server, model, production):
    server.call("PUT", production, {"version": 1, "canary": {"version": 2, "share": 0.25}})
    assert 50 < [answering(server, model) for _ in range(400)].count(2) < 150  # over five standard deviations
    assert "production" in server.refusal(409, "DELETE", f"/models/{model}/versions/2")
    server.call("POST", f"{production}/rollback")
    assert {answering(server, model) for _ in range(40)} == {1}


def test_a_rollback_passes_over_a_deleted_version(server, model, production):
    for version in (2, 3):
        server.call("PUT", production, {"version": version})
    server.call("DELETE", f"/models/{model}/versions/2")
    assert server.call("POST", f"{production}/rollback")["version"] == 1


def test_other_aliases_come_and_go(server, model, production):
    staging = f"/models/{model}/aliases/staging"
    server.refusal(404, "PUT", staging, {"version": 9})
    server.call("PUT", staging, {"version": 3})
    assert (answering(server, model, alias="staging"), answering(server, model)) == (3, 1)
    server.call("DELETE", staging)
    assert "staging" in server.refusal(404, "POST", f"/models/{model}/predict", {"rows": []}, alias="staging")


@pytest.mark.parametrize(("old", "new"), [('"months"', '"age"'), ('"yes"', '"zap"')])
def test_a_version_that_would_break_callers_needs_force(server, model, example_export, old, new):
    server.call("POST", f"/models/{model}/import", json.loads(example_export.decode().replace(old, new)))
    path = f"/models/{model}/aliases/production"
    for target in ({"version": 2}, {"version": 1, "canary": {"version": 2, "share": 0.1}}):
        assert new.strip('"') in server.refusal(409, "PUT", path, target)
        assert server.send("PUT", path, target).json()["code"] == "breaks_callers"
    assert server.call("PUT", path, {"version": 2}, force=True)["version"] == 2


def test_a_version_that_only_drops_a_feature_says_whom_it_would_break(server):
    name, dataset_id = new_name(), server.upload(b"x,z,y\n1,5,a\n2,3,a\n8,4,b\n9,6,b\n")["id"]
    path = f"/models/{name}/aliases/production"
    for exclude in ([], ["z"]):
        server.train(name, dataset_id, exclude=exclude)
    detail = server.refusal(409, "PUT", path, {"version": 2})
    assert "drops the feature 'z'" in detail and "by position" in detail and "name their features are not" in detail
    assert server.send("PUT", path, {"version": 2}).json()["code"] == "breaks_unnamed_rows"
    export = server.send("GET", f"/models/{name}/versions/1/export").content
    server.call("POST", f"/models/{name}/import", export.replace(b'"z"', b'"w"'))
    with_worse_canary = {"version": 2, "canary": {"version": 3, "share": 0.1}}
    assert server.send("PUT", path, with_worse_canary).json()["code"] == "breaks_callers"
    server.call("PUT", path, {"version": 2}, force=True)
    assert server.predict(name, [{"x": 1, "z": 5}])["version"] == 2
    server.refusal(422, "POST", f"/models/{name}/predict", {"rows": [[1, 5]]})
    assert "do not send it" in server.refusal(409, "PUT", path, {"version": 1})


def test_a_version_that_fails_to_load_leaves_the_old_one_serving(server, model, production):
    assert answering(server, model) == 1
    with open_database(server.database_url) as database:
        with database.writing() as session:
            session.execute(update(VersionRow).filter_by(model=model, version=2).values(definition='{"format": 99}'))
        assert "newer" in server.refusal(409, "PUT", production, {"version": 2})
        with database.writing() as session:  # as a replica of a newer release would
            begin_change(session)
            session.execute(update(AliasRow).filter_by(model=model).values(version=2))
    eventually(lambda: "failed to load" in server.log)
    assert answering(server, model) == 1
    server.call("DELETE", f"/models/{model}")


@pytest.mark.one_database
def test_another_replica_follows_with_no_failed_request(server, model, production):
    with Server(server.database_url, "--no-jobs") as replica, ThreadPoolExecutor(2) as pool:
        load = [pool.submit(lambda: [answering(replica, model) for _ in range(400)]) for _ in range(2)]
        for version in (2, 3, 1):
            server.call("PUT", production, {"version": version})
            eventually(lambda version=version: answering(replica, model) == version)
        assert {version for future in load for version in future.result()} <= {1, 2, 3}
        server.call("DELETE", f"/models/{model}")
        eventually(lambda: replica.send("POST", f"/models/{model}/predict", {"rows": []}).status_code == 404)


def test_a_rollback_can_name_where_it_must_lead(server, model, example_export):
    path = f"/models/{model}/aliases/production"
    assert server.call("GET", path)["rollback_to"] is None
    for version in (2, 3):
        server.call("POST", f"/models/{model}/import", example_export)
        server.call("PUT", path, {"version": version})
    assert server.call("GET", path)["rollback_to"] == server.call("POST", f"{path}/rollback", to=2)["version"] == 2
    assert "version 1, not 2" in server.refusal(409, "POST", f"{path}/rollback", to=2)
    assert "start with a letter" in server.refusal(422, "GET", f"/models/{model}/aliases/2nd")
