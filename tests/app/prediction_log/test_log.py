"""The log holds what callers got, in every body form, and gives it back."""

import io
import json
from datetime import datetime
from typing import get_args

import numpy as np
import pandas as pd
import psutil
import pytest
from sqlalchemy import func, select

from lunecut import Client
from lunecut.app.prediction_log import reading
from lunecut.app.prediction_log.entries import logged_page
from lunecut.app.prediction_log.parts import PART_ROWS, SMALL_PARTS, read_runs
from lunecut.store import log
from lunecut.store.schema import LogPartRow
from lunecut.wire.log import PredictionQuery
from tests.app.prediction_log.accounts import FEATURES, accounts, as_rows
from tests.service import Server, as_csv, eventually, open_database

CSV = {"Accept": "text/csv"}


def exported(server, path, **query):
    return pd.read_csv(io.BytesIO(server.send("GET", f"{path}/predictions", headers=CSV, **query).content))


def stored_text(server, path, kind):
    with open_database(server.database_url) as database, database.reading() as session:
        runs = read_runs(session, log.find_parts(session, path.split("/")[-1], kind, log.Span()), inputs=True)
        return [str([table and table.to_pylist() for table in (run.answers, run.inputs, run.ledger)]) for run in runs]


def send(server, path, table, form, request_id):
    """The labels, or for a CSV reply also the versions."""
    headers = {"X-Request-ID": request_id}
    if form.startswith("tensors"):
        inputs = [
            {"name": name, "shape": [len(table)], "datatype": "FP64" if name in ("debt", "bonus") else "BYTES"}
            | {"data": table[name].tolist()}
            for name in table.columns
        ]
        body = json.dumps({"inputs": inputs}).encode().ljust(2**20 + 1 if "large" in form else 0)
        return server.http.post(f"/v2{path}/infer", content=body, headers=headers).json()["outputs"][0]["data"]
    body = {
        "objects": json.dumps(as_rows(table)).encode(),
        "objects, large": json.dumps(as_rows(table)).encode().ljust(2**20 + 1),
        "arrays": json.dumps({"rows": table[FEATURES].to_numpy().tolist()}).encode(),
        "file": as_csv(table),
    }[form]
    return server.call("POST", f"{path}/predict", body, headers)["labels"]


def test_logging_leaves_the_heavy_libraries_to_child_processes(server, logged):
    send(server, logged, accounts(5, seed=0), "file", "heavy")
    assert len(server.items(f"{logged}/predictions")) == 5
    mapped = " ".join(part.path for part in psutil.Process(server.process.pid).memory_maps())
    assert [name for name in ("numpy", "numba", "pandas", "pyarrow", "scipy", "sklearn") if f"/{name}/" in mapped] == [
        "numpy"
    ]


def test_every_body_form_is_logged_as_it_was_sent_and_answered(server, logged):
    for form in ("objects", "objects, large", "arrays", "file", "tensors", "tensors, large"):
        for count in (1, 200):
            table, request_id = accounts(count, seed=count), f"{form[:4]}{len(form)}-{count}"
            table.loc[0, "region"] = "atlantis"
            labels = send(server, logged, table, form, request_id)
            entries = server.items(f"{logged}/predictions", request_id=request_id, limit=150)
            assert [entry["label"] for entry in entries] == labels
            assert [entry["row"] for entry in entries] == list(range(count))
            assert [entry["id"] for entry in entries] == ([None] * count if form == "arrays" else [*table["account"]])
            expected = table[FEATURES + ["bonus"] * (form != "arrays")].assign(
                opened=pd.to_datetime(table["opened"], dayfirst=True).dt.strftime("%Y-%m-%d")
            )
            sent = [{name: cell for name, cell in entry["input"].items() if cell is not None} for entry in entries]
            assert sent == expected.to_dict("records"), form
    assert "Holder" not in "".join(stored_text(server, logged, "predictions"))


def test_nothing_is_logged_while_it_is_off_or_paused_or_the_request_is_refused(server, logged):
    rows = as_rows(accounts(3, seed=1))
    server.refusal(422, "POST", f"{logged}/predict", {"rows": [*rows["rows"], {}]})
    server.refusal(422, "POST", f"{logged}/predict", rows, reasons_for="nobody")
    server.call("PUT", f"{logged}/log", {"paused": True})
    server.call("POST", f"{logged}/predict", rows)
    assert server.call("PUT", f"{logged}/log", {"keep_days": 1})["predictions"] == 0
    server.call("POST", f"{logged}/predict", rows)
    assert server.call("GET", f"{logged}/log")["predictions"] == 3
    server.call("POST", f"{logged}/predict", rows)
    server.call("DELETE", f"{logged}/log")
    assert "PUT" in server.refusal(404, "GET", f"{logged}/predictions")
    server.call("POST", f"{logged}/predict", rows)
    server.call("PUT", f"{logged}/log", {})
    assert server.items(f"{logged}/predictions") == []
    server.call("POST", f"{logged}/predict", rows)
    assert server.call("GET", f"{logged}/log")["predictions"] == 3
    server.call("DELETE", logged)
    assert stored_text(server, logged, "predictions") == []


def test_an_id_is_matched_as_a_category_is(server, logged):
    ids = [7, "00123", "aB3", "Ab3", "Only", 2**70, "nul\0", "=1+1", None]
    table = accounts(len(ids), seed=2).assign(account=pd.Series(ids, dtype=object))
    server.call("POST", f"{logged}/predict", json.dumps(as_rows(table)).encode())

    def found(text):
        return [entry["row"] for entry in server.items(f"{logged}/predictions", id=text)]

    asked = {"7.0": [0], "123": [1], "aB3": [2], "AB3": [2, 3], " only": [4], str(2**70): [5], "nul\0": [6], "8": []}
    assert {text: found(text) for text in asked} == asked
    sent = [{"id": text, "label": "bad"} for text in ("7.0", "123", "aB3", "ONLY", str(2**70))]
    server.call("POST", f"{logged}/outcomes", sent)
    outcomes = [entry["outcome"] for entry in server.items(f"{logged}/predictions")]
    assert outcomes == ["bad", "bad", "bad", None, "bad", "bad", None, None, None]
    assert server.items(f"{logged}/predictions", id="Ab3")[0]["outcome"] is None
    assert "'=1+1" in exported(server, logged)["id"].tolist()


@pytest.mark.parametrize("form", ["objects", "objects, large", "file", "tensors"])
def test_the_id_column_is_found_under_the_same_names_in_every_body_form(server, logged, form):
    table = accounts(3, seed=2)
    for request_id, name in enumerate(["Account", " ACCOUNT", "ac_count"]):
        send(server, logged, table.rename(columns={"account": name}), form, str(request_id))
    assert [entry["id"] for entry in server.items(f"{logged}/predictions")] == [*table["account"]] * 3


def test_rows_of_one_request_may_spell_the_id_column_differently(server, logged):
    first, second, third = as_rows(accounts(3, seed=2))["rows"]
    second["Account"], third["number"] = second.pop("account"), third.pop("account")
    server.call("POST", f"{logged}/predict", {"rows": [first, second, third]})
    assert [entry["id"] for entry in server.items(f"{logged}/predictions")] == ["A00000", "A00001", None]


def test_a_trickle_is_merged_and_read_by_page_period_and_export(server, logged):
    table = accounts(SMALL_PARTS + 4, seed=3)
    for row in range(len(table)):
        server.call("POST", f"{logged}/predict", as_rows(table[row : row + 1]))
        server.call("GET", f"{logged}/log")
    entries = server.items(f"{logged}/predictions", limit=7)
    hours = {entry["time"][:13] for entry in entries}  # no part spans two
    assert len(stored_text(server, logged, "predictions")) < SMALL_PARTS * len(hours)
    assert [entry["id"] for entry in entries] == [*table["account"][::-1]]
    period = {"since": entries[9]["time"], "until": entries[2]["time"]}
    assert server.items(f"{logged}/predictions", **period) == entries[3:10]
    server.call("POST", f"{logged}/outcomes", as_csv(table))
    columns = ["id", "label", "confidence", "outcome", "debt", "region"]
    answers = pd.DataFrame(entries[::-1])[columns[:3]].assign(outcome=table["status"]).join(table[columns[4:]])
    pd.testing.assert_frame_equal(exported(server, logged)[columns], answers)
    assert len(exported(server, logged, **period)) == 7 and exported(server, logged, version=2).empty


def test_a_parquet_download_holds_what_the_pages_do_for_versions_that_differ(server, logged, trained_export):
    table = accounts(200, seed=5).assign(debt=lambda table: table["debt"].astype(int)).rename(columns={"bonus": "step"})
    table = table.assign(input_step=table["step"] * 2, status=table["status"].replace("good", "=fine"))
    options = {"label": "status", "id": "account", "categorical": "debt"}
    server.call("POST", f"{logged}/import", trained_export("debt as a category", as_csv(table), options))
    sent = accounts(6, seed=6).assign(step=1.5, input_step=2.5, debt=[1, None, 2, 1, 0, None])
    server.call("PUT", f"{logged}/aliases/production", {"version": 1, "shadow": 2})
    for query in ({}, {"version": 3}, {"version": 2}):
        server.call("POST", f"{logged}/predict", as_csv(sent), **query)
    server.call("POST", f"{logged}/outcomes", as_csv(sent[:2]), applies_to="all")
    with Client(server.url, frames="pyarrow") as client:
        rows = client.predictions(logged.split("/")[-1]).to_pylist()
    entries = server.items(f"{logged}/predictions")
    assert len(rows) == 18 and {row["debt"] for row in rows} == {"0", "1", "2", None}
    for row, entry in zip(rows, entries, strict=True):
        cells, shadow, probabilities = entry.pop("input"), entry.pop("shadow") or {}, entry.pop("probabilities")
        debt = cells.pop("debt")
        assert entry.pop("score") is None
        expected = entry | {"time": datetime.fromisoformat(entry["time"])}
        expected |= {f"probability_{label}": probability for label, probability in probabilities.items()}
        expected |= {f"shadow_{name}": shadow.get(name) for name in ("version", "label", "confidence")}
        expected |= {"input_input_step" if name == "step" else name: cell for name, cell in cells.items()}
        expected["debt"] = f"{debt:g}" if isinstance(debt, float) else debt
        assert row == dict.fromkeys(row) | expected


@pytest.mark.one_database
def test_pages_of_a_long_request_read_only_the_parts_that_hold_them(server, logged, monkeypatch):
    rows = as_rows(accounts(2, seed=4))["rows"]
    server.call("POST", f"{logged}/predict", {"rows": rows[1:] + rows[:1] * (2 * PART_ROWS)})
    server.call("DELETE", f"{logged}/predictions", id=rows[1]["account"])  # so the parts' order is not the rows'
    read = []
    monkeypatch.setattr(
        "lunecut.app.prediction_log.entries.read_runs",
        lambda *asked, **how: read.extend(asked[1]) or read_runs(*asked, **how),
    )
    with open_database(server.database_url) as database, database.reading() as session:
        reader = reading.LogReader(session, logged.split("/")[-1])
        moment = logged_page(reader, PredictionQuery(limit=1)).next.partition("-")[0]
        heads = reader.heads(log.Span())
        for last in (0, *(head.rows - 3 for head in heads), 2 * PART_ROWS - 4):
            read.clear()
            page = logged_page(reader, PredictionQuery(limit=5, cursor=f"{moment}-{last}"))
            assert [entry.row for entry in page.items] == [*range(last + 1, min(last + 5, 2 * PART_ROWS) + 1)]
            assert len(set(read)) <= 2 < len(heads)
    assert page.next is None


def test_erasure_leaves_nothing_of_one_id_and_all_of_the_others(server, logged):
    table = accounts(40, seed=4)
    table.loc[5, "region"] = "telltale"
    server.call("POST", f"{logged}/outcomes", as_csv(table.assign(account=table["account"].str.lower())))
    for _ in range(2):
        server.call("POST", f"{logged}/predict", as_rows(table))
    server.call("POST", f"{logged}/outcomes", as_csv(table))
    assert server.call("DELETE", f"{logged}/predictions", id="A00005") == {"predictions": 2, "outcomes": 2}
    left = "".join(text for kind in get_args(log.PartKind) for text in stored_text(server, logged, kind)).lower()
    assert "a00005" not in left and "telltale" not in left
    assert exported(server, logged)["outcome"].tolist() == [*table["status"].drop(5)] * 2
    server.refusal(422, "DELETE", f"{logged}/predictions")
    server.call("POST", f"{logged}/predict", as_rows(table[5:6]))
    assert len(server.items(f"{logged}/predictions", id="A00005")) == 1


def test_every_worker_writes_its_rows_before_it_ends(server, logged):
    rows = as_rows(accounts(2, seed=1))
    with Server(server.database_url, "--no-jobs", "--workers", "2") as replica:
        for _ in range(30):  # a new connection each time, so that both workers get some
            replica.call("POST", f"{logged}/predict", rows, {"Connection": "close"})
    assert server.call("GET", f"{logged}/log")["predictions"] == 60


def test_entries_expire(server, logged):
    table = accounts(30, seed=5)
    server.call("POST", f"{logged}/predict", as_rows(table))
    server.call("POST", f"{logged}/outcomes", as_csv(table))
    assert server.call("GET", f"{logged}/log")["outcomes"] == len(server.items(f"{logged}/predictions")) == 30
    server.call("PUT", f"{logged}/log", {"keep_days": 1e-9})
    assert server.items(f"{logged}/predictions") == server.items(f"{logged}/performance") == []
    count = select(func.count()).where(LogPartRow.model == logged.split("/")[-1])
    with open_database(server.database_url) as database:
        eventually(lambda: database.read(lambda session: session.scalar(count)) == 0)


@pytest.mark.parametrize("form", ["objects", "file", "tensors, large"])
def test_a_canary_gives_each_id_one_version(server, logged, form):
    table = accounts(400, seed=6)

    def versions(share, rows):
        target = {"version": 1, "canary": {"version": 2, "share": share}}
        server.call("PUT", f"{logged}/aliases/production", target, force=True)
        return server.call("POST", f"{logged}/predict", as_rows(rows), probabilities=True, explain=True)

    mixed = versions(0.25, table)
    chosen = np.array(mixed["versions"]) == 2
    assert mixed["version"] == 1 and 70 < chosen.sum() < 130
    alone = [
        server.call("POST", f"{logged}/predict", as_rows(table), version=number, probabilities=True)
        for number in (1, 2)
    ]
    for row, number in enumerate(mixed["versions"]):
        assert mixed["labels"][row] == alone[number - 1]["labels"][row] == mixed["explanations"][row]["label"]
        assert mixed["probabilities"][row] == pytest.approx(alone[number - 1]["probabilities"][row])
    assert send(server, logged, table, form, "again") == mixed["labels"]
    entries = server.items(f"{logged}/predictions", request_id="again", limit=1000)
    assert [(entry["id"], entry["version"]) for entry in entries] == [
        *zip(table["account"], mixed["versions"], strict=True)
    ]
    wider = versions(0.5, table[chosen].assign(account=table["account"].str.lower()))
    assert wider["version"] == 2 and "versions" not in wider
