"""Training on several datasets at once."""

import numpy as np
import pandas as pd
import pytest

from lunecut.app.jobs.submission import start_training
from lunecut.errors import Conflict
from lunecut.store.datasets import delete_dataset
from lunecut.wire.models import TrainRequest
from tests.service import as_csv, new_name, open_database


def month(number, rows=100):
    rng = np.random.default_rng(number)
    frame = pd.DataFrame({"x": rng.normal(size=rows).round(3), "plan": rng.choice(["basic", "plus"], rows)})
    return frame.assign(label=np.where(frame.x + 0.3 * rng.normal(size=rows) > 0, "yes", "no"))


def trained(server, *dataset_ids, **options):
    name = new_name()
    server.job(f"/models/{name}/versions", {"dataset_ids": dataset_ids, **options})
    return server.call("GET", f"/models/{name}/versions/1")


@pytest.mark.one_database
def test_two_files_give_the_model_of_one_however_they_are_spelled(server):
    first, second = month(1), month(2).assign(plan=lambda frame: frame.plan.replace("plus", "gold"))
    whole = trained(server, server.upload(as_csv(pd.concat([first, second])))["id"])
    retyped = second.assign(label=second.label.str.upper(), plan=second.plan.replace("basic", "Basic"))
    ids = [server.upload(as_csv(rows), label="label")["id"] for rows in (first, retyped[["label", "plan", "x"]])]
    joint = trained(server, *ids)
    for part in ("features", "classes", "steps"):
        assert joint[part] == whole[part]
    lineage = joint["lineage"]
    assert [one["dataset_id"] for one in (lineage, *lineage["further_datasets"])] == ids


@pytest.mark.one_database
def test_each_datasets_edits_are_replayed_and_the_latest_rows_are_scored(server):
    frames = [
        month(n, rows).assign(sold_on=np.datetime64(f"2024-0{n}-01") + np.arange(rows) % 28)
        for n, rows in ((1, 160), (2, 40))
    ]
    uploads = [server.upload(as_csv(frame), label="label")["id"] for frame in frames]
    edited = [server.edit(one, decisions=[{"row": 0}, {"row": 5}])["dataset_id"] for one in uploads]
    version = trained(server, *reversed(edited))
    assert sum(step["rows"] for step in version["steps"]) == 196
    assert (version["scored_on"], version["scoring"]["method"]) == ("held_out", "latest_rows")
    support = {one["label"]: one["support"] for one in version["metrics"]["classes"]}
    assert support == frames[1].label.value_counts().to_dict()
    assert version["lineage"]["further_datasets"][0]["edits"][0]["flagged"] == 2
    both = {"dataset_ids": [uploads[0], edited[0]]}
    assert "same upload" in server.refusal(422, "POST", f"/models/{new_name()}/versions", both)
    server.call("DELETE", f"/datasets/{uploads[0]}")
    assert trained(server, *reversed(edited))["scored_on"] == "held_out_edited"


@pytest.mark.one_database
def test_a_customer_of_two_months_is_on_one_side_of_the_split(server):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(80, 5)), columns=list("abcde")).assign(who=[f"c{n}" for n in range(80)])
    people["label"] = rng.choice(["heads", "tails"], 80)
    ids = [server.upload(as_csv(people.assign(a=people.a + n / 1000)), id="who")["id"] for n in range(4)]
    interval = trained(server, *ids)["metrics"]["intervals"]["accuracy"]
    assert interval["low"] < 0.55 and interval["high"] - interval["low"] > 0.17


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (month(2).drop(columns="plan"), "'plan' is absent"),
        (month(2).assign(plan=np.arange(100) % 7 / 2), "'plan' is numeric"),
    ],
)
@pytest.mark.one_database
def test_a_column_that_differs_is_refused_until_it_is_excluded(server, other, cause):
    ids = [server.upload(as_csv(rows))["id"] for rows in (month(1), other)]
    assert cause in server.refusal(422, "POST", f"/models/{new_name()}/versions", {"dataset_ids": ids})
    assert [feature["name"] for feature in trained(server, *ids, exclude=["plan"])["features"]] == ["x"]


def test_a_queued_job_holds_every_dataset_and_upload(server):
    uploads = [server.upload(as_csv(month(number)))["id"] for number in (1, 2)]
    edited = server.edit(uploads[1], decisions=[{"row": 0}])["dataset_id"]
    with open_database(server.database_url) as database:
        for dataset_id in (*uploads, edited):
            with pytest.raises(Conflict, match="needs this dataset"), database.writing() as session:
                start_training(session, new_name(), TrainRequest(dataset_ids=[uploads[0], edited]), 100)
                delete_dataset(session, dataset_id)


def test_unclear_requests_are_refused(server):
    one, path = server.upload(as_csv(month(1)))["id"], f"/models/{new_name()}/versions"
    for asked in ({}, {"dataset_ids": []}, {"dataset_id": one, "dataset_ids": [one]}, {"dataset_ids": [one, one]}):
        assert "dataset_id" in server.refusal(422, "POST", path, asked)
    other = server.upload(as_csv(month(2)), label="plan")["id"]
    assert "The label of" in server.refusal(422, "POST", path, {"dataset_ids": [one, other]})
