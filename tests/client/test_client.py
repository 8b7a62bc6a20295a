import subprocess
import sys
from datetime import UTC, datetime
from io import BytesIO
from typing import get_args

import httpx2
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lunecut import Client, load_model
from lunecut.data.example import EXAMPLE_ROW, example_csv
from lunecut.errors import (
    Code,
    Conflict,
    Forbidden,
    InvalidInput,
    JobFailed,
    LunecutError,
    NotBetter,
    NotFound,
    Unavailable,
)
from tests.launch import ROOT
from tests.postgres import free_port
from tests.service import TINY, Server, new_name

TABLE = pd.read_csv(BytesIO(example_csv()))


def test_importing_it_loads_no_server_and_no_algorithm():
    statement = "from lunecut import Client; import sys; Client(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", statement], text=True).split())
    assert not loaded & {"numba", "scipy", "sklearn", "pandas", "pyarrow", "sqlalchemy", "starlette", "uvicorn"}


def test_the_commands_load_without_posix():
    statement = "import psutil, sys; sys.modules |= dict.fromkeys(['resource', 'fcntl', 'uvloop'])"
    subprocess.run([sys.executable, "-c", f"{statement}; import lunecut.cli; lunecut.Client()"], check=True)


def test_from_a_frame_through_a_review_to_predictions(service, capsys):
    name, table = new_name(), TABLE[:200]
    with Client(service.url, progress=True) as client:
        dataset = client.upload(table.set_index("customer_id"))
        assert (dataset.label, dataset.roles.id) == ("churned", "customer_id")
        pd.testing.assert_frame_equal(client.rows(dataset), table, check_dtype=False)
        report = client.edit(dataset, report_only=True)
        suspects = client.suspects(report)
        assert len(suspects) == report.flagged > 1
        assert suspects["months"].tolist() == table["months"][suspects["row"]].tolist()
        client.decide(report, "keep", id=suspects["id"][0])
        version = client.train(name, client.apply_review(report), max_steps=1)
        assert sum(step.rows for step in version.steps) == len(table) - report.flagged + 1
        assert version.steps[0].scorecard and client.evaluate(name, dataset).rows == len(table)
        labels = client.predict(name, table)["label"].tolist()
        assert labels == load_model(client.export(name)).predict(table).tolist()
    assert "100%" in capsys.readouterr().err


def test_every_form_of_rows_gets_the_same_answers_in_its_own_kind_of_frame(client, imported, tmp_path):
    rows = TABLE[::-100].astype({"months": "Int64", "contract": "category"})
    rows.iloc[0, rows.columns.get_loc("months")] = pd.NA
    answers = client.predict(imported, rows, probabilities=True, version="production")
    assert answers.index.equals(rows.index)
    assert list(answers) == ["label", "confidence", "step", "version", "probability_no", "probability_yes"]
    rows.to_csv(tmp_path / "rows.csv", index=False)
    mixed = rows.astype({"support_calls": object})
    mixed.iloc[1, mixed.columns.get_loc("support_calls")] = "NA"
    assert len(client.predict(imported, mixed)) == len(rows)
    for data, kind in (
        (pl.from_pandas(rows), pl.DataFrame),
        (pa.Table.from_pandas(rows, preserve_index=False), pa.Table),
        ([dict(row) for _, row in rows.iterrows()], pd.DataFrame),
        (rows[list(EXAMPLE_ROW)].to_numpy(), pd.DataFrame),
        (tmp_path / "rows.csv", pd.DataFrame),
        (BytesIO((tmp_path / "rows.csv").read_bytes()), pd.DataFrame),
    ):
        frame = client.predict(imported, data)
        assert type(frame) is kind and np.asarray(frame["confidence"]) == pytest.approx(answers["confidence"])
    with pytest.warns(UserWarning, match="1 in 'contract'"):
        client.predict(imported, [EXAMPLE_ROW | {"contract": "for life"}])
    [reasons] = client.explain(imported, [EXAMPLE_ROW])
    assert reasons.label == reasons["label"] == "yes" and reasons.features[0].feature in EXAMPLE_ROW
    assert [reasons.model_dump(exclude_unset=True)] == client.answer(imported, [EXAMPLE_ROW], explain=True).explanations


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_only_a_column_of_whole_numbers_comes_back_as_integers(service, library):
    with Client(service.url, frames=library) as client:
        rows = client.rows(client.upload(b"x,n,far,y\n1,3,1,a\n2.5,3,1e30,a\n8,5,2,b\n9,7,2,b\n"))
    assert type(rows).__module__.startswith(library)
    assert [str(np.asarray(rows[name]).tolist()) for name in ("x", "n", "far")] == [
        "[1.0, 2.5, 8.0, 9.0]",
        "[3, 3, 5, 7]",
        "[1.0, 1e+30, 2.0, 2.0]",
    ]


def test_the_log_comes_back_as_a_frame_and_as_a_dataset(client, imported):
    client.set_log(imported, keep_days=1)
    client.set_alias(imported, 1, shadow=2)
    rows, started = TABLE[:50], datetime.now(UTC)
    answers = client.predict(imported, rows.drop(columns="churned"))
    assert client.add_outcomes(imported, rows[["customer_id", "churned"]]).outcomes == 50
    logged = client.predictions(imported, since=started).sort_values("row")
    for own, expected in (("label", answers["label"]), ("outcome", rows["churned"]), ("id", rows["customer_id"])):
        assert logged[own].tolist() == expected.tolist()
    assert logged["months"].tolist() == rows["months"].tolist() and set(logged["shadow_version"]) == {2}
    assert logged["request_id"].str.startswith("r").all()  # so that no reader of the CSV takes one for a number
    assert client.performance(imported, version=1)[0].metrics.accuracy == np.mean(answers["label"] == rows["churned"])
    assert client.compare(imported, 2, since=started).rows == 50
    with pytest.raises(NotBetter):
        client.promote(imported, 2, if_better=True)
    assert client.erase(imported, rows["customer_id"][0]).predictions == 1
    assert client.predictions(imported, id=rows["customer_id"][0]).shape == (0, 9)
    assert client.dataset_from_log(imported).rows == 49


def test_a_service_that_sends_no_parquet_is_named(client):
    with pytest.raises(LunecutError, match="did not answer as this release"):
        client._transport.download("/models")


def test_a_refusal_raises_its_own_kind_of_error(client, imported):
    with pytest.raises(InvalidInput, match="no option 'lable'"):
        client.upload(TINY, lable="y")
    with pytest.raises(InvalidInput) as refusal:
        client.upload(TINY, label="z")
    assert "label" in refusal.value.options
    with pytest.raises(NotFound):
        client.model("absent")
    with pytest.raises(InvalidInput, match="letters"):
        client.delete_model(f"{imported}?x")
    with pytest.raises(InvalidInput, match="no name"):
        client.delete_model(f"{imported}/versions/2")
    with pytest.raises(Conflict):
        client.rollback(imported)
    with Client(f"http://127.0.0.1:{free_port()}", retry_seconds=0) as absent, pytest.raises(Unavailable):
        absent.models()


def test_a_refusal_has_the_code_that_the_docs_give_it(client, imported):
    def code_of(call, *arguments, **keywords):
        with pytest.raises(LunecutError) as refusal:
            call(imported, *arguments, **keywords)
        return refusal.value.code

    assert (code_of(client.log), code_of(client.alias, "staging"), code_of(client.version, 9)) == (
        "no_log",
        "no_alias",
        None,
    )
    assert code_of(client.promote, 2, if_version=3) == "alias_moved"
    client.set_log(imported)
    assert code_of(client.compare, 2) == code_of(client.promote, 2, if_better=True) == "no_shared_rows"
    assert client.promote(imported, 2, "staging").version == 2
    manual = (ROOT / "docs/http-api.md").read_text()
    assert [code for code in get_args(Code) if f"`{code}`" not in manual] == []


def lose_first_replies(client):
    """Each call reaches the service twice. Its first reply is cut off, and its second try meets a busy proxy."""
    send, tries = client._transport.http.request, {}

    def request(method, path, headers, **rest):
        tries[key] = tries.get(key := headers["Idempotency-Key"], 0) + 1
        if tries[key] == 2:
            return httpx2.Response(503, headers={"Retry-After": "0"}, request=httpx2.Request(method, client.url))
        reply = send(method, path, headers=headers, **rest)
        if tries[key] == 1:
            raise httpx2.ReadError("cut off")
        return reply

    client._transport.http.request = request


def test_a_lost_reply_never_does_the_work_twice(client, imported):
    name = new_name()
    for version in (2, 1):
        client.set_alias(imported, version)
    lose_first_replies(client)
    dataset = client.upload(BytesIO(TINY), name=name)
    assert [each.rows for each in client.datasets() if each.name == name] == [4]
    client.train(name, dataset)
    assert len(client.versions(name)) == 1
    assert client.rollback(imported).version == client.alias(imported).version == 2
    client.delete_model(name)


def test_waiting_raises_unless_the_job_succeeds(tmp_path, example_export):
    with (
        Server(f"sqlite:///{tmp_path}/db", "--no-jobs", api_keys="root", predict_keys="guest") as idle,
        Client(idle.url, "root") as client,
    ):
        idle.call("POST", "/models/old/import", example_export)
        with Client(idle.url, "guest") as guest, pytest.raises(Forbidden, match="may only predict"):
            guest.version("old")
        job = client.start_training("m", client.upload(TINY))
        with pytest.raises(TimeoutError, match="still queued"):
            client.wait(job, timeout=0.05)
        client.cancel(job)
        with pytest.raises(JobFailed, match="cancelled"):
            client.wait(job.id)
        lose_first_replies(client)
        with pytest.raises(Unavailable):  # its secret is lost, and another try could not bring it back
            client.create_key("app", "predict")
