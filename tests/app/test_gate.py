"""Comparing two versions, promoting on the result, and drift."""

import pandas as pd
import pytest

from tests.app.test_decisions import loans
from tests.app.test_scoring import as_csv
from tests.service import new_name

pytestmark = pytest.mark.one_database


def with_ids(frame, prefix):
    return frame.assign(loan_id=[f"{prefix}{number}" for number in range(len(frame))])[["loan_id", *frame]]


PAST, LATER = with_ids(loans(2100, 0), "p"), with_ids(loans(3000, 1), "n")


@pytest.fixture(scope="module")
def rivals(server):
    """The training dataset, a later one, and the exports of a weak version and a better one."""
    name, past = new_name(), server.upload(as_csv(PAST), id="loan_id")["id"]
    numbers = server.train(name, past, max_tables=1), server.train(name, past)
    exports = [server.send("GET", f"/models/{name}/versions/{number}/export").content for number in numbers]
    return past, server.upload(as_csv(LATER), like=past)["id"], exports


@pytest.fixture
def name(server, rivals):
    """Version 1 is the weak one, and versions 2 and 3 the better."""
    name, (weak, better) = new_name(), rivals[2]
    for export in (weak, better, better):
        server.call("POST", f"/models/{name}/import", export)
    return name


def production(server, name):
    return server.call("GET", f"/models/{name}")["aliases"]["production"]


def test_a_comparison_is_of_the_rows_that_neither_saw(server, rivals, name):
    past, later, _ = rivals
    mixed = server.upload(as_csv(pd.concat([PAST[:500], LATER])), like=past)["id"]
    found = server.call("GET", f"/models/{name}/comparison", challenger=2, dataset_id=mixed)
    assert (found["champion"], found["rows"], found["seen_rows"]) == (1, len(LATER), 500)
    for side, version in ("champion", 1), ("challenger", 2):
        alone = server.call("POST", f"/models/{name}/versions/{version}/evaluate", {"dataset_id": later})
        assert [one[side] for one in found["metrics"].values()] == pytest.approx(
            [alone[key] for key in found["metrics"]]
        )
    assert "trained on 2,100" in server.refusal(422, "GET", f"/models/{name}/comparison", challenger=2, dataset_id=past)


def test_a_promotion_needs_a_sure_gain_and_an_alias_that_has_not_moved(server, rivals, name):
    path, grounds = f"/models/{name}/aliases/production/promote", {"dataset_id": rivals[1], "metric": "log_loss"}
    refused = server.send("POST", path, {"version": 2, "evidence": grounds | {"min_gain": 0.5}})
    assert (refused.status_code, refused.json()["options"]) == (409, {"evidence": []})
    assert "means version 1" in server.refusal(409, "POST", path, {"version": 2, "if_version": 3, "evidence": grounds})
    assert production(server, name)["version"] == 1

    asked = {"version": 2, "if_version": 1, "evidence": grounds}
    assert server.call("POST", path, asked)["comparison"]["metrics"]["log_loss"]["interval"]["low"] > 0
    assert server.call("POST", path, asked)["comparison"] is None
    assert "not surely above 0" in server.refusal(409, "POST", path, {"version": 3, "evidence": grounds})
    server.call("POST", path, {"version": 3, "evidence": grounds | {"min_gain": -0.01}})
    assert [event["version"] for event in server.items(f"/models/{name}/aliases/production/history")] == [3, 2, 1]


def test_a_shadow_is_promoted_on_live_rows(server, rivals, name):
    path, asked = f"/models/{name}/aliases/production", {"version": 2, "evidence": {"metric": "log_loss"}}
    server.call("PUT", f"/models/{name}/log", {})
    server.call("PUT", path, {"version": 1, "shadow": 2})
    server.call("POST", f"/models/{name}/predict", as_csv(LATER))
    assert "No logged row" in server.refusal(409, "POST", f"{path}/promote", asked)
    server.call("POST", f"/models/{name}/outcomes", as_csv(LATER[["loan_id", "label"]]))
    on_dataset = server.call("GET", f"/models/{name}/comparison", challenger=2, dataset_id=rivals[1])
    live = server.call("POST", f"{path}/promote", asked)["comparison"]
    assert live["rows"] == len(LATER)
    assert live["metrics"]["roc_auc"]["interval"] == pytest.approx(on_dataset["metrics"]["roc_auc"]["interval"])
    assert production(server, name) == {"version": 2, "canary": None}


def test_drift_is_the_same_from_a_dataset_the_log_and_the_process(server, rivals, name):
    path, broken = f"/models/{name}/versions/2/drift", as_csv(LATER.assign(debt=0))
    assert server.call("GET", path)["rows"] == 0
    assert not any(one["is_alarming"] for one in server.call("GET", path, dataset_id=rivals[1])["features"])
    found = [server.call("GET", path, dataset_id=server.upload(broken, like=rivals[0])["id"])]
    for _ in range(2):
        server.call("POST", f"/models/{name}/predict", broken, version=2)
        found.append(server.call("GET", path))
        server.call("PUT", f"/models/{name}/log", {})
    assert [one.pop("source") for one in found] == ["dataset", "process", "log"]
    assert all(signal.pop("since") for signal in found[2]["scores"] + found[2]["features"])
    assert not any(signal.pop("since") for one in found[:2] for signal in one["scores"] + one["features"])
    assert found[0] == found[1] == found[2]
    assert [one["name"] for one in found[0]["features"] if one["is_alarming"]] == ["debt"]


@pytest.mark.parametrize("is_logged", [False, True])
def test_drift_finds_a_late_fault_and_no_fault_in_a_sorted_file(server, name, is_logged):
    if is_logged:
        server.call("PUT", f"/models/{name}/log", {})
    for rows, causes in (LATER.sort_values("debt"), []), (LATER[:250].assign(debt=None), [("debt", "empty", 250)]):
        server.call("POST", f"/models/{name}/predict", as_csv(rows), version=2)
        found = server.call("GET", f"/models/{name}/versions/2/drift")
        assert [(one["name"], one["cause"], one["rows"]) for one in found["features"] if one["cause"]] == causes


def test_drift_counts_the_requests_that_were_refused(server, name):
    for body in {"rows": [{}]}, as_csv(LATER.drop(columns="debt")):
        server.refusal(422, "POST", f"/models/{name}/predict", body, version=2)
    found = server.call("GET", f"/models/{name}/versions/2/drift")
    assert found["refused_requests"] == 2 and found["last_refused_at"]
    assert f'lunecut_refused_predictions_total{{model="{name}"}} 2.0' in server.http.get("/metrics").text
