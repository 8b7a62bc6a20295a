"""What a version learns from, what it asks of its callers, and what it says of both."""

from datetime import time

import numpy as np
import pandas as pd
import pytest

from lunecut import AsymmetricClassifier, Client, load_model
from lunecut.app.releases.aliases import set_alias
from lunecut.client.frames import opened
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.cells.schema import raw_matrix
from lunecut.data.files.reader import read_for_prediction
from lunecut.errors import Conflict
from lunecut.store.versions import read_omissions
from lunecut.wire.aliases import Target
from tests.data.files.samples import column, read
from tests.service import as_csv, eventually, new_name, open_database

N = 400


@pytest.fixture(scope="module")
def client(sqlite_server):
    with Client(sqlite_server.url, "", progress=False) as connected:
        yield connected


def trained(server, frame, name=None, **options):
    name = name or new_name()
    number = server.train(name, server.upload(as_csv(frame))["id"], **options)
    return name, server.call("GET", f"/models/{name}/versions/{number}")


def days(offsets):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(offsets, "D")


def test_a_prediction_needs_only_what_the_version_uses_and_a_promotion_minds_that(sqlite_server):
    server, x = sqlite_server, np.linspace(-1, 1, 60)
    frame = pd.DataFrame({"a": x, "b": 0.5, "note": "x", "mail": [f"u{n}@a.org" for n in range(60)], "y": x > 0})
    name, version = trained(server, frame.sample(frac=1, random_state=0), exclude=["note"])
    said = " ".join(version["notes"])
    assert version["needed"] == ["a"]
    assert all(part in said for part in ("(identifier): 'mail'", "(excluded): 'note'", "no use to any step: 'b'"))
    assert "It rests on 'a'." in version["warnings"][-1]

    trained(server, frame.assign(a=0.5, b=x).sample(frac=1, random_state=0), name, exclude=["note"])
    path, alias = f"/models/{name}/predict", f"/models/{name}/aliases/production"
    assert server.predict(name, [[1, None]])["labels"] == ["True"]
    for number in (2, 1):  # no caller has left a column out yet
        server.call("PUT", alias, {"version": number})
    assert server.predict(name, [{"a": 1}, {"a": -1, "b": 2}])["labels"] == ["True", "False"]
    assert server.call("POST", path, b"a\n1\n-1\n")["labels"] == ["True", "False"]
    tensor = {"name": "a", "shape": [2], "datatype": "FP64", "data": [1, -1]}
    outputs = server.http.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}).json()["outputs"]
    assert outputs[0]["data"] == ["True", "False"]
    model = load_model(server.send("GET", f"/models/{name}/versions/1/export", format="json").content)
    for rows in ([{"a": 1}], pd.DataFrame({"a": [1]}), {"a": [1]}):
        assert model.predict(rows).tolist() == ["True"]
    assert "no column 'a'" in server.refusal(422, "POST", path, {"rows": [{"b": 1}]})
    assert "needs 'b', which callers of version 1 leave out" in server.refusal(409, "PUT", alias, {"version": 2})


def test_any_process_knows_what_callers_left_out_of_a_file_or_of_a_later_row(server):
    x = np.random.default_rng(0).permutation(np.linspace(-1, 1, 60))
    name, _ = trained(server, pd.DataFrame({"a": x, "b": 0.5, "c": 0.5, "d": 0.5, "y": x > 0}))
    trained(server, pd.DataFrame({"a": 0.5, "b": x, "c": 0.5, "d": 0.5, "y": x > 0}), name)
    server.call("POST", f"/models/{name}/predict", b"a,c,d\n1,0,0\n-1,0,0\n")
    server.predict(name, [{"a": 1, "b": 1, "c": 1, "d": None}, {"a": 1, "b": 1, "d": 1}])
    with open_database(server.database_url) as database:
        eventually(lambda: sorted(database.read(read_omissions, name, 1)) == [1, 2])
        with pytest.raises(Conflict, match="needs 'b', which callers of version 1 leave out"):
            database.write(set_alias, name, "production", Target(version=2), False)
        server.call("PUT", f"/models/{name}/aliases/production", {"version": 2}, force=True)
        server.call("DELETE", f"/models/{name}/versions/1")
        assert not database.read(read_omissions, name, 1)


def test_a_last_purchase_counts_from_the_snapshot_in_years_to_come(sqlite_server):
    rng = np.random.default_rng(0)
    taken, idle = 30 * rng.integers(8, size=N), rng.integers(200, size=N)
    frame = pd.DataFrame({"last_purchase": days(taken - idle), "snapshot": days(taken), "left": idle > 100})
    name, version = trained(sqlite_server, frame)
    card = sqlite_server.send("GET", f"/models/{name}/versions/1/export", format="text").text
    assert "last_purchase (days before snapshot)" in card
    rows = [{"last_purchase": day, "snapshot": "2030-07-01"} for day in ("2030-06-20", "2030-01-10")]
    for sent in (rows, [list(row.values()) for row in rows], rows * 2000, [list(row.values()) for row in rows] * 2000):
        assert sqlite_server.predict(name, sent)["labels"] == ["False", "True"] * (len(sent) // 2)
    step = version["steps"][0]
    assert "days(snapshot - last_purchase)" in step["weights"][0]["text"]
    [share, *_] = sqlite_server.predict(name, rows[:1], explain=True)["explanations"][0]["features"]
    assert step["scorecard"][0]["unit"] == share["unit"] == "days before snapshot"
    assert share["value"] == 11

    fitted = AsymmetricClassifier().fit(frame.drop(columns="left"), frame["left"])
    assert fitted.predict(pd.DataFrame(rows)).tolist() == [False, True]


def test_rows_too_new_to_have_gone_bad_do_not_make_new_rows_safe(sqlite_server):
    rng = np.random.default_rng(0)
    day, debt = rng.integers(700, size=3 * N), rng.normal(size=3 * N).round(3)
    frame = pd.DataFrame(
        {"date": days(day), "debt": debt, "bad": (debt > 1) & (day < 450 + rng.integers(80, size=3 * N))}
    )
    name, version = trained(sqlite_server, frame)
    assert (version["metrics"], version["needed"]) == (None, ["debt"])
    assert "no time to turn out otherwise" in version["warnings"][0]
    assert sqlite_server.predict(name, [{"date": "2027-01-01", "debt": 2}])["labels"] == ["True"]


def test_a_version_no_better_than_chance_says_so(sqlite_server):
    rng = np.random.default_rng(0)
    _, version = trained(sqlite_server, pd.DataFrame({"x": rng.normal(size=100), "y": rng.integers(2, size=100)}))
    assert any("no better than chance" in warning for warning in version["warnings"])


def test_a_row_has_its_number_in_the_file_in_reports_rulings_and_edits(server):
    x = np.linspace(-1, 1, 100).round(3)
    labels = np.where(x > 0, "high", "low").astype(object)
    labels[:10], labels[90] = None, "low"
    dataset = server.upload(as_csv(pd.DataFrame({"x": x, "y": labels})))["id"]
    report = server.edit(dataset, report_only=True)["edit_id"]
    (found,) = server.items(f"/edits/{report}/rows")
    assert (found["row"], found["values"]["x"]) == (90, x[90])
    assert all(abs(neighbor["row"] - 90) < 9 for neighbor in found["neighbors"])
    server.call("POST", f"/edits/{report}/decisions", {"row": 99, "action": "remove"})
    direct = server.edit(dataset, decisions=[{"row": 90}, {"row": 99}])
    for result in (server.job(f"/edits/{report}/apply", {"undecided": "remove"}), direct):
        kept = [row["x"] for row in server.items(f"/datasets/{result['dataset_id']}/rows")]
        assert kept == np.delete(x, [*range(10), 90, 99]).tolist()
    job = server.call("POST", f"/datasets/{dataset}/edits", {"decisions": [{"row": 3}]}, wait=300)
    assert "Row 3 is not in the dataset" in str(job["error"])


LEVELS = np.random.default_rng(0).permutation(80) % 8
COLUMNS = {
    "period": pd.period_range("2023-01", periods=8, freq="M")[LEVELS],
    "interval": pd.cut(LEVELS, [-1, 1, 3, 5, 7]),
    "bare interval": pd.interval_range(0, 8)[LEVELS],
    "list": [["a", f"b{level}"] for level in LEVELS],
    "array": [np.array([1.0, level]) for level in LEVELS],
    "set": [{"a", f"b{level}"} for level in LEVELS],
    "time": [time(level, 30) for level in LEVELS],
    "duration": pd.to_timedelta(LEVELS, "h"),
    "zoned": pd.date_range("2024-01-01", periods=8, freq="h", tz="Asia/Tokyo")[LEVELS],
    "written date": [f"{13 + level}/01/2024" for level in LEVELS],
    "flag": pd.array(LEVELS > 3, "boolean"),
}


def test_a_frame_means_the_same_to_the_client_the_classifier_and_an_export(client):
    """Each door gives the same raw matrix, so every model gives the same answers."""
    frame, labels = pd.DataFrame(COLUMNS), LEVELS > 3
    frame.loc[0, ["period", "interval", "list", "time", "duration", "zoned", "flag"]] = None
    name = new_name()
    dataset = client.upload(frame.assign(y=labels))
    client.train(name, dataset, decision={"class": True, "threshold": 0.5})
    assert client.rows(dataset)["time"][1] == str(frame["time"][1])
    served = load_model(client.export(name, format="json"))
    fitted = load_model(AsymmetricClassifier().fit(frame, labels).model_.model_dump_json().encode())
    features = served.decision_list.features
    sent = read_for_prediction(as_sent(frame), features, None, ReadOptions(), TableLimits()).columns
    for raw in (fitted._raw(frame), served._raw(frame), served._raw(frame.to_dict("records"))):
        np.testing.assert_allclose(raw, raw_matrix(features, sent))
    assert served.unseen(frame) == {}
    assert client.predict(name, frame)["label"].tolist() == served.predict(frame).tolist()


def as_sent(frame):
    with opened(frame) as file:
        file.seek(0)
        return file.read()


@pytest.mark.parametrize("unit", ["Y", "Q", "M", "W", "D", "h"])
def test_periods_that_pandas_saved_are_their_first_moments(unit):
    periods = pd.period_range("2023-02-15", periods=3, freq=unit)
    table = read(pd.DataFrame({"x": periods, "y": ["a", "b", "a"]}).to_parquet())
    assert list(map(pd.Timestamp, column(table, "x"))) == periods.start_time.tolist()
