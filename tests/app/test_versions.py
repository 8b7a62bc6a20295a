import io
import json

import numpy as np
import pandas as pd
import pytest

import lunecut
from lunecut.data.example import EXAMPLE_ROW, example_csv
from tests.service import as_csv, new_name


def csv_of(**columns):
    return as_csv(pd.DataFrame(columns))


@pytest.mark.one_database
def test_a_version_shows_its_steps_metrics_and_lineage(server):
    upload, name = server.upload(), new_name()
    edit = server.edit(upload["id"])
    assert server.train(name, edit["dataset_id"], random_state=3) == 1
    version = server.call("GET", f"/models/{name}/versions/1")
    assert [feature["name"] for feature in version["features"]] == list(EXAMPLE_ROW)
    assert sum(step["rows"] for step in version["steps"]) == 1000 - edit["flagged"]
    assert (version["aliases"], version["scored_on"], version["metrics"]["rows"]) == (["production"], "held_out", 1000)
    assert version["metrics"]["accuracy"] > version["metrics"]["majority_baseline"] + 0.1
    lineage = version["lineage"]
    assert (lineage["seed"], lineage["dataset_id"]) == (3, edit["dataset_id"])
    assert [(step["edit_id"], step["source_digest"]) for step in lineage["edits"]] == [
        (edit["edit_id"], upload["digest"])
    ]


@pytest.mark.one_database
def test_the_service_and_python_learn_the_same_model(server, model):
    table = pd.read_csv(io.BytesIO(example_csv()))
    features = table[list(EXAMPLE_ROW)]
    local = lunecut.AsymmetricClassifier().fit(features, table.churned)
    served = server.call("POST", f"/models/{model}/predict", example_csv(), probabilities=True)
    assert served["labels"] == local.predict(features).tolist()
    np.testing.assert_allclose(served["probabilities"], local.predict_proba(features), atol=1e-6)


@pytest.mark.one_database
def test_edits_cannot_flatter_the_metrics(server):
    """The labels are coin flips, and two edits rewrite them to follow x."""
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=600), rng.choice(["a", "b"], 600)
    upload, name = server.upload(csv_of(x=x, label=labels)), new_name()
    shorter = server.edit(upload["id"], decisions=[{"row": row} for row in range(100)])["dataset_id"]
    decisions = [{"row": row, "label": "a" if value > 0 else "b"} for row, value in enumerate(x[100:])]
    rewritten = server.edit(shorter, decisions=decisions)["dataset_id"]
    server.call("DELETE", f"/datasets/{shorter}")
    honest = server.call("GET", f"/models/{name}/versions/{server.train(name, rewritten)}")
    assert honest["metrics"]["rows"] == 600 and honest["metrics"]["accuracy"] < 0.65

    server.call("DELETE", f"/datasets/{upload['id']}")
    flattered = server.call("GET", f"/models/{name}/versions/{server.train(name, rewritten)}")
    assert flattered["scored_on"] == "held_out_edited" and "too high" in " ".join(flattered["warnings"])


@pytest.mark.one_database
def test_a_validation_dataset_gives_the_metrics(server):
    x, name = np.linspace(-1, 1, 80), new_name()
    earlier = server.upload(csv_of(x=x.round(3) ** 3, label=np.where(x > 0, "a", "b")))["id"]
    later = server.upload(csv_of(x=x.round(3) ** 5 / 2, label=np.where(x > 0, "b", "a")), like=earlier)["id"]
    server.train(name, earlier, validation_dataset_id=later)
    version = server.call("GET", f"/models/{name}/versions/1")
    assert version["scored_on"] == "validation" and version["metrics"]["accuracy"] < 0.3
    assert server.call("POST", f"/models/{name}/versions/1/evaluate", {"dataset_id": later}) == version["metrics"]
    assert "'x'" in server.refusal(
        422, "POST", f"/models/{name}/versions/1/evaluate", {"dataset_id": server.upload()["id"]}
    )


@pytest.mark.one_database
def test_a_leaking_column_is_pointed_out_until_it_is_excluded(server):
    rng, name = np.random.default_rng(0), new_name()
    left = rng.random(300) < 0.4
    table = csv_of(x=rng.normal(size=300), refund=np.where(left, rng.normal(size=300), np.nan), label=left)
    dataset_id = server.upload(table)["id"]
    for exclude, expected in (([], True), (["refund"], False)):
        version = server.call("GET", f"/models/{name}/versions/{server.train(name, dataset_id, exclude=exclude)}")
        assert ("refund" in " ".join(version["warnings"])) == expected


@pytest.mark.one_database
def test_dates_are_sent_as_they_were_written(server):
    days, name = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200) * 37 % 200, "D"), new_name()
    table = csv_of(joined=days.strftime("%d/%m/%Y"), label=np.where(days.month > 3, "late", "early"))
    server.train(name, server.upload(table)["id"])
    assert server.predict(name, [["06/01/2024"], ["2024-06-01"]])["labels"] == ["early", "late"]
    assert "a date" in server.refusal(422, "POST", f"/models/{name}/predict", {"rows": [["soon"]]})


def test_a_number_is_never_used_twice(server, model, example_export):
    def add():
        return server.call("POST", f"/models/{model}/import", example_export)["version"]

    assert add() == 2
    server.call("DELETE", f"/models/{model}/versions/2")
    assert add() == 3
    assert [item["version"] for item in server.items(f"/models/{model}/versions", limit=1)] == [3, 1]
    assert model in [item["name"] for item in server.items("/models", limit=3)]
    server.predict(model, [EXAMPLE_ROW])
    server.call("DELETE", f"/models/{model}")
    server.refusal(404, "GET", f"/models/{model}")
    server.refusal(404, "POST", f"/models/{model}/predict", {"rows": []}, version=1)
    assert add() == 4 == server.predict(model, [EXAMPLE_ROW])["version"]


def test_an_export_imports_whole_and_loads_in_python(server, model, example_export):
    exported = server.send("GET", f"/models/{model}/versions/1/export").content
    original = json.loads(example_export)
    assert json.loads(exported) == original | {"about": original["about"] | {"imported": True}}
    assert list(lunecut.load_model(exported).predict([EXAMPLE_ROW])) == server.predict(model, [EXAMPLE_ROW])["labels"]
    assert "newer" in server.refusal(422, "POST", f"/models/{model}/import", original | {"format": 99})


@pytest.mark.parametrize("form", ["text", "sql", "onnx"])
def test_each_export_is_what_python_writes(server, model, example_export, form):
    written = getattr(lunecut.load_model(example_export), f"to_{form}")()
    reply = server.send("GET", f"/models/{model}/versions/1/export", format=form)
    assert (reply.content if form == "onnx" else reply.text) == written
