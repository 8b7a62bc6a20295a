"""What was stored stays readable: from a backup, and from every earlier format."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import make_url

from lunecut import load_model
from tests.service import TINY, Server

STORED = Path(__file__).parents[1] / "stored"


def assert_holds(found, expected, is_live=False):
    """Later releases may add fields. Intervals from the log have grown, so as to hold at every look."""
    if is_live and isinstance(expected, dict) and expected.keys() == {"low", "high"}:
        assert found["low"] <= expected["low"] + 1e-9 and expected["high"] <= found["high"] + 1e-9
    elif isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, is_live)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair, is_live)
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected)


def assert_takes_a_decision(server, rows, keeps_scores):
    """The first version leaves its least sure rows to a person, and says nothing more of its own decision."""
    path = "/models/churn/versions/1"
    aim = {"min_accuracy": 0.9} if keeps_scores else {"threshold": 0.8}
    first = server.call("GET", path)
    made = server.call("POST", f"{path}/decisions", {"decision": aim | {"otherwise": "a person"}})
    assert len(made["notes"]) == len(first["notes"]) and (made["notes"] != first["notes"]) == keeps_scores
    if keeps_scores:
        assert made["metrics"]["accuracy"] < made["metrics"]["answered_accuracy"] == pytest.approx(0.9, abs=0.01)
    found = server.predict("churn", rows, version=made["version"])
    is_doubted = [chance < made["decision"]["threshold"] for chance in found["confidence"]]
    assert [label == "a person" for label in found["labels"]] == is_doubted and any(is_doubted)


@pytest.mark.parametrize("folder", sorted(STORED.glob("format_*")), ids=lambda folder: folder.name)
def test_a_stored_database_and_model_open_whole(folder, tmp_path):
    """`replies.json.gz` holds calls, and what the code that wrote the database answered.

    The logs keep their rows for the longest time allowed, which ends in January 2037.
    """
    (tmp_path / "db").write_bytes(gzip.decompress((folder / "lunecut.db.gz").read_bytes()))
    calls = json.loads(gzip.decompress((folder / "replies.json.gz").read_bytes()))
    with Server(f"sqlite:///{tmp_path}/db", "--no-jobs") as server:
        for method, path, body, reply in calls:
            is_live = "/performance" in path or ("/comparison" in path and "dataset_id" not in path)
            assert_holds(server.http.request(method, f"/api/v1{path}", json=body).json(), reply, is_live)
        server.call("POST", "/models/imported/import", (folder / "model.json").read_bytes())
        *_, body, reply = calls[-1]
        assert_holds(server.predict("imported", body["rows"])["confidence"], reply["confidence"])
        assert_takes_a_decision(server, body["rows"], keeps_scores=folder.name != "format_1")
    assert load_model(folder / "model.json").predict(body["rows"]).tolist() == reply["labels"]


@pytest.mark.parametrize("folder", sorted(STORED.glob("format_*")), ids=lambda folder: folder.name)
def test_a_stored_scorecard_lends_its_shape(folder, tmp_path):
    (tmp_path / "db").write_bytes(gzip.decompress((folder / "lunecut.db.gz").read_bytes()))
    with Server(f"sqlite:///{tmp_path}/db") as server:
        first = server.call("GET", "/models/churn/versions/1")
        asked = {"dataset_id": first["lineage"]["dataset_id"], "from_version": 1}
        if folder.name == "format_1":
            assert "no scorecards" in str(server.refusal(422, "POST", "/models/churn/versions", asked))
            return
        kept = first["steps"][0]["scorecard"][0]
        number = server.train("churn", **asked, set=[kept | {"step": 0}])
        second = server.call("GET", f"/models/churn/versions/{number}")
    old, new = (
        {table["feature"]: [knot["value"] for knot in table["knots"]] for table in one["steps"][0]["scorecard"]}
        for one in (first, second)
    )
    assert new == old and kept in second["steps"][0]["scorecard"]
    assert second["metrics"]["roc_auc"] > first["metrics"]["roc_auc"] - 0.02


def test_a_backup_of_a_running_service_restores(server, model, new_database, request):
    source, restored = make_url(server.database_url), new_database()
    rows, tiny = f"/datasets/{server.upload()['id']}/rows", server.upload(TINY)["id"]
    if source.get_backend_name() == "sqlite":
        with closing(sqlite3.connect(source.database)) as connection:
            connection.execute("VACUUM INTO ?", [make_url(restored).database])
    else:
        cluster = request.getfixturevalue("cluster")
        cluster.run("pg_dump", "--format=custom", "--file=dump", cluster.url(source.database, "postgresql"))
        cluster.run(
            "pg_restore", "--no-owner", f"--dbname={cluster.url(make_url(restored).database, 'postgresql')}", "dump"
        )
    with Server(restored) as copy:
        for path in (rows, "/datasets", "/models", f"/models/{model}/versions/1"):
            assert copy.call("GET", path) == server.call("GET", path)
        assert copy.train(model, tiny) == 2
