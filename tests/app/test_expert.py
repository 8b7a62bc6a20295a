"""A version that an expert has changed, and what a validator reads of any version."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from tests.learning.training.test_keeping import loans
from tests.service import as_csv, new_name

pytestmark = pytest.mark.one_database
SCALE = {"class": "good", "score": 600, "odds": 50, "double": 40}
BACKWARDS = {"step": 0, "feature": "debt", "knots": [{"value": -2, "points": 300}, {"value": 2, "points": 0}]}


def book(seed, rows=1500):
    X, y = loans(seed, rows)
    return X.drop(columns="note").assign(sex=np.resize(["f", "m"], rows), label=y)


def upload(server, frame):
    return server.upload(as_csv(frame), label="label", time="")["id"]


@pytest.fixture(scope="module")
def first(server):
    name, dataset = new_name(), upload(server, book(0))
    server.train(name, dataset, max_steps=1, scale=SCALE, exclude=["sex"], reasons={"debt": {"code": "D1"}})
    return server.call("GET", f"/models/{name}/versions/1")


def trained_from(server, version, dataset=None, **options):
    name, dataset = version["model"], dataset or version["lineage"]["dataset_id"]
    number = server.train(name, dataset, from_version=version["version"], **options)
    return server.call("GET", f"/models/{name}/versions/{number}")


def test_a_harmful_line_shows_in_the_score_and_the_lineage(server, first):
    removal = {"step": 0, "feature": "home"}
    second = trained_from(server, first, set=[BACKWARDS, removal])
    assert second["metrics"]["roc_auc"] < first["metrics"]["roc_auc"] - 0.1
    assert (second["scale"], second["reasons"], second["features"]) == (SCALE, first["reasons"], first["features"])
    before = {table["feature"]: table for table in first["steps"][0]["scorecard"]}
    changes = second["lineage"]["changes"]
    assert [(one["before"], one["from_version"]) for one in changes] == [(before["debt"], 1), (before["home"], 1)]

    later = upload(server, book(1).assign(extra=np.arange(1500) % 7))
    kept = trained_from(server, second, later)
    assert sorted(kept["lineage"]["changes"], key=str) == sorted(changes, key=str)
    assert kept["lineage"]["left_out"].keys() == {"sex", "extra"} and not any("shape" in w for w in kept["warnings"])
    freed = trained_from(server, second, later, scale=None, set=None)
    assert freed["scale"] is None and freed["lineage"]["changes"] == changes[1:]
    assert any("fixed points for 'debt', which were learned again" in text for text in freed["warnings"])


def test_a_shape_does_not_flatter_on_the_rows_that_chose_it(server):
    """One column tells, and a few of the forty others seem to by luck."""
    rng, name = np.random.default_rng(0), new_name()
    frame = pd.DataFrame(rng.normal(size=(300, 41)).round(2)).add_prefix("x")
    frame["label"] = np.where(frame["x0"] + rng.logistic(size=300) > 0, "a", "b")
    dataset = upload(server, frame)
    server.train(name, dataset, max_steps=1, max_tables=12)
    first = server.call("GET", f"/models/{name}/versions/1")
    third = trained_from(server, trained_from(server, first))
    assert third["metrics"]["roc_auc"] < first["metrics"]["roc_auc"] + 0.005
    assert len(first["needed"]) > 3 and not any("flatter" in text for text in third["warnings"])
    again = trained_from(server, first, upload(server, frame[10:]))
    assert again["metrics"]["roc_auc"] < first["metrics"]["roc_auc"] + 0.01 and again["warnings"] == []
    found = server.call("POST", f"/models/{name}/versions/{again['version']}/evaluate", {"dataset_id": dataset})
    assert "too high" in found["warnings"][0]
    server.call("DELETE", f"/datasets/{dataset}")
    assert "are not known" in trained_from(server, again)["warnings"][0]


def test_a_shape_of_several_steps_is_chosen_again_with_its_changes(server):
    rng, name = np.random.default_rng(0), new_name()
    frame = pd.DataFrame(rng.normal(size=(2100, 4)).round(2), columns=[*"abcd"])
    is_bad = np.maximum(frame.a + frame.b, frame.c + frame.d) + rng.logistic(0, 0.2, 2100) > 1.5
    server.train(name, upload(server, frame.assign(label=np.where(is_bad, "bad", "good"))))
    first = server.call("GET", f"/models/{name}/versions/1")
    heaviest = max(first["steps"][1]["scorecard"], key=lambda table: abs(table["knots"][-1]["points"]))
    second = trained_from(server, first, set=[{"step": 1, "feature": heaviest["feature"]}])
    assert 0.85 < second["metrics"]["roc_auc"] < first["metrics"]["roc_auc"] - 0.02 and second["warnings"] == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"set": [BACKWARDS]}, "Name that as from_version"),
        ({"from_version": 99}, "has no version 99"),
        ({"from_version": 1, "exclude": ["debt"]}, "weighs 'debt', which is absent, excluded"),
        ({"from_version": 1, "set": [BACKWARDS | {"feature": "sex"}]}, "'sex' is no feature"),
        ({"from_version": 1, "max_tables": 2}, "max_tables has no effect"),
    ],
)
def test_a_request_that_must_fail_starts_no_job(server, first, options, said):
    body = {"dataset_id": first["lineage"]["dataset_id"]} | options
    assert said in str(server.refusal(422, "POST", f"/models/{first['model']}/versions", body))


def test_an_import_without_a_record_keeps_its_shape_scale_and_decision(server, first):
    export = server.call("GET", f"/models/{first['model']}/versions/1/export") | {"about": {}}
    export["decision"] = {"label": 0, "threshold": 0.2}
    imported = server.call("POST", f"/models/{new_name()}/import", export)
    second = trained_from(server, imported, first["lineage"]["dataset_id"])
    assert (second["scale"], second["needed"], second["lineage"]["from_version"]) == (SCALE, first["needed"], 1)
    assert second["decision"] == {"class": "bad", "threshold": 0.2}


def test_each_line_of_the_card_has_its_rows(first):
    frame, step = book(0), first["steps"][0]
    tables, lines = ({one["feature"]: one for one in listed} for listed in (step["scorecard"], first["lines"]))

    def line(rows):
        return {"rows": rows.sum(), "of_class": (frame["label"][rows] == step["label"]).sum()}

    age, edges = frame["age"], [-900, *(knot["value"] for knot in tables["age"]["knots"]), np.inf]
    stretches = pd.cut(age, edges, right=False, labels=False)
    assert lines["age"]["stretches"] == [line(stretches == place) for place in range(len(edges) - 1)]
    assert (lines["age"]["groups"], lines["age"]["missing"]) == ([line(age == -999)], line(age.isna()))
    for name in ("home", "town"):
        groups = [frame[name].isin(group["values"]) for group in tables[name]["groups"]]
        assert (lines[name]["groups"], lines[name]["other"]) == (list(map(line, groups)), line(~np.any(groups, axis=0)))
    days = [frame["day"].dt.strftime("%a").isin(group["values"]) for group in tables["day"]["cycles"]["weekday"]]
    assert lines["day"]["cycles"]["weekday"] == list(map(line, [*days, ~np.any(days, axis=0)]))
    assert first["lineage"]["rows"] == frame["label"].value_counts().to_dict()


def test_gini_ks_and_bands_are_those_of_the_served_probabilities(server, first):
    frame, path = book(2, 1000), f"/models/{first['model']}"
    metrics = server.call("POST", f"{path}/versions/1/evaluate", {"dataset_id": upload(server, frame)})
    rows = json.loads(frame.astype({"day": str}).drop(columns=["label", "sex"]).to_json(orient="records"))
    reply = server.predict(first["model"], rows, probabilities=True, version=1)
    chances = np.array(reply["probabilities"])[:, reply["classes"].index(metrics["positive_class"])]
    is_own = (frame["label"] == metrics["positive_class"]).to_numpy()
    assert metrics["ks"] == pytest.approx(ks_2samp(chances[is_own], chances[~is_own]).statistic)
    assert metrics["gini"] == pytest.approx(2 * metrics["roc_auc"] - 1)
    assert len(metrics["bands"]) == 10 and sum(band["rows"] for band in metrics["bands"]) == 1000
    for band in metrics["bands"]:
        within = (chances >= band["low"] - 1e-9) & (chances <= band["high"] + 1e-9)
        expected = within.sum(), is_own[within].sum(), chances[within].mean()
        assert (band["rows"], band["hits"], band["expected"]) == pytest.approx(expected)
