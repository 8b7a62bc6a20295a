"""An outcome belongs to a prediction: by its time, or by the order in which things happened."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.app.prediction_log.accounts import accounts, as_rows
from tests.service import as_csv, new_name

COLUMNS = ["member", "status"]


def snapshot(month, members=60):
    """The same members in each month."""
    random = np.random.default_rng(month)
    visits = random.normal(size=members).round(2)
    stays = random.random(members) < 1 / (1 + np.exp(-2 * visits))
    columns = {"member": [f"M{number}" for number in range(members)], "month": f"15/{month:02}/2024", "visits": visits}
    return pd.DataFrame(columns | {"status": np.where(stays, "stays", "leaves")})


class Model:
    def __init__(self, server, export):
        self.server, self.path = server, f"/models/{new_name()}"
        server.call("POST", f"{self.path}/import", export)
        server.call("PUT", f"{self.path}/log", {})

    def predict(self, *tables):
        """The time of the last request."""
        for table in tables:
            self.server.call("POST", f"{self.path}/predict", as_rows(table))
        return self.server.call("GET", f"{self.path}/predictions", limit=1)["items"][0]["time"]

    def send(self, table, **query):
        return self.server.call("POST", f"{self.path}/outcomes", as_csv(table), **query)

    def refusal(self, table, **query):
        before = self.outcomes(), self.server.call("GET", f"{self.path}/log")["outcomes"]
        message = self.server.refusal(422, "POST", f"{self.path}/outcomes", as_csv(table), **query)
        assert (self.outcomes(), self.server.call("GET", f"{self.path}/log")["outcomes"]) == before
        return message

    def entries(self):
        entries = self.server.items(f"{self.path}/predictions", limit=1000)
        return sorted(entries, key=lambda entry: (entry["time"], entry["row"]))

    def outcomes(self):
        return [entry["outcome"] for entry in self.entries()]

    def dataset(self):
        made = self.server.call("POST", f"{self.path}/log/dataset", {})
        return pd.DataFrame(self.server.items(f"/datasets/{made['id']}/rows", limit=1000))


def truth(*tables):
    return [label for table in tables for label in table["status"]]


def flipped(table):
    return table.assign(status=np.where(table["status"] == "stays", "leaves", "stays"))


@pytest.fixture
def dated(server, trained_export):
    table = pd.concat(map(snapshot, (1, 2, 3)))
    return Model(server, trained_export("members by month", as_csv(table), {"id": "member", "time": "month"}))


@pytest.fixture
def undated(server, trained_export):
    table = snapshot(1, 200).drop(columns="month")
    return Model(server, trained_export("members", as_csv(table), {"id": "member"}))


@pytest.fixture(params=["dated", "undated"])
def either(request, server):
    return request.getfixturevalue(request.param)


APRIL, MAY, JUNE = map(snapshot, (4, 5, 6))


def test_outcomes_that_follow_each_month_stay_with_it(either):
    for table in (APRIL, MAY):
        either.predict(table, table)  # a retry is the same look
        assert either.send(table[COLUMNS])["matched"] == 60
        either.send(table[COLUMNS])
    either.predict(JUNE)
    assert either.outcomes() == truth(APRIL, APRIL, MAY, MAY) + [None] * 60
    columns = ["member", "visits", "status"]
    assert either.dataset()[columns].equals(pd.concat([APRIL, MAY], ignore_index=True)[columns])


def test_outcomes_that_name_their_month_come_in_any_order_and_can_be_corrected(dated):
    assert dated.send(JUNE)["unmatched"] == 60
    dated.predict(pd.concat([APRIL, MAY]), JUNE)
    dated.send(pd.concat([MAY, flipped(APRIL)]).assign(month=["2024-05-15"] * 60 + ["2024-04-15"] * 60))
    dated.send(APRIL.rename(columns={"month": "Month"}))
    assert dated.outcomes() == truth(APRIL, MAY, JUNE)
    assert dated.dataset()["month"].value_counts().to_dict() == {f"2024-0{month}-15": 60 for month in (4, 5, 6)}


def test_an_outcome_that_could_mean_two_months_is_refused_with_the_ways_to_tell(either):
    either.predict(APRIL)
    second = either.predict(MAY)
    assert all(word in either.refusal(APRIL[COLUMNS]) for word in ("'M0' (and 59 more)", "since=", "applies_to"))
    either.send(APRIL[COLUMNS], until=second)
    either.send(MAY[COLUMNS])
    either.refusal(flipped(MAY)[COLUMNS])  # a correction, but of which month?
    either.send(flipped(MAY)[COLUMNS], applies_to="latest")
    assert either.outcomes() == truth(APRIL, flipped(MAY))
    either.predict(JUNE)
    either.refusal(pd.concat([MAY, JUNE])[COLUMNS])
    either.send(JUNE[COLUMNS], applies_to="all")
    assert either.outcomes() == truth(JUNE, JUNE, JUNE)


def test_a_month_that_got_no_outcomes_is_passed_over(either):
    either.predict(APRIL, MAY)
    either.send(MAY[COLUMNS], applies_to="latest")
    either.predict(JUNE)
    either.send(JUNE[COLUMNS])
    assert either.outcomes() == [None] * 60 + truth(MAY, JUNE)


def test_a_dataset_has_no_cell_from_after_the_outcome(dated):
    dated.predict(APRIL)
    dated.send(flipped(APRIL))
    dated.predict(APRIL.assign(visits=99))
    dated.send(APRIL)
    assert dated.outcomes() == truth(APRIL, APRIL)
    assert dated.dataset()[["visits", "status"]].equals(APRIL[["visits", "status"]])


def test_an_outcome_of_a_member_who_was_not_scored_is_not_next_months(dated):
    dated.predict(APRIL[:40])
    taken = dated.send(APRIL[COLUMNS])
    assert (taken["outcomes"], taken["matched"], taken["unmatched"]) == (60, 40, 20)
    dated.predict(MAY)
    assert dated.outcomes() == truth(APRIL[:40]) + [None] * 60


def test_nor_is_it_once_the_log_shows_that_members_come_back(undated):
    for table in (APRIL[:40], MAY[:40]):
        undated.predict(table)
        undated.send(table[COLUMNS])
    undated.predict(JUNE[:40])
    undated.send(JUNE[COLUMNS])
    undated.predict(snapshot(7))
    assert undated.outcomes()[120:] == [None] * 60


def test_the_rows_of_a_group_are_one_witness_in_every_body_form(server, trained_export):
    table = snapshot(1, 400).drop(columns="month").assign(shop=[f"S{row % 20}" for row in range(400)])
    export = trained_export("members in shops", as_csv(table), {"label": "status", "id": "member", "group": "shop"})
    widths = []
    for body in (as_rows(table.drop(columns="shop")), as_rows(table), as_csv(table)):
        model = Model(server, export)
        server.call("POST", f"{model.path}/predict", body)
        given = table.assign(status=[entry["label"] for entry in model.entries()])
        model.send(given.where(given["shop"] > "S13", flipped(given), axis=0)[COLUMNS])  # some shops are all wrong
        interval = server.items(f"{model.path}/performance")[0]["metrics"]["intervals"]["accuracy"]
        widths.append(interval["high"] - interval["low"])
    assert widths[1] == widths[2] > 2 * widths[0]


def test_an_early_outcome_waits_for_one_prediction_and_makes_no_training_row(undated):
    undated.send(APRIL[COLUMNS].assign(member=APRIL["member"].str.lower()))
    undated.predict(APRIL)
    undated.predict(MAY)
    assert undated.outcomes() == truth(APRIL) + [None] * 60
    assert "after" in undated.server.refusal(422, "POST", f"{undated.path}/log/dataset")


def test_a_month_that_callers_do_not_send_leaves_the_order_to_decide(server, trained_export):
    table, reading = as_csv(pd.concat(map(snapshot, (1, 2, 3)))), {"id": "member", "time": "month"}
    model = Model(server, trained_export("members, month excluded", table, reading, exclude=["month"]))
    model.predict(APRIL.drop(columns="month"))
    assert "'month'" in model.refusal(pd.concat([APRIL, MAY]))
    model.send(APRIL)
    assert model.outcomes() == truth(APRIL)


def test_a_team_that_sends_only_corrections_says_that_the_rest_was_right(either):
    either.predict(APRIL)
    given = [entry["label"] for entry in either.entries()]
    corrections = APRIL.loc[APRIL["status"] != given, COLUMNS]
    either.send(corrections)
    assert "rest_was_right" in either.server.items(f"{either.path}/performance")[0]["warning"]
    second = either.predict(MAY)
    assert "until=" in either.refusal(corrections, rest_was_right=True, applies_to="latest")
    assert "'X'" in either.refusal(corrections.assign(member="X"), rest_was_right=True, until=second)
    assert either.send(corrections, rest_was_right=True, until=second)["confirmed"] == 60 - len(corrections)
    assert either.outcomes() == truth(APRIL) + [None] * 60
    taken = either.server.call("POST", f"{either.path}/outcomes", b"", rest_was_right=True, since=second)
    assert (taken["outcomes"], taken["confirmed"], len(either.dataset())) == (0, 60, 120)
    (item,) = either.server.items(f"{either.path}/performance")
    assert item["metrics"]["accuracy"] == 1 - len(corrections) / 120 and item["warning"] is None


def test_corrections_that_name_their_month_confirm_that_month_alone(dated):
    dated.predict(APRIL, MAY)
    assert dated.send(flipped(APRIL)[:5], rest_was_right=True)["confirmed"] == 55
    assert dated.outcomes()[:5] == truth(flipped(APRIL)[:5]) and dated.outcomes().count(None) == 60


@pytest.mark.parametrize("kept", [["member", "label", "confidence", "step", "version"], ["member", "label"]])
def test_the_models_own_answers_are_not_taken_for_the_truth(undated, kept):
    body = as_csv(APRIL.drop(columns=["status", "month"]))
    reply = undated.server.send("POST", f"{undated.path}/predict", body, {"Accept": "text/csv"}).content
    answers = pd.read_csv(io.BytesIO(reply))[kept]
    assert "'actual'" in undated.refusal(answers.assign(actual=APRIL["status"]))
    undated.send(answers.assign(actual=flipped(APRIL)["status"]), label="actual")
    undated.send(answers.assign(outcome=APRIL["status"]))
    assert undated.outcomes() == truth(APRIL)


def test_a_time_without_dashes_is_a_date(undated):
    undated.predict(APRIL)
    assert undated.server.items(f"{undated.path}/performance", since="20990101") == []
    assert undated.server.items(f"{undated.path}/performance", until="20990101")[0]["answered"] == 60
    assert "2025-01-31" in undated.server.refusal(422, "GET", f"{undated.path}/performance", since="202401")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"account,status\nN1,bad\n,good\n", "Line 3"),
        (b"account,status\nN1,yes\nN2,no\n", "'good'"),
        (b"account,amount,day\nN1,1,2\nN2,3,4\n", "label="),
        (b"account,label,confidence\nN1,bad,0.7\n", "own answers"),
    ],
)
def test_bad_outcomes_are_refused_whole(server, logged, content, cause):
    assert cause in server.refusal(422, "POST", f"{logged}/outcomes", content)
    assert server.call("GET", f"{logged}/log")["outcomes"] == 0


def test_a_log_without_an_id_column_says_what_that_rules_out(server, logged, example_export):
    model = new_name()
    server.call("POST", f"/models/{model}/import", json.loads(example_export) | {"about": {}})
    assert "outcomes" in server.call("PUT", f"/models/{model}/log", {})["warning"]
    assert "id=" in server.refusal(409, "POST", f"/models/{model}/outcomes", b"id,label\n1,yes\n")
    assert [server.call("GET", f"{logged}/log")[name] for name in ("warning", "id_column")] == [None, "account"]


def test_a_trial_is_kept_from_the_log(server, logged):
    server.call("POST", f"{logged}/predict", as_rows(accounts(2, seed=0)), log=False)
    server.call("POST", f"{logged}/predict", as_csv(accounts(2, seed=0)), log=False)
    assert server.call("GET", f"{logged}/log")["predictions"] == 0


def test_a_correction_that_comes_after_the_next_month_was_scored_is_not_taken_for_that_months(either):
    either.predict(APRIL)
    either.send(APRIL[COLUMNS])
    second = either.predict(MAY)
    assert "correction" in either.refusal(flipped(APRIL)[COLUMNS][:5])
    either.send(flipped(APRIL)[COLUMNS][:5], until=second)
    either.send(MAY[COLUMNS])
    assert either.outcomes() == truth(flipped(APRIL)[:5], APRIL[5:], MAY)


def test_nor_is_last_months_file_if_it_is_sent_again(dated):
    dated.predict(APRIL)
    dated.send(APRIL[COLUMNS])
    dated.predict(MAY)
    assert "repeat" in dated.refusal(APRIL[COLUMNS])
    dated.send(APRIL[COLUMNS], applies_to="latest")
    assert dated.outcomes() == truth(APRIL, APRIL)


def test_nor_is_a_file_that_mixes_corrections_with_repeats(either):
    either.predict(APRIL)
    either.send(APRIL[COLUMNS])
    second, corrected = either.predict(MAY), pd.concat([flipped(APRIL)[:6], APRIL[6:]])
    for rows in (corrected, corrected[3:9]):
        assert "correction or a repeat" in either.refusal(rows[COLUMNS])
    either.send(corrected[COLUMNS], until=second)
    assert either.outcomes() == truth(corrected) + [None] * 60


def test_a_member_who_is_scored_alone_may_change_from_month_to_month(either):
    for table in (APRIL[:1].assign(status="stays"), MAY[:1].assign(status="leaves")):
        either.predict(table)
        either.send(table[COLUMNS])
    assert either.outcomes() == ["stays", "leaves"]
