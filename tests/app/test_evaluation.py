"""A version's metrics by group."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from lunecut.model.metrics.groups import _against, _share
from lunecut.model.metrics.intervals import Uncertainty
from tests.app.test_decisions import loans
from tests.service import as_csv, new_name

pytestmark = pytest.mark.one_database

LOANS = loans(1500, 1)
LOANS.insert(0, "sex", np.where(LOANS.index < 30, None, np.where(LOANS.debt > LOANS.debt.quantile(0.7), "f", "m")))
LOANS.insert(0, "years", 18 + LOANS.index % 50)
LOANS.insert(0, "month", [f"2024-0{1 + number % 3}-01" for number in LOANS.index])
LOANS.insert(0, "loan_id", [f"L{number}" for number in LOANS.index])


@pytest.fixture(scope="module")
def evaluated(server):
    """Of a version that has none of the groups' columns."""
    name, past = new_name(), server.upload(as_csv(loans(1500, 0)))["id"]
    server.train(name, past, decision={"class": "bad", "threshold": 0.1})
    dataset = server.upload(as_csv(LOANS), like=past)["id"]
    return name, lambda **asked: server.send(
        "POST", f"/models/{name}/versions/1/evaluate", {"dataset_id": dataset, **asked}
    ).json()


def test_each_group_has_its_metrics_and_its_share_of_each_label(server, evaluated):
    name, evaluate = evaluated
    reply = server.call("POST", f"/models/{name}/predict", as_csv(LOANS), probabilities=True)
    rows = LOANS.assign(given=reply["labels"], risk=np.array(reply["probabilities"])[:, reply["classes"].index("bad")])
    flagged, found = (rows.given == "bad").groupby(rows.sex).mean(), evaluate(by="Sex")
    groups = {group["value"]: group for group in found.pop("groups")}
    assert found == evaluate() and groups[None]["metrics"]["rows"] == 30 and groups["m"]["is_reference"]
    for value, own in rows.groupby("sex"):
        given = next(one for one in groups[value]["labels"] if one["label"] == "bad")
        assert groups[value]["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(own.label == "bad", own.risk))
        assert (given["share"], given["ratio"]) == pytest.approx((flagged[value], flagged[value] / flagged["m"]))
    assert [group["value"] for group in evaluate(by="sex", reference="F")["groups"] if group["is_reference"]] == ["f"]


def test_numbers_are_banded_and_a_useless_column_is_refused(evaluated):
    _, evaluate = evaluated
    bands = [(group["value"], group["metrics"]["rows"]) for group in evaluate(by="years")["groups"]]
    assert bands == [(f"{start} to {start + 9}", 300) for start in range(18, 68, 10)]
    assert [group["value"] for group in evaluate(by="month")["groups"]] == sorted(set(LOANS.month))
    assert "1,500 values" in evaluate(by="loan_id")["detail"]
    assert "no column 'gender'" in evaluate(by="gender")["detail"]
    assert "no group" in evaluate(by="sex", reference="x")["detail"]


@pytest.mark.parametrize(("share", "copies"), [(0.02, 1), (0.3, 1), (0.3, 5)])
def test_the_interval_of_a_ratio_covers_it(share, copies):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        own, base = (
            _share("bad", (rng.random(rows) < chance).repeat(copies), Uncertainty(np.arange(rows).repeat(copies)))
            for rows, chance in ((80, share), (400, 0.2))
        )
        interval = _against(own, base).ratio_interval
        covered.append(interval.low <= share / 0.2 <= interval.high)
    assert 0.92 < np.mean(covered) < 0.99


def test_another_tools_model_is_pointed_to_the_column_of_scores(server):
    for document in b"\x80\x04\x95 a pickle", b'{"learner": {"gradient_booster": {}}}':
        assert "champion_column" in server.refusal(422, "POST", f"/models/{new_name()}/import", document)


def test_rows_that_training_saw_are_counted_and_warned_of(server, evaluated):
    name, evaluate = evaluated
    mixed = server.upload(as_csv(pd.concat([loans(1500, 0)[:200], loans(300, 2)])))["id"]
    found = server.call("POST", f"/models/{name}/versions/1/evaluate", {"dataset_id": mixed})
    assert (found["rows"], found["seen_rows"]) == (500, 200) and "seen_rows" not in evaluate()
    assert found["warnings"] == ["Training saw the rows that were scored, so the metrics are too high."]


def test_a_dataset_may_lack_unused_features_and_keeps_the_versions_positive_class(server):
    name, past = new_name(), server.upload(as_csv(loans(600, 0).assign(city=["a", "b"] * 300)), label="label")["id"]
    path, rows = f"/models/{name}/versions/{server.train(name, past, max_tables=2)}", loans(600, 1)
    rows = rows[(rows.label == "bad") | (rows.index < 20)]
    asked = {"dataset_id": server.upload(as_csv(rows))["id"]}
    found = server.call("POST", f"{path}/evaluate", asked)
    assert (found["rows"], found["positive_class"]) == (len(rows), "bad") and (rows.label == "bad").mean() > 0.5
    assert server.call("GET", f"{path}/drift", **asked)["rows"] == len(rows)
    made = server.call("POST", f"{path}/decisions", asked | {"decision": {"class": "bad", "threshold": 0.2}})
    compared = server.call("GET", f"/models/{name}/comparison", challenger=2, **asked)["metrics"]["average_precision"]
    assert [made["metrics"]["average_precision"], compared["champion"]] == [found["average_precision"]] * 2
    lacking = {"dataset_id": server.upload(as_csv(rows.drop(columns="debt")))["id"]}
    assert "'debt' is absent" in server.refusal(422, "POST", f"{path}/evaluate", lacking)


def test_an_evaluation_warns_once_the_training_rows_are_gone(server):
    name, (past, later) = new_name(), (server.upload(as_csv(loans(300, seed)))["id"] for seed in (11, 12))
    path = f"/models/{name}/versions/{server.train(name, past)}/evaluate"
    assert "warnings" not in server.call("POST", path, {"dataset_id": later})
    server.call("DELETE", f"/datasets/{past}")
    [warning] = server.call("POST", path, {"dataset_id": later})["warnings"]
    assert "training rows are not known" in warning
