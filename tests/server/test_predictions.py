import csv
import gzip
import io
import json

import pytest

from lunecut.data.example import EXAMPLE_ROW, example_csv

LOYAL = {"months": 70, "monthly_charge": 25, "support_calls": 0, "contract": "yearly"}


def test_rows_are_matched_by_name_or_by_order(server, model):
    reply = server.predict(model, [EXAMPLE_ROW, dict(reversed(LOYAL.items())) | {"other": [1]}, list(LOYAL.values())])
    assert set(reply) == {"model", "version", "labels", "confidence", "steps"}
    assert reply["labels"] == ["yes", "no", "no"]
    assert reply["confidence"][1] == reply["confidence"][2]
    assert server.predict(model, [])["labels"] == []


def test_probabilities_and_explanations_on_request(server, model):
    reply = server.predict(model, [EXAMPLE_ROW, LOYAL], probabilities=True, explain=True)
    assert reply["classes"] == ["no", "yes"]
    assert [max(row) for row in reply["probabilities"]] == pytest.approx(reply["confidence"])
    assert [explanation["step"] for explanation in reply["explanations"]] == reply["steps"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (LOYAL | {"months": "12"}, ["Row 1", "'months'"]),
        (LOYAL | {"contract": {}}, ["Row 1", "'contract'"]),
        (LOYAL | {"months": 1e300}, ["Row 1", "'months'"]),
        ({"months": 1}, ["Row 1", "'monthly_charge'"]),
        ([1, 2], ["Row 1", "4 features"]),
        (7, ["Row 1", "neither an object nor an array"]),
    ],
)
def test_a_bad_row_is_named(server, model, row, words):
    detail = server.refusal(422, "POST", f"/models/{model}/predict", {"rows": [LOYAL, row]})
    assert all(word in detail for word in words), detail


def test_bad_requests_are_named(server, model):
    path, json_type = f"/models/{model}/predict", {"Content-Type": "application/json"}
    for body in (
        b'{"rows": [[NaN]]}',
        b'{"rows": [[1e999]]}',
        b'{"rows": ' + b"[" * 50_000,
        b'{"rows": [["\xff"]]}',
        b"{}",
    ):
        server.refusal(422, "POST", path, body, json_type)
    assert "not both" in server.refusal(422, "POST", path, {"rows": []}, alias="a", version=1)
    assert "versoin" in server.refusal(422, "POST", path, {"rows": []}, versoin=2)
    assert "no version 5" in server.refusal(404, "POST", path, {"rows": []}, version=5)
    server.refusal(404, "POST", "/models/a%00b/predict", {"rows": []})
    server.refusal(405, "GET", path)


@pytest.mark.parametrize("copies", [4_000, 12_000])
def test_a_large_batch_gives_the_same_answers(server, model, copies):
    """The first is too much work for the event loop, and the second too many bytes."""
    small, large = (server.predict(model, [list(EXAMPLE_ROW.values()), LOYAL] * count) for count in (1, copies))
    assert large["labels"] == small["labels"] * copies
    assert large["confidence"] == pytest.approx(small["confidence"] * copies)


def test_a_body_may_be_gzipped_or_sent_without_a_type(server, model):
    body, path = json.dumps({"rows": [LOYAL]}).encode(), f"/models/{model}/predict"
    assert server.call("POST", path, body) == server.call(
        "POST", path, gzip.compress(body), {"Content-Encoding": "gzip"}
    )
    assert "gzip" in server.refusal(422, "POST", path, body, {"Content-Encoding": "gzip"})


def test_a_reply_counts_unseen_categories_wherever_the_rows_stand(server, model):
    path, rows = f"/models/{model}/predict", [EXAMPLE_ROW | {"contract": name} for name in ("weekly", "YEARLY", 7)]
    assert server.call("POST", path, json.dumps({"id": "a", "rows": rows}).encode())["unseen"] == {"contract": 2}
    reply = server.send("POST", path, rows, {"Accept": "text/csv"})
    assert reply.headers["lunecut-unseen"] == "contract=2"


def test_a_file_can_be_answered_with_a_csv_that_keeps_its_identifiers(server, model):
    path = f"/models/{model}/predict"
    labels = server.http.post(f"/api/v1{path}", files={"file": ("next.csv", example_csv())}).json()["labels"]
    reply = server.send("POST", path, example_csv(), {"Accept": "text/csv"}, probabilities=True)
    rows = list(csv.DictReader(io.StringIO(reply.text)))
    assert [row["label"] for row in rows] == labels
    assert (rows[-1]["customer_id"], rows[-1]["version"]) == ("C01000", "1")
    assert float(rows[0]["probability_no"]) + float(rows[0]["probability_yes"]) == pytest.approx(1)


@pytest.mark.parametrize("content", [example_csv().splitlines()[0], b"[]"])
def test_a_day_with_no_rows_gets_no_answers(server, model, content):
    path = f"/models/{model}/predict"
    reply = server.call("POST", path, content, probabilities=True)
    assert reply["labels"] == reply["probabilities"] == []
    [header] = server.send("POST", path, content, {"Accept": "text/csv"}).text.splitlines()
    assert header == server.send("POST", path, example_csv(), {"Accept": "text/csv"}).text.splitlines()[0]
    assert "lacks the column" in server.refusal(422, "POST", path, b"some,other\n")
