"""Outcomes give real metrics, for the version that answered and for its shadow, and next month's dataset."""

from datetime import UTC, datetime

import numpy as np
import pytest

from lunecut.app.prediction_log.performance import _period
from lunecut.store.log import moment_of, nanoseconds
from tests.app.prediction_log.accounts import FEATURES, accounts, as_rows
from tests.service import as_csv, eventually

NOW = accounts(500, seed=7, prefix="N")
HEADLINE = ("rows", "accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss")


def by_version(server, path, **query):
    return {item["version"]: item for item in server.items(f"{path}/performance", **query)}


def test_live_metrics_are_those_of_the_same_rows_as_a_dataset(server, logged):
    server.call("PUT", f"{logged}/aliases/production", {"version": 1, "shadow": 2})
    server.call("POST", f"{logged}/outcomes", as_csv(NOW[:100].assign(status="good")))  # early, and some are wrong
    server.call("POST", f"{logged}/predict", as_rows(NOW[:300]))
    server.call("POST", f"{logged}/predict", as_csv(NOW[300:]))
    assert by_version(server, logged)[2]["metrics"]["rows"] == 100
    for _ in range(2):
        server.call("POST", f"{logged}/outcomes", as_csv(NOW[["status", "account"]][::-1]))
    dataset, found = server.upload(as_csv(NOW), id="account", ignored="holder"), by_version(server, logged)
    for version, item in found.items():
        expected = server.call("POST", f"{logged}/versions/{version}/evaluate", {"dataset_id": dataset["id"]})
        assert [item["metrics"][name] for name in HEADLINE] == pytest.approx([expected[name] for name in HEADLINE])
        interval = item["metrics"]["intervals"]["roc_auc"]
        assert interval["low"] < expected["roc_auc"] < interval["high"]
        assert item["estimate"]["accuracy"] == pytest.approx(expected["accuracy"], abs=0.08)
    assert [(item["answered"], item["shadowed"]) for item in found.values()] == [(500, 0), (0, 500)]
    assert (
        sum(item["metrics"]["rows"] for item in server.items(f"{logged}/performance", every="hour", version=2)) == 500
    )

    name = logged.split("/")[-1]
    series = f'lunecut_performance{{metric="accuracy",model="{name}",period="log",version="2"}} '
    eventually(lambda: series + str(found[2]["metrics"]["accuracy"]) in server.http.get("/metrics").text)
    assert f'lunecut_logged_rows_total{{model="{name}"}} 500.0' in server.http.get("/metrics").text
    assert "alias" in server.refusal(409, "DELETE", f"{logged}/versions/2")


def test_before_any_outcome_there_is_only_the_estimate(server, logged):
    served = server.call("POST", f"{logged}/predict", as_rows(NOW))
    (item,) = server.items(f"{logged}/performance")
    assert (item["metrics"]["rows"], item["metrics"]["accuracy"], item["estimate"]["rows"]) == (0, None, 500)
    assert item["estimate"]["accuracy"] == pytest.approx(np.mean(served["confidence"]))
    assert "outcome" in server.refusal(422, "POST", f"{logged}/log/dataset")


def test_a_shadow_that_cannot_read_a_request_fails_alone(server, logged):
    server.call("PUT", f"{logged}/aliases/production", {"version": 1, "shadow": 2})
    server.refusal(422, "PUT", f"{logged}/aliases/production", {"version": 1, "shadow": 1})
    server.refusal(404, "PUT", f"{logged}/aliases/production", {"version": 1, "shadow": 9})
    for rows in (NOW[:1], NOW[1:2].drop(columns="bonus"), NOW[2:3].assign(bonus=1e200), NOW[3:4]):
        assert server.call("POST", f"{logged}/predict", as_rows(rows))["version"] == 1
    shadows = [entry["shadow"] for entry in server.items(f"{logged}/predictions")]
    assert [shadow and shadow["version"] for shadow in shadows] == [2, None, None, 2]
    assert by_version(server, logged)[2]["shadowed"] == 2
    series = f'lunecut_shadow_rows_total{{model="{logged.split("/")[-1]}",verdict="failed",version="2"}} 2.0'
    assert series in server.http.get("/metrics").text
    server.call("POST", f"{logged}/outcomes", as_csv(NOW[:4]))
    found = server.call("GET", f"{logged}/comparison", challenger=2)
    assert found["rows"] == 2 and found["warnings"][-1].startswith("2 rows were left out, because version 2")


def test_corrections_alone_promote_nothing(server, logged):
    server.call("PUT", f"{logged}/aliases/production", {"version": 1, "shadow": 2})
    given = server.call("POST", f"{logged}/predict", as_rows(NOW[:120]))["labels"]
    server.call("POST", f"{logged}/outcomes", as_csv(NOW[:120][NOW["status"][:120] != given]))
    assert not by_version(server, logged)[1]["coverage"]["is_lopsided"]  # by the shares alone
    made = server.call("POST", f"{logged}/log/dataset", {})["id"]
    for grounds in ({}, {"dataset_id": made}):
        asked = {"version": 2, "evidence": grounds}
        assert "rest_was_right" in server.refusal(
            409, "POST", f"{logged}/aliases/production/promote", asked, force=True
        )
    copy = server.call("POST", f"{logged}/versions/1/decisions", {"decision": None, "dataset_id": made})
    assert any("rest_was_right" in warning for warning in copy["warnings"])


def test_drift_is_of_the_present_rows_while_the_log_is_paused(server, logged):
    server.call("POST", f"{logged}/predict", as_rows(NOW))
    server.call("PUT", f"{logged}/log", {"paused": True})
    server.call("POST", f"{logged}/predict", as_rows(NOW.assign(debt=None)))
    found = server.call("GET", f"{logged}/versions/1/drift")
    assert [(each["name"], each["cause"]) for each in found["features"] if each["is_alarming"]] == [("debt", "empty")]


def test_an_outcome_for_a_period_leaves_other_periods_alone(server, logged):
    server.call("POST", f"{logged}/predict", as_rows(NOW[:1]))
    server.call("POST", f"{logged}/predict", as_rows(NOW[:1]))
    second = server.items(f"{logged}/predictions")[0]["time"]
    server.call("POST", f"{logged}/outcomes", {"outcomes": [{"id": "N00000", "label": "Good"}]})
    server.call("POST", f"{logged}/outcomes", {"account": "N00000", "status": "bad"}, since=second)
    assert [entry["outcome"] for entry in server.items(f"{logged}/predictions")] == ["bad", "good"]
    assert by_version(server, logged, until=second)[1]["metrics"]["rows"] == 1


def test_logged_rows_with_outcomes_become_the_table_that_they_came_from(server, logged):
    table = NOW.assign(region=NOW["region"].where(NOW.index % 9 > 0, "west"), debt=NOW["debt"].where(NOW.index != 3))
    server.call("POST", f"{logged}/predict", as_rows(table[4:50].assign(debt=9)))  # an earlier look at the same ids
    server.call("POST", f"{logged}/predict", as_csv(table))
    server.call("POST", f"{logged}/outcomes", as_csv(table[:400]), applies_to="all")
    made = server.call("POST", f"{logged}/log/dataset", {"name": "next month"})
    direct = server.upload(as_csv(table[:400]), id="account", ignored="holder")
    own, expected = (server.items(f"/datasets/{each['id']}/rows", limit=1000) for each in (made, direct))
    assert own == [row | {"holder": None} for row in expected]
    assert made["roles"]["id"] == "account" and made["name"] == "next month"
    assert server.train(logged.split("/")[-1], made["id"], exclude=["bonus"]) == 3
    server.call("PUT", f"{logged}/aliases/production", {"version": 3})
    assert server.call("POST", f"{logged}/predict", {"rows": NOW[FEATURES].to_numpy().tolist()})["version"] == 3


def test_periods_follow_the_calendar():
    at = nanoseconds(datetime(2024, 2, 29, 13, 5, tzinfo=UTC))
    bounds = {
        every: [f"{moment_of(end):%m-%d %H}" for end in _period(at, every)]
        for every in ("hour", "day", "week", "month")
    }
    assert bounds == {
        "hour": ["02-29 13", "02-29 14"],
        "day": ["02-29 00", "03-01 00"],
        "week": ["02-26 00", "03-04 00"],
        "month": ["02-01 00", "03-01 00"],
    }
