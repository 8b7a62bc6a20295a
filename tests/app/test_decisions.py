"""Another operating point for a trained version."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.service import as_csv, new_name

pytestmark = pytest.mark.one_database


def loans(rows, seed):
    """About one in twelve goes bad, and no row is likelier to than not."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["debt", "income", "age"])
    risk = 0.45 / (1 + np.exp(2.2 - 1.5 * frame.debt + frame.income))
    return frame.assign(label=np.where(rng.random(rows) < risk, "bad", "good"))


PAST, LATER = loans(3000, 0), loans(3000, 1)


@pytest.fixture(scope="module")
def lender(server):
    """A model whose dataset is gone."""
    name, dataset_id = new_name(), server.upload(as_csv(PAST))["id"]
    server.train(name, dataset_id)
    server.call("DELETE", f"/datasets/{dataset_id}")
    return name


@pytest.fixture
def bare(server, lender):
    """An import of it, without the record of its training."""
    name, export = new_name(), server.call("GET", f"/models/{lender}/versions/1/export")
    server.call("POST", f"/models/{name}/import", json.dumps(export | {"about": {}}).encode())
    return name


def decide(server, name, version=1, dataset_id=None, **aim):
    asked = {"decision": {"class": "bad", **aim} if aim else None, "dataset_id": dataset_id}
    return server.call("POST", f"/models/{name}/versions/{version}/decisions", asked)


def flags(server, version, frame):
    reply = server.call("POST", f"/models/{version['model']}/predict", as_csv(frame), version=version["version"])
    return np.array(reply["labels"]) == "bad", np.array(reply["steps"])


def of_bad(version):
    return next(one for one in version["metrics"]["classes"] if one["label"] == "bad")


def test_a_share_holds_on_later_rows_and_everything_stored_honours_it(server, lender):
    version = decide(server, lender, top_share=0.1)
    assert 0.075 < flags(server, version, LATER)[0].mean() < 0.125
    assert of_bad(version)["predicted"] / version["metrics"]["rows"] == pytest.approx(0.1, abs=0.003)
    steps = flags(server, version, PAST)[1]
    assert [step["rows"] for step in version["steps"]] == np.bincount(steps).tolist()
    assert version["options"]["decision"] == version["derived_from"]["decision"]
    assert (version["derived_from"]["version"], version["decision"]["class"], version["aliases"]) == (1, "bad", [])
    assert version["warnings"] == [] and version["lineage"]["dataset_digest"]


def test_a_share_is_of_the_latest_rows_where_those_are_riskier(server):
    """The time is excluded, and still says which rows are like those to come."""
    months = [loans(1500, month).assign(month=f"2024-0{month}-01") for month in (1, 2, 3, 4, 5, 6)]
    *past, later = [rows.assign(debt=rows.debt + (month >= 4)) for month, rows in enumerate(months)]
    name, dataset_id = new_name(), server.upload(as_csv(pd.concat(past)), label="label", time="month")["id"]
    server.train(name, dataset_id, exclude=["month"], decision={"class": "bad", "top_share": 0.2})
    trained, changed = server.call("GET", f"/models/{name}/versions/1"), decide(server, name, top_share=0.1)
    assert [flags(server, each, later)[0].mean() for each in (trained, changed)] == pytest.approx([0.2, 0.1], rel=0.2)


def test_taking_the_decision_away_gives_the_first_version_back(server, lender):
    first = server.call("GET", f"/models/{lender}/versions/1")
    again = decide(server, lender, decide(server, lender, min_recall=0.8)["version"])
    for part in ("steps", "notes", "warnings", "decision", "options"):
        assert again[part] == first[part]
    assert again["metrics"]["confusion"] == first["metrics"]["confusion"]
    assert "no decision" in server.refusal(422, "POST", f"/models/{lender}/versions/1/decisions", {"decision": None})


def test_each_choice_gives_the_metrics_that_it_shows(server, lender):
    choices = server.call("GET", f"/models/{lender}/versions/1/decisions")
    assert (choices["class"], choices["points"][-1]["recall"]) == ("bad", 1) and len(choices["points"]) <= 200
    for point in choices["points"][3::50]:
        version = decide(server, lender, top_share=point["share"])
        assert (of_bad(version)["precision"], of_bad(version)["recall"]) == (point["precision"], point["recall"])
        assert version["decision"]["threshold"] == pytest.approx(point["threshold"])


def test_a_threshold_is_scored_as_the_curve_says(server, lender):
    version = decide(server, lender, threshold=0.2)
    curve = next(one for one in version["metrics"]["by_threshold"] if one["label"] == "bad")["points"]
    assert of_bad(version)["predicted"] == next(point["flagged"] for point in curve if point["threshold"] == 0.2)


def test_the_metrics_of_a_training_honour_its_decision(server):
    name = new_name()
    server.train(name, server.upload(as_csv(PAST))["id"], decision={"class": "bad", "min_recall": 0.7})
    version = server.call("GET", f"/models/{name}/versions/1")
    assert 0.55 < of_bad(version)["recall"] < 0.85
    assert len([note for note in decide(server, name, top_share=0.02)["notes"] if "decision" in note]) == 1


def test_an_import_needs_a_dataset_or_a_threshold(server, bare):
    path = f"/models/{bare}/versions/1/decisions"
    assert "dataset_id" in server.refusal(422, "POST", path, {"decision": {"class": "bad", "top_share": 0.1}})
    assert "dataset_id" in server.refusal(422, "GET", path)
    blind = decide(server, bare, threshold=0.2)
    assert blind["metrics"] is None and "no metrics" in blind["warnings"][0] and flags(server, blind, LATER)[0].any()

    dataset_id = server.upload(as_csv(LATER))["id"]
    chosen = decide(server, bare, blind["version"], dataset_id, min_recall=0.5)
    flagged, steps = flags(server, chosen, LATER)
    assert [of_bad(chosen)["recall"], flagged[LATER.label == "bad"].mean()] == pytest.approx([0.5, 0.5], abs=0.02)
    assert [step["rows"] for step in chosen["steps"]] == np.bincount(steps).tolist()
    assert (chosen["warnings"], chosen["derived_from"]["dataset_id"]) == ([], dataset_id)
    assert decide(server, bare, chosen["version"], top_share=0.3)["metrics"]["rows"] == len(LATER)


def test_choosing_on_the_training_rows_is_said_to_flatter(server, lender):
    version = decide(server, lender, 1, dataset_id := server.upload(as_csv(PAST))["id"], top_share=0.1)
    curve = server.call("GET", f"/models/{lender}/versions/1/decisions", dataset_id=dataset_id)
    assert curve["warnings"] == version["warnings"]
    assert "too high" in version["warnings"][0] and not any("did not see" in note for note in version["notes"])


def test_a_retry_makes_one_version_and_a_refusal_none(server, lender):
    path, asked = f"/models/{lender}/versions/1/decisions", {"decision": {"class": "bad", "top_share": 0.2}}
    first, second = (server.call("POST", path, asked, {"Idempotency-Key": lender}) for _ in range(2))
    assert "is not a class" in server.refusal(422, "POST", path, {"decision": {"class": "ugly", "threshold": 0.2}})
    assert "Ask for less" in server.refusal(422, "POST", path, {"decision": {"class": "bad", "min_precision": 1}})
    assert first["version"] == second["version"] == server.call("GET", f"/models/{lender}")["latest_version"]
