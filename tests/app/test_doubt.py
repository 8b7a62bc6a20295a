"""A decision that answers only the rows that the model is sure enough of."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from lunecut import load_model
from tests.app.test_scoring import as_csv
from tests.service import new_name

pytestmark = pytest.mark.one_database
PERSON = "a person"
DOUBT = {"min_accuracy": 0.9, "otherwise": PERSON}


def tickets(rows, seed):
    """Three queues that overlap, so that about three rows in four can be told."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=rows)
    cells = np.array([[0, 0], [2, 0], [1, 1.8]])[codes] + rng.normal(size=(rows, 2))
    frame = pd.DataFrame(cells.round(3), columns=["length", "tone"])
    frame.insert(0, "ticket", [f"T{seed}-{row}" for row in range(rows)])
    return frame.assign(label=np.array(["billing", "cards", "loans"])[codes])


PAST, LATER = tickets(4000, 0), tickets(3000, 1)
ROWS = LATER[["length", "tone"]][:200]


def decide(server, name, decision, version=1, **more):
    return server.call("POST", f"/models/{name}/versions/{version}/decisions", {"decision": decision, **more})


@pytest.fixture(scope="module")
def router(server):
    """Version 1 answers every row, and version 2 leaves some to a person."""
    server.train(name := new_name(), server.upload(as_csv(PAST), id="ticket")["id"])
    decide(server, name, DOUBT)
    return name


@pytest.fixture(scope="module")
def later(server):
    return server.upload(
        as_csv(LATER.assign(side=np.where(LATER.length > 1, "far", "near"))), id="ticket", label="label"
    )["id"]


def answers(server, name, version, frame=LATER, **query):
    return server.call("POST", f"/models/{name}/predict", as_csv(frame), version=version, **query)


def answering(labels, frame=LATER):
    labels = np.array(labels)
    return (labels != PERSON).mean(), (labels == frame.label)[labels != PERSON].mean()


def test_the_accuracy_holds_on_later_rows_and_only_the_labels_change(server, router):
    version, plain, found = (
        server.call("GET", f"/models/{router}/versions/2"),
        *(answers(server, router, n) for n in (1, 2)),
    )
    share, accuracy = answering(found["labels"])
    assert 0.35 < share < 0.7 and accuracy == pytest.approx(0.9, abs=0.03)
    is_sure = np.array(plain["confidence"]) >= version["decision"]["threshold"]
    assert found["labels"] == np.where(is_sure, plain["labels"], PERSON).tolist()
    assert (found["confidence"], found["steps"]) == (plain["confidence"], plain["steps"])
    assert 0.9 <= version["metrics"]["answered_accuracy"] < 0.905 and PERSON in version["formula"][-1]
    assert PERSON not in version["classes"] and version["warnings"] == []


def test_every_door_gives_the_same_labels(server, router):
    path, labels = f"/models/{router}/predict", answers(server, router, 2, ROWS)["labels"]
    assert PERSON in labels and len(set(labels)) == 4
    rows = ROWS.to_numpy().tolist()
    assert server.predict(router, rows, version=2)["labels"] == labels
    assert [server.predict(router, [row], version=2)["labels"][0] for row in rows[:20]] == labels[:20]
    file = server.send("POST", path, as_csv(ROWS), {"accept": "text/csv"}, version=2)
    assert pd.read_csv(io.BytesIO(file.content))["label"].tolist() == labels
    tensor = {"name": "x", "datatype": "FP64", "shape": list(ROWS.shape), "data": rows}
    outputs = server.call("POST", f"/v2/models/{router}/versions/2/infer", {"inputs": [tensor]})["outputs"]
    assert next(one["data"] for one in outputs if one["name"] == "label") == labels
    assert server.call("GET", f"/v2/models/{router}/versions/2")["properties"]["otherwise"] == PERSON
    model = load_model(server.send("GET", f"/models/{router}/versions/2/export").content)
    assert model.predict(ROWS).tolist() == labels and PERSON in " ".join(model.to_text().split())


def test_an_explanation_of_a_row_in_doubt_is_of_its_likeliest_class(server, router):
    plain, found = (answers(server, router, version, ROWS, explain=True) for version in (1, 2))
    for label, own, usual in zip(found["labels"], found["explanations"], plain["explanations"], strict=True):
        assert own == (usual | {"label": PERSON, "likeliest": usual["label"]} if label == PERSON else usual)


def test_the_figures_judge_the_answers_apart_from_the_likeliest_classes(server, router, later):
    asked, labels = {"dataset_id": later, "by": "side"}, np.array(answers(server, router, 2)["labels"])
    plain, found = (server.call("POST", f"/models/{router}/versions/{n}/evaluate", asked) for n in (1, 2))
    assert (found["answered_share"], found["answered_accuracy"]) == pytest.approx(answering(labels))
    interval, answered = found["intervals"]["answered_accuracy"], (labels != PERSON).sum()
    assert interval["high"] - interval["low"] == pytest.approx(2 * 1.96 * (0.09 / answered) ** 0.5, rel=0.2)
    assert (found["otherwise"], plain["otherwise"], plain["answered_share"]) == (PERSON, None, None)
    for name in ("accuracy", "classes", "confusion", "log_loss", "never_predicted"):
        assert found[name] == plain[name]
    far = next(group for group in found["groups"] if group["value"] == "far")
    given = pd.Series(labels[LATER.length > 1]).value_counts(normalize=True)
    assert {one["label"]: one["share"] for one in far["labels"] if one["share"]} == pytest.approx(given.to_dict())


def test_a_comparison_shows_the_trade_and_the_gate_can_ask_for_it(server, router, later):
    found = server.call("GET", f"/models/{router}/comparison", champion=1, challenger=2, dataset_id=later)
    (share, accuracy), figures = answering(answers(server, router, 2)["labels"]), found["metrics"]
    assert (figures["answered_share"]["champion"], figures["answered_share"]["challenger"]) == (1, pytest.approx(share))
    assert figures["answered_accuracy"]["gain"] == pytest.approx(accuracy - figures["accuracy"]["champion"])
    assert figures["accuracy"]["gain"] == 0 and f"answers {share:.1%}" in found["warnings"][0]

    server.call("PUT", f"/models/{router}/aliases/gated", {"version": 1})
    path, asked = f"/models/{router}/aliases/gated/promote", {"version": 2, "evidence": {"dataset_id": later}}
    asked["evidence"]["metric"] = "answered_share"
    assert "not surely" in server.refusal(409, "POST", path, asked, force=True)
    asked["evidence"]["metric"] = "answered_accuracy"
    assert "callers that expect only the present labels" in server.refusal(409, "POST", path, asked)
    assert server.call("POST", path, asked, force=True)["version"] == 2


def test_a_canary_leaves_only_its_own_rows_to_a_person_and_they_are_counted(server, router):
    number = decide(server, router, DOUBT)["version"]
    target = {"version": 1, "canary": {"version": number, "share": 0.5}}
    server.call("PUT", f"/models/{router}/aliases/split", target, force=True)
    found = server.call("POST", f"/models/{router}/predict", as_csv(LATER[:200]), alias="split")
    is_canary = np.array(found["versions"]) == number
    expected = np.where(is_canary, *(answers(server, router, n, ROWS)["labels"] for n in (2, 1)))
    assert found["labels"] == expected.tolist() and PERSON in found["labels"]

    families = text_string_to_metric_families(server.send("GET", "/metrics").text)
    samples = [one for family in families for one in family.samples]
    own = [one for one in samples if (one.labels.get("model"), one.labels.get("version")) == (router, str(number))]
    labels = {one.labels["label"]: one.value for one in own if one.name == "lunecut_predictions_total"}
    steps = [one.value for one in own if one.name == "lunecut_step_rows_total"]
    assert labels[PERSON] == found["labels"].count(PERSON) and sum(labels.values()) == is_canary.sum()
    assert steps == np.bincount(np.array(found["steps"])[is_canary], minlength=len(steps)).tolist()


def test_a_point_of_the_curve_is_what_its_accuracy_asks_for(server, router):
    points = server.call("GET", f"/models/{router}/versions/2/decisions")["answering"]
    shares, accuracies = ([point[name] for point in points] for name in ("share", "accuracy"))
    assert shares == sorted(shares) and shares[-1] == 1 and accuracies == sorted(accuracies, reverse=True)
    point = points[len(points) // 2]
    version = decide(server, router, DOUBT | {"min_accuracy": point["accuracy"]}, 2)
    assert version["decision"] == {"threshold": point["threshold"], "otherwise": PERSON}
    found = version["metrics"]
    assert (found["answered_share"], found["answered_accuracy"]) == pytest.approx((point["share"], point["accuracy"]))


def test_one_decision_replaces_another_with_its_note(server, router):
    first = server.call("GET", f"/models/{router}/versions/1")
    flagging = decide(server, router, {"class": "loans", "top_share": 0.1}, 2)
    assert flagging["metrics"]["otherwise"] is None and len(flagging["notes"]) == len(first["notes"]) + 1
    again = decide(server, router, None, decide(server, router, DOUBT, flagging["version"])["version"])
    for part in ("steps", "notes", "warnings", "decision", "options", "formula"):
        assert again[part] == first[part]


def test_the_note_on_a_decision_goes_wherever_it_stands(server, router):
    export = server.call("GET", f"/models/{router}/versions/2/export")
    *usual, on_decision = export["about"]["notes"]
    export["about"]["notes"] = [on_decision, *usual, "Signed off in May."]
    server.call("POST", f"/models/{(name := new_name())}/import", json.dumps(export).encode())
    assert decide(server, name, None)["notes"] == [*usual, "Signed off in May."]


def test_an_import_takes_a_threshold_or_a_dataset(server, router, later):
    export = server.send("GET", f"/models/{router}/versions/1/export").content
    server.call("POST", f"/models/{(name := new_name())}/import", export)
    assert "dataset_id" in server.refusal(422, "POST", f"/models/{name}/versions/1/decisions", {"decision": DOUBT})
    found = answers(server, name, decide(server, name, {"threshold": 0.8, "otherwise": PERSON})["version"])
    assert [label == PERSON for label in found["labels"]] == [chance < 0.8 for chance in found["confidence"]]
    version = decide(server, name, DOUBT, 2, dataset_id=later)
    measured = version["metrics"]["answered_share"], version["metrics"]["answered_accuracy"]
    assert answering(answers(server, name, version["version"])["labels"]) == pytest.approx(measured)


@pytest.mark.parametrize(
    ("decision", "cause"),
    [
        ({"min_accuracy": 0.9}, "needs otherwise"),
        (DOUBT | {"class": "loans"}, "no class"),
        ({"top_share": 0.1, "otherwise": PERSON}, "with min_accuracy or threshold"),
        ({"top_share": 0.1}, "Name the class"),
        (DOUBT | {"otherwise": "Loans"}, "is a class"),
        (DOUBT | {"otherwise": "a\nperson"}, "one line"),
        (DOUBT | {"min_accuracy": 0.9999}, "The best that the"),
    ],
)
def test_a_decision_that_cannot_be_kept_is_refused(server, router, decision, cause):
    assert cause in server.refusal(422, "POST", f"/models/{router}/versions/1/decisions", {"decision": decision})
