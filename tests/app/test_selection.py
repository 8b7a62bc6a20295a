"""`selection="validation"` with a stored dataset as its rows."""

import pandas as pd
import pytest

from lunecut.app.jobs.submission import start_training
from lunecut.app.releases.fresh_rows import fresh_rows
from lunecut.errors import Conflict
from lunecut.store.datasets import delete_dataset, get_dataset
from lunecut.store.versions import read_about, read_definition
from lunecut.wire.models import TrainRequest
from tests.app.test_scoring import coin_flips, trained
from tests.service import as_csv, new_name, open_database

pytestmark = pytest.mark.one_database

CHOOSING = {"strategy": "strict", "selection": "validation"}


@pytest.fixture(scope="module")
def line(server):
    return server.upload(as_csv(pd.DataFrame({"x": [0.1, 1.1, 2.1, 3.1, 4.1, 5.1], "label": list("aababb")})))["id"]


def rows_like(server, like, **columns):
    return server.upload(as_csv(pd.DataFrame(columns)), **{"like": like} if like else {})["id"]


def test_the_dataset_chooses_the_class(server, line):
    for labels, first in (("aab", "b"), ("bba", "a")):  # no hyperplane claims these, which is an error for their class
        chooser = rows_like(server, line, x=[2.4, 2.5, 2.6], label=list(labels))
        version = trained(server, line, selection_dataset_id=chooser, **CHOOSING)
        assert version["steps"][0]["label"] == first
        assert version["lineage"]["selection_dataset"]["dataset_id"] == chooser


def test_rows_that_chose_are_left_out_of_scores(server):
    old, choosing, new = (coin_flips(0.01, seed, subjects=10) for seed in range(3))
    first = server.upload(as_csv(old))["id"]
    related = pd.concat([choosing[:20], choosing[20:].assign(a=choosing.a + 0.001), new])
    chooser, later = (server.upload(as_csv(rows), like=first)["id"] for rows in (choosing, related))
    version = trained(server, first, selection_dataset_id=chooser, validation_dataset_id=later, **CHOOSING)
    assert (version["scoring"]["seen_rows"], version["metrics"]["rows"]) == (40, 40)
    with open_database(server.database_url) as database, database.reading() as session:  # as a comparison finds them
        stored = read_definition(session, version["model"], 1), read_about(session, version["model"], 1)
        rows = fresh_rows(session, get_dataset(session, later), [stored])
    assert rows.seen == 40 and rows.table.by_name["a"] == pytest.approx(new.a.to_numpy())


def test_a_dataset_that_cannot_be_used_is_refused(server, line):
    for chooser, options, cause in (
        (line, {}, "Only the strict strategy"),
        (line, {"strategy": "strict"}, "Only the strict strategy"),
        (
            rows_like(server, None, z=[0.5, 1.5], label=["a", "b"]),
            CHOOSING,
            "selection_dataset_id: Column 'x' is absent",
        ),
        (rows_like(server, line, x=[0.5, 1.5], label=["a", "c"]), CHOOSING, "'c' is not a class"),
    ):
        asked = {"dataset_id": line, "selection_dataset_id": chooser, **options}
        assert cause in server.refusal(422, "POST", f"/models/{new_name()}/versions", asked)


def test_a_queued_job_holds_the_dataset(server, line):
    chooser = rows_like(server, line, x=[0.5, 1.5], label=["a", "b"])
    request = TrainRequest(dataset_id=line, selection_dataset_id=chooser, **CHOOSING)
    with (
        open_database(server.database_url) as database,
        pytest.raises(Conflict, match="needs this dataset"),
        database.writing() as session,
    ):
        start_training(session, new_name(), request, 100)
        delete_dataset(session, chooser)
