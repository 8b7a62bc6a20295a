"""Comparing two versions, promoting on the result, and drift."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.app.test_decisions import loans
from tests.service import as_csv, new_name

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
    once, watched = (one["metrics"]["roc_auc"] for one in (on_dataset, live))
    assert watched["gain"] == pytest.approx(once["gain"]) and not live["is_lopsided"]
    assert 1.5 < (watched["interval"]["high"] - once["gain"]) / (once["interval"]["high"] - once["gain"]) < 1.6
    assert production(server, name) == {"version": 2, "canary": None}


def test_outcomes_for_the_approved_rows_alone_promote_nothing(server, name):
    path, asked = f"/models/{name}/aliases/production", {"version": 3, "evidence": {"min_gain": -1}}
    server.call("PUT", f"/models/{name}/log", {})
    server.call("PUT", path, {"version": 2, "shadow": 3}, force=True)
    approved = pd.Series(server.call("POST", f"/models/{name}/predict", as_csv(LATER))["labels"]) == "good"
    server.call("POST", f"/models/{name}/outcomes", as_csv(LATER.loc[approved, ["loan_id", "label"]]))
    coverage = server.call("GET", f"/models/{name}/comparison", challenger=3)["coverage"]
    assert {one["label"]: one["share"] for one in coverage["labels"]} == {"good": 1, "bad": 0}
    assert server.send("POST", f"{path}/promote", asked).json()["code"] == "lopsided_outcomes"
    by_dataset = {"dataset_id": server.call("POST", f"/models/{name}/log/dataset", {})["id"], "min_gain": -1}
    assert (
        server.send("POST", f"{path}/promote", asked | {"evidence": by_dataset}).json()["code"] == "lopsided_outcomes"
    )
    server.call("POST", f"/models/{name}/outcomes", as_csv(LATER.loc[~approved, ["loan_id", "label"]]))
    assert server.call("POST", f"{path}/promote", asked)["version"] == 3


def test_a_deleted_training_dataset_is_asked_for_and_a_copy_stands_in(server):
    name, past = new_name(), with_ids(loans(300, 7), "d")
    trained_on = server.upload(as_csv(past), id="loan_id")["id"]
    for max_tables in (1, 2):
        server.train(name, trained_on, max_tables=max_tables)
    mixed = server.upload(as_csv(pd.concat([past[:200], LATER[:300]])), like=trained_on)["id"]
    server.call("DELETE", f"/datasets/{trained_on}")
    path, asked = f"/models/{name}/comparison", {"challenger": 2, "dataset_id": mixed}
    assert server.send("GET", path, **asked).json()["code"] == "training_rows_unknown"
    promotion = {"version": 2, "evidence": {"dataset_id": mixed, "min_gain": -1}}
    assert "deleted" in server.refusal(409, "POST", f"/models/{name}/aliases/production/promote", promotion, force=True)
    assert len(server.call("GET", path, **asked, assume_new=True)["warnings"]) == 2
    copy = server.call("POST", f"/models/{name}/versions/1/decisions", {"decision": None, "dataset_id": mixed})
    assert "not known" in copy["warnings"][0]
    server.upload(as_csv(past))
    found = server.call("GET", path, **asked)
    assert (found["seen_rows"], found["warnings"]) == (200, [])


def test_an_edited_dataset_does_not_pass_for_its_deleted_upload(server):
    name, past = new_name(), with_ids(loans(300, 8), "e")
    upload = server.upload(as_csv(past), id="loan_id")["id"]
    edited = server.edit(upload, decisions=[{"row": row} for row in range(20)])["dataset_id"]
    for max_tables in (1, 2):
        server.train(name, edited, max_tables=max_tables)
    mixed = server.upload(as_csv(pd.concat([past[:200], LATER[:300]])), like=upload)["id"]
    server.call("DELETE", f"/datasets/{upload}")
    path, asked = f"/models/{name}/comparison", {"challenger": 2, "dataset_id": mixed}
    assert server.send("GET", path, **asked).json()["code"] == "training_rows_unknown"
    assert server.call("GET", path, **asked, assume_new=True)["seen_rows"] == 180


def test_an_altered_import_keeps_no_figures_and_a_reformatted_one_keeps_all(server, rivals):
    name, export = new_name(), json.loads(rivals[2][1])
    rewritten = json.dumps(export, sort_keys=True, indent=2).replace(".0,", ",").encode()
    same = server.call("POST", f"/models/{name}/import", rewritten)
    assert (same["metrics"], same["warnings"]) == (export["about"]["metrics"], [])
    export["steps"][0]["bias"] += 30
    altered = server.call("POST", f"/models/{name}/import", export)
    assert (altered["metrics"], altered["accuracy"]) == (None, None) and "altered" in altered["warnings"][0]
    assert not any(step["rows"] for step in altered["steps"])
    measured = server.call("POST", f"/models/{name}/versions/2/decisions", {"decision": None, "dataset_id": rivals[1]})
    assert (measured["metrics"]["rows"], measured["warnings"][:-1]) == (len(LATER), [])
    assert server.call("GET", f"/models/{name}/versions/3/drift", dataset_id=rivals[1])["features"]
    del export["about"]["digest"]
    assert "no digest" in server.call("POST", f"/models/{name}/import", export)["warnings"][0]


def test_a_request_for_an_alias_as_it_was_changes_nothing(server, name):
    path = f"/models/{name}/aliases/production"
    server.call("PUT", path, {"version": 1, "canary": {"version": 2, "share": 0.1}}, force=True)
    revision = server.call("GET", path)["revision"]
    server.call("PUT", path, {"version": 2}, force=True, if_revision=revision)
    assert "meanwhile" in server.refusal(409, "POST", f"{path}/rollback", to=1, if_revision=revision)
    assert "meanwhile" in server.refusal(409, "PUT", path, {"version": 3}, if_revision=revision)
    assert "meanwhile" in server.refusal(409, "PUT", path, {"version": 3}, if_revision=0)
    assert server.call("PUT", path, {"version": 2}, if_revision=revision)["version"] == 2  # as after a lost reply


def test_the_champion_may_be_a_column_of_scores(server, rivals, name):
    rng = np.random.default_rng(0)
    later = LATER.assign(points=(600 - 50 * LATER.debt + rng.normal(0, 80, len(LATER))).round())
    later.loc[:9, "points"] = None
    scored, dataset = later[10:], server.upload(as_csv(later), like=rivals[0])["id"]
    path, rows = f"/models/{name}/comparison", {"dataset_id": dataset, "champion_column": "Points", "class": "good"}
    found = server.call("GET", path, challenger=2, **rows)
    assert (found["champion"], found["rows"], [*found["metrics"]]) == (None, 2990, ["roc_auc", "average_precision"])
    assert found["metrics"]["roc_auc"]["champion"] == pytest.approx(
        roc_auc_score(scored.label == "good", scored.points)
    )
    precision = average_precision_score(scored.label == "good", scored.points)
    assert found["metrics"]["average_precision"]["champion"] == pytest.approx(precision)
    assert "speaks against 'bad'" in server.refusal(422, "GET", path, challenger=2, **rows | {"class": "bad"})
    assert "no numbers" in server.refusal(422, "GET", path, challenger=2, **rows | {"champion_column": "loan_id"})
    for alias in ("production", "signed"):
        promote = f"/models/{name}/aliases/{alias}/promote"
        assert "the column 'points'" in server.refusal(
            409, "POST", promote, {"version": 1, "evidence": rows | {"min_gain": 1}}
        )
    assert server.call("POST", promote, {"version": 2, "evidence": rows})["alias"] == "signed"


@pytest.fixture(scope="module")
def plans(server):
    """A third of the rows share the highest risk, which is 30%."""
    rng = np.random.default_rng(0)
    plan = rng.choice(["a", "b", "c"], 1200)
    rows = pd.DataFrame(
        {"plan": plan, "label": np.where(rng.random(1200) < np.where(plan == "a", 0.3, 0.05), "bad", "good")}
    )
    server.train(name := new_name(), server.upload(as_csv(rows))["id"])
    return name, as_csv(rows)


def test_costs_flag_nobody_where_no_flag_pays(server, plans):
    name, rows = plans
    for false_alarm, flags in (100, False), (0.2, True):
        decision = {"class": "bad", "costs": {"missed": 1, "false_alarm": false_alarm}}
        made = server.call("POST", f"/models/{name}/versions/1/decisions", {"decision": decision})
        assert (
            "bad" in server.call("POST", f"/models/{name}/predict", rows, version=made["version"])["labels"]
        ) == flags
        assert made["metrics"]["never_predicted"] == ([] if flags else ["bad"])


def test_a_share_that_ties_put_out_of_reach_is_refused_with_one_that_is_not(server, plans):
    path = f"/models/{plans[0]}/versions/1/decisions"
    refused = server.send("POST", path, {"decision": {"class": "bad", "top_share": 0.05}}).json()
    (nearest,) = map(float, refused["options"]["top_share"])
    assert nearest == pytest.approx(1 / 3, abs=0.05)
    server.call("POST", path, {"decision": {"class": "bad", "top_share": nearest}})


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


def test_logged_rows_of_one_group_are_one_witness(server):
    """Each customer comes ten times, with a cell that differs in its last digit and the same outcome."""

    def visits(seed, prefix):
        rows = loans(200, seed).assign(customer=[f"{prefix}{number}" for number in range(200)])
        rows = rows.loc[rows.index.repeat(10)].reset_index(drop=True)
        return with_ids(rows.assign(income=rows.income + rows.index % 10 / 1000), prefix)

    widths, later = [], visits(1, "n")
    for roles, dropped in ({"group": "customer"}, []), ({}, ["customer"]):
        rows = as_csv(visits(0, "p").drop(columns=dropped))
        name, past = new_name(), server.upload(rows, id="loan_id", label="label", **roles)["id"]
        for exclude in ["debt"], []:
            server.train(name, past, exclude=exclude)
        server.call("PUT", f"/models/{name}/log", {})
        server.call("PUT", f"/models/{name}/aliases/production", {"version": 1, "shadow": 2})
        for path in ("predict", "outcomes"):
            server.call("POST", f"/models/{name}/{path}", as_csv(later))
        interval = server.call("GET", f"/models/{name}/comparison", challenger=2)["metrics"]["roc_auc"]["interval"]
        widths.append(interval["high"] - interval["low"])
    assert widths[0] > 2 * widths[1]
