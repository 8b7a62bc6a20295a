"""The labels are coin flips, or change over time, so any figure that flatters stands out."""

import numpy as np
import pandas as pd
import pytest

from lunecut.store.schema import DatasetRow
from tests.service import as_csv, new_name, open_database

pytestmark = pytest.mark.one_database


def coin_flips(jitter, seed=0, subjects=60):
    rng = np.random.default_rng(seed)
    of_row = rng.permutation(np.arange(subjects).repeat(4))
    points = rng.normal(size=(subjects, 5))[of_row] + jitter * rng.normal(size=(len(of_row), 5))
    frame = pd.DataFrame(points.round(3), columns=list("abcde"))
    return frame.assign(patient_id=100 * seed + of_row, label=rng.choice(["heads", "tails"], subjects)[of_row])


def trained(server, dataset_id, **options):
    name = new_name()
    return server.call("GET", f"/models/{name}/versions/{server.train(name, dataset_id, **options)}")


def test_copies_are_cross_validated_together(server):
    version = trained(server, server.upload(as_csv(coin_flips(0).drop(columns="patient_id")))["id"])
    metrics, interval = version["metrics"], version["metrics"]["intervals"]["accuracy"]
    assert (version["scoring"]["method"], metrics["rows"]) == ("cross_validation", 240)
    assert interval["low"] < metrics["accuracy"] < 0.7 and interval["high"] - interval["low"] > 0.2


def test_a_group_outlasts_an_edit_and_is_not_needed_to_predict(server):
    upload = server.upload(as_csv(coin_flips(0.01)))
    edited = server.edit(upload["id"], decisions=[{"row": 0}])["dataset_id"]
    assert server.call("GET", f"/datasets/{edited}")["roles"] == {"id": None, "group": "patient_id", "time": None}
    version = trained(server, edited)
    assert version["scoring"]["group"] == "patient_id" and version["metrics"]["accuracy"] < 0.7
    assert len(server.predict(version["model"], [dict.fromkeys("abcde", 0)])["labels"]) == 1


def test_a_dataset_stored_without_roles_is_scored_by_group_and_still_fits_its_versions(server):
    dataset_id = server.upload(as_csv(coin_flips(0.01)), numeric="patient_id")["id"]
    earlier = trained(server, dataset_id)
    with open_database(server.database_url) as database, database.writing() as session:
        row = session.get(DatasetRow, dataset_id)
        row.description = {key: value for key, value in row.description.items() if key not in ("roles", "options")}
    version = trained(server, dataset_id)
    assert [feature["name"] for feature in version["features"]] == list("abcde")
    assert version["scoring"]["group"] == "patient_id" and version["metrics"]["accuracy"] < 0.7
    assert earlier["features"][-1]["name"] == "patient_id"
    assert server.call("POST", f"/models/{earlier['model']}/versions/1/evaluate", {"dataset_id": dataset_id})["rows"]


def test_the_latest_rows_show_a_rule_that_has_turned(server):
    rng = np.random.default_rng(0)
    days, x = rng.permutation(300), rng.normal(size=300)
    frame = pd.DataFrame({"sold_on": np.datetime64("2024-01-01") + days, "x": x, "label": (x > 0) ^ (days >= 240)})
    version = trained(server, server.upload(as_csv(frame))["id"], exclude=["sold_on"])
    assert (version["scoring"]["method"], version["scoring"]["time"]) == ("latest_rows", "sold_on")
    assert version["metrics"]["rows"] == 60 and version["metrics"]["accuracy"] < 0.1


def test_a_long_table_is_scored_once(server):
    x = np.random.default_rng(0).normal(size=2005)
    version = trained(server, server.upload(as_csv(pd.DataFrame({"x": x, "label": x > 0})))["id"])
    assert version["scoring"]["method"] == "random_rows"
    assert version["metrics"]["rows"] == pytest.approx(2005 / 5, abs=60)  # each row draws its own lot


@pytest.mark.parametrize("tie", ["copies", "group"])
def test_validation_rows_that_training_saw_are_left_out(server, tie):
    old, new = coin_flips(0.01), coin_flips(0.01, seed=1, subjects=10)
    if tie == "copies":
        old, new = (frame.drop(columns="patient_id") for frame in (old, new))
    earlier = server.upload(as_csv(old))["id"]
    repeated = old[:100] if tie == "copies" else old[:100].assign(a=old.a + 0.001)
    mixed, fresh = (server.upload(as_csv(rows), like=earlier)["id"] for rows in (pd.concat([repeated, new]), new))
    version = trained(server, earlier, validation_dataset_id=mixed)
    assert (version["scored_on"], version["scoring"]["seen_rows"]) == ("validation", 100)
    assert "100 of the 140 validation rows" in " ".join(version["warnings"])
    evaluated = server.call("POST", f"/models/{version['model']}/versions/1/evaluate", {"dataset_id": fresh})
    assert version["metrics"] == evaluated


def test_the_training_rows_are_no_validation(server):
    dataset_id = server.upload(as_csv(coin_flips(0).drop(columns="patient_id")))["id"]
    version = trained(server, dataset_id, validation_dataset_id=dataset_id)
    assert version["scored_on"] == "held_out" and version["metrics"]["accuracy"] < 0.7
    assert "240 of the 240 validation rows" in " ".join(version["warnings"])
