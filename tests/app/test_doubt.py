"""A decision that answers only the rows that the model is sure enough of."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from lunecut import AsymmetricClassifier, load_model
from tests.service import as_csv, new_name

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


def test_only_the_labels_of_the_least_sure_rows_change(server, router):
    version, plain, found = (
        server.call("GET", f"/models/{router}/versions/2"),
        *(answers(server, router, n) for n in (1, 2)),
    )
    is_sure = np.array(plain["confidence"]) >= version["decision"]["threshold"]
    assert found["labels"] == np.where(is_sure, plain["labels"], PERSON).tolist()
    assert (found["confidence"], found["steps"]) == (plain["confidence"], plain["steps"])
    assert 0.895 < version["metrics"]["answered_accuracy"] < 0.905 and PERSON in version["formula"][-1]
    assert PERSON not in version["classes"] and version["warnings"] == []


def test_an_accuracy_that_training_was_asked_for_holds_on_later_rows(server):
    server.train(name := new_name(), server.upload(as_csv(PAST), id="ticket")["id"], decision=DOUBT)
    share, accuracy = answering(answers(server, name, 1)["labels"])
    assert 0.35 < share < 0.65 and accuracy == pytest.approx(0.9, abs=0.025)
    version = server.call("GET", f"/models/{name}/versions/1")
    assert version["metrics"]["answered_share"] == pytest.approx(share, abs=0.08)
    *usual, on_decision = version["notes"]
    assert "the decision answers" in on_decision and decide(server, name, None)["notes"] == usual


def test_the_classifier_keeps_the_type_of_its_labels_and_scores_every_row():
    cells, codes = PAST[["length", "tone"]], (PAST.label == "cards").astype(int)
    fitted = AsymmetricClassifier(decision={"threshold": 0.8, "otherwise": PERSON}).fit(cells[:600], codes[:600])
    chances = fitted.predict_proba(cells)
    assert fitted.predict(cells).tolist() == [row.argmax() if row.max() >= 0.8 else PERSON for row in chances]
    assert fitted.score(cells, codes) == (chances.argmax(axis=1) == codes).mean()


def test_every_door_gives_the_same_labels(server, router):
    path, labels = f"/models/{router}/predict", answers(server, router, 2, ROWS)["labels"]
    assert PERSON in labels and len(set(labels)) == 4
    rows = ROWS.to_numpy().tolist()
    assert server.predict(router, rows, version=2)["labels"] == labels
    assert [server.predict(router, [row], version=2)["labels"][0] for row in rows[:20]] == labels[:20]
    file = server.send("POST", path, as_csv(ROWS), {"accept": "text/csv"}, version=2)
    assert pd.read_csv(io.BytesIO(file.content))["label"].tolist() == labels
    tensor = {"name": "x", "datatype": "FP64", "shape": list(ROWS.shape), "data": rows}
    outputs = server.http.post(f"/v2/models/{router}/versions/2/infer", json={"inputs": [tensor]}).json()["outputs"]
    assert next(one["data"] for one in outputs if one["name"] == "label") == labels
    assert server.http.get(f"/v2/models/{router}/versions/2").json()["properties"]["otherwise"] == PERSON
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

    families = text_string_to_metric_families(server.http.get("/metrics").text)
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
    assert f"answers {found['answered_share']:.1%}, and {found['answered_accuracy']:.1%} of" in version["notes"][-1]
    assert found["answered_accuracy"] == pytest.approx(point["accuracy"], abs=0.02)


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
    share, accuracy = answering(answers(server, name, version["version"])["labels"])
    assert 0.9 <= accuracy < 0.901  # on the rows that chose the threshold. The metrics judge each by the others' choice
    intervals = version["metrics"]["intervals"]
    for figure, served in (("answered_share", share), ("answered_accuracy", accuracy)):
        assert intervals[figure]["low"] < served < intervals[figure]["high"]


@pytest.fixture
def logged(server, router):
    """A model that left rows to a person, in three requests, while a version that answers all was its shadow."""
    path = f"/models/{new_name()}"
    for number in (2, 1):
        server.call("POST", f"{path}/import", server.send("GET", f"/models/{router}/versions/{number}/export").content)
    server.call("PUT", f"{path}/aliases/production", {"version": 1, "shadow": 2}, force=True)
    server.call("PUT", f"{path}/log", {})
    replies = [server.call("POST", f"{path}/predict", as_csv(LATER[at : at + 200])) for at in (0, 200, 400)]
    given, confidence = (np.concatenate([reply[name] for reply in replies]) for name in ("labels", "confidence"))
    return path, LATER[:600].assign(given=given, confidence=confidence)


def listed(server, path, **filters):
    return pd.read_csv(
        io.BytesIO(server.send("GET", f"{path}/predictions", None, {"accept": "text/csv"}, **filters).content)
    )


def test_the_log_lists_the_rows_in_doubt_and_the_least_sure(server, logged):
    path, rows = logged
    assert listed(server, path)["label"].tolist() == rows.given.tolist()
    doubted = server.items(f"{path}/predictions", doubted=True, limit=100)
    assert sorted(one["id"] for one in doubted) == sorted(rows.ticket[rows.given == PERSON])
    assert {one["label"] for one in doubted} == {PERSON} and PERSON not in {one["shadow"]["label"] for one in doubted}
    least = rows[rows.given != PERSON].nsmallest(25, "confidence").ticket
    pages = server.items(f"{path}/predictions", doubted=False, least_sure=25, limit=10)
    assert sorted(one["id"] for one in pages) == sorted(least)
    assert len(listed(server, path, least_sure=5000)) == 600 and listed(server, path, least_sure=5, id="none").empty


def test_a_persons_answers_become_training_rows_and_no_figure_counts_them_as_errors(server, logged):
    path, rows = logged
    sheet, truth = listed(server, path, doubted=True), rows.set_index("ticket").label
    sheet["outcome"] = [PERSON, None, *truth[sheet.id[2:]]]
    taken = server.call("POST", f"{path}/outcomes", as_csv(sheet))
    assert (taken["matched"], taken["unlabelled_rows"], taken["new_classes"]) == (len(sheet) - 2, 2, [])
    assert listed(server, path, doubted=True, has_outcome=False).id.tolist() == sheet.id[:2].tolist()
    made = server.call("POST", f"{path}/log/dataset", {})
    assert made["classes"] == truth[sheet.id[2:]].value_counts().to_dict()
    (found,), (share, accuracy) = server.items(f"{path}/performance", version=1), answering(rows.given, rows)
    assert (found["metrics"]["answered_share"], found["metrics"]["answered_accuracy"]) == (pytest.approx(share), None)
    assert found["coverage"]["is_lopsided"] and PERSON in [one["label"] for one in found["coverage"]["labels"]]
    assert found["estimate"]["answered_accuracy"] == pytest.approx(rows.confidence[rows.given != PERSON].mean())

    wrong = rows[(rows.given != rows.label) & (rows.given != PERSON)][["ticket", "label"]]
    taken = server.call("POST", f"{path}/outcomes", as_csv(wrong), rest_was_right=True, until="2200-01-01")
    assert taken["confirmed"] == (rows.given == rows.label).sum()
    own, shadow = (one["metrics"] for one in server.items(f"{path}/performance"))
    assert own["rows"] == 598 and own["answered_accuracy"] == pytest.approx(accuracy)
    assert own["intervals"]["answered_accuracy"]["low"] < accuracy and shadow["answered_share"] is None
    assert own["accuracy"] == shadow["accuracy"] and own["confusion"] == shadow["confusion"]
    compared = server.call("GET", f"{path}/comparison", challenger=2)["metrics"]
    assert compared["answered_accuracy"]["champion"] == pytest.approx(accuracy)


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
