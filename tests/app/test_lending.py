"""A lender's scale and reasons at every door, and the same answers from inside a database."""

import io
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from typer.testing import CliRunner

from lunecut import AsymmetricClassifier, Client, load_model
from lunecut.cli import app
from lunecut.errors import Conflict, InvalidInput
from tests.model.engines import ENGINES, connected
from tests.service import as_csv, new_name

DEBT, PLAN = 'Debt, "net" (€)', "order"
SCALE = {"class": "good", "score": 600, "odds": 50, "double": 40}
REASONS = {DEBT: {"code": 12, "wording": "It's too much debt"}, "opened": {"code": "R7"}}
TYPES = ["DOUBLE PRECISION", "TEXT", "DATE"]


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    debt, plan = rng.gamma(2, 1000, rows).round(), rng.choice(["flat", "o'clock", "Grün", None], rows)
    risk = debt / 700 - 4 + 2 * (plan == "o'clock") + 2 * (opened.day_of_week > 4) + (opened.year - 2022)
    columns = {DEBT: np.where(rng.random(rows) < 0.1, np.nan, debt), PLAN: plan, "opened": opened.strftime("%Y-%m-%d")}
    return pd.DataFrame(columns | {"status": np.where(risk + rng.logistic(size=rows) > 0, "bad", "good")})


ROWS = loans(150, 1).drop(columns="status")
ROWS.loc[:4, "opened"], ROWS.loc[5:9, PLAN], ROWS.loc[10:14, PLAN] = None, " O'CLOCK", "new"
FILE = as_csv(ROWS)


@pytest.fixture
def export(trained_export):
    return trained_export("loans", as_csv(loans(1500, 0)), {"time": ""}, scale=SCALE, reasons=REASONS)


@pytest.fixture
def name(sqlite_server, export):
    sqlite_server.call("POST", f"/models/{(name := new_name())}/import", export)
    return name


@pytest.fixture
def client(sqlite_server):
    with Client(sqlite_server.url, "", frames="pandas") as client:
        yield client


def csv_reply(server, name, **query):
    reply = server.send("POST", f"/models/{name}/predict", FILE, {"accept": "text/csv"}, **query)
    return read_csv(reply.raise_for_status().content)


def read_csv(content):
    return pd.read_csv(io.BytesIO(content), dtype={f"reason_code_{n}": str for n in (1, 2, 3)}).drop(columns="row")


def assert_same(got, expected):
    assert sorted(got) == sorted(expected)
    for column in expected:
        if column.startswith(("label", "reason")):
            assert [*got[column].fillna("")] == [*expected[column].fillna("")], column
        else:
            assert got[column].to_numpy(float) == pytest.approx(expected[column].to_numpy(), abs=1e-7), column


def test_the_card_counts_in_the_lenders_points(sqlite_server, name, export):
    version = sqlite_server.call("GET", f"/models/{name}/versions/1")
    assert (version["scale"], version["reasons"][DEBT]["code"]) == (SCALE, "12")
    assert "every 40 points double its odds" in " ".join(version["formula"])
    knots = [knot for table in version["steps"][0]["scorecard"] for knot in table["knots"]]
    assert knots and all(float(knot["points"]).is_integer() for knot in knots)
    assert "The score is 600 at odds of 50 to 1" in " ".join(load_model(export).to_text().split())


def test_every_door_gives_the_score(sqlite_server, name, export, client):
    client.set_log(name)
    reply = sqlite_server.call("POST", f"/models/{name}/predict", FILE, probabilities=True)
    bad, good = np.array(reply["probabilities"]).T
    scores = pytest.approx(600 + 40 * np.log2(good / bad / 50))
    assert reply["scores"] == scores
    assert client.predictions(name).score.tolist() == scores
    assert [row["score"] for row in sqlite_server.items(f"/models/{name}/predictions")] == scores
    rows = json.loads(ROWS.to_json(orient="values"))
    assert sqlite_server.predict(name, rows)["scores"] == scores
    assert csv_reply(sqlite_server, name).score.tolist() == scores
    assert load_model(export).scores(ROWS) == scores

    tensors = [
        {"name": column, "shape": [len(rows)], "datatype": "FP64" if column == DEBT else "BYTES", "data": cells}
        for column, cells in zip(ROWS, zip(*rows, strict=True), strict=True)
    ]
    assert (
        sqlite_server.http.post(f"/v2/models/{name}/infer", json={"inputs": tensors}).json()["outputs"][-1]["data"]
        == scores
    )
    assert sqlite_server.http.get(f"/v2/models/{name}").json()["outputs"][-1]["name"] == "score"

    days = (pd.to_datetime(ROWS.opened) - pd.Timestamp(0)).dt.days.to_numpy(float)
    inputs = {DEBT: ROWS[DEBT].to_numpy(), PLAN: ROWS[PLAN].fillna("").str.strip().to_numpy(object), "opened": days}
    assert onnxruntime.InferenceSession(client.export(name, format="onnx")).run(["score"], inputs)[0] == scores


@pytest.mark.filterwarnings("ignore:Some rows hold categories")
def test_every_door_gives_the_reasons(sqlite_server, name, client, tmp_path, monkeypatch):
    expected = csv_reply(sqlite_server, name, reasons_for="bad")
    worded = {*zip(expected.reason_1.fillna(""), expected.reason_code_1.fillna(""), strict=True)}
    assert worded == {("It's too much debt", "12"), ("opened", "R7"), (PLAN, ""), ("", "")}
    assert_same(client.predict(name, ROWS, reasons_for="bad"), expected)
    reply = sqlite_server.predict(name, [[9000, "flat", "2021-03-03"]], reasons=1, reasons_for="bad")
    assert reply["reasons"] == [[{"code": "12", "wording": "It's too much debt"}]] and "explanations" not in reply

    monkeypatch.setattr("lunecut.cli.collect_less_often", int)
    environment = {"LUNECUT_URL": sqlite_server.url, "LUNECUT_KEY": ""}
    printed = CliRunner().invoke(app, ["predict", name, "-", "--reasons-for", "bad"], FILE, environment).stdout_bytes
    assert_same(read_csv(printed), expected)
    printed = CliRunner().invoke(app, ["export", name, "--format", "sql", "dialect=spark", "table=t"], env=environment)
    assert printed.stdout_bytes == client.export(name, format="sql", dialect="spark", table="t")


@pytest.mark.parametrize("reasons_for", [None, "bad"])
@pytest.mark.parametrize("dialect", ENGINES)
def test_a_query_gives_what_the_services_csv_has(sqlite_server, name, client, request, dialect, reasons_for):
    query = client.export(name, format="sql", dialect=dialect, table="my loans", reasons_for=reasons_for).decode()
    with connected(dialect, request) as engine:
        engine.store(ROWS, TYPES, table="my loans")
        got = engine.frame(query)
    assert [*got][:7] == ["place", *ROWS, "label", "probability_bad", "probability_good"]
    expected = csv_reply(sqlite_server, name, probabilities=True, reasons=3, reasons_for=reasons_for)
    assert_same(got.sort_values("place").drop(columns=["place", *ROWS]), expected)


def test_a_version_without_the_scale_breaks_callers_and_as_a_canary_gives_no_score(
    sqlite_server, trained_export, client
):
    table = loans(300, 2).rename_axis("loan_id").to_csv().encode()
    scaled, name = json.loads(trained_export("loans with ids", table, {"id": "loan_id"}, scale=SCALE)), new_name()
    for export in (scaled, scaled | {"scale": None}):
        sqlite_server.call("POST", f"/models/{name}/import", export)
    with pytest.raises(Conflict, match="gives no scores"):
        client.set_alias(name, 2)
    client.set_alias(name, 1, force=True, canary={"version": 2, "share": 0.5})
    reply = client.answer(name, table, reasons=2)
    assert set(reply.versions) == {1, 2}
    assert [score is None for score in reply.scores] == [version == 2 for version in reply.versions]
    assert reply.reasons == client.answer(name, table, reasons=2, version=1).reasons


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"format": "sql", "table": "t"}, "Give dialect"),
        ({"format": "sql", "dialect": "spark"}, "Give table"),
        ({"format": "sql", "reasons": 2}, "Give table"),
        ({"format": "sql", "dialect": "oracle"}, "duckdb"),
        ({"format": "sql", "dialect": "duckdb", "table": "a..b"}, "empty"),
        ({"format": "sql", "dialect": "duckdb", "table": "t", "reasons_for": "fair"}, "not a class"),
        ({"format": "onnx", "dialect": "duckdb"}, "format=sql"),
    ],
)
def test_an_export_that_makes_no_sense_is_refused(sqlite_server, name, query, words):
    assert words in sqlite_server.refusal(422, "GET", f"/models/{name}/versions/1/export", **query)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"scale": SCALE | {"class": "fine"}}, "not a class"), ({"reasons": {"debts": {"code": "1"}}}, "debts")],
)
def test_terms_that_do_not_fit_the_table_are_refused(sqlite_server, options, words):
    table = loans(60, 0)
    asked = {"dataset_id": sqlite_server.upload(as_csv(table))["id"], **options}
    assert words in sqlite_server.refusal(422, "POST", f"/models/{new_name()}/versions", asked)
    with pytest.raises(InvalidInput, match=words):
        AsymmetricClassifier(**options).fit(table[[DEBT]], table.status)


def test_the_classifier_gives_scores():
    table = loans(300, 0)
    fitted = AsymmetricClassifier(scale=SCALE | {"class": True}).fit(table[[DEBT]], table.status == "good")
    bad, good = fitted.predict_proba(table[[DEBT]]).T
    assert fitted.scores(table[[DEBT]]) == pytest.approx(600 + 40 * np.log2(good / bad / 50))
