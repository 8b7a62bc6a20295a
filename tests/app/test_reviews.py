import csv
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tests.service import new_name

CSV = {"Accept": "text/csv"}
ROWS, FLIPPED = 2500, [10, 300, 1100, 1500, 2200, 2400]


def tickets():
    """Three runs on a line, long enough for several parts. The vote flags the flipped rows and no others."""
    labels = np.repeat(["low", "mid", "top"], [1000, 1000, 500])
    labels[FLIPPED] = ["mid", "top", "low", "low", "mid", "low"]
    lines = (f"T{ROWS - row:04},{np.sqrt(row + 1):.5f},{label}\n" for row, label in enumerate(labels))
    return ("ticket_id,size,grade\n" + "".join(lines)).encode()


class Reviewing:
    def __init__(self, server, content, rule="vote", **query):
        self.server, self.source = server, server.upload(content, **query)
        self.result = server.edit(self.source["id"], rule=rule, report_only=True)
        self.path = f"/edits/{self.result['edit_id']}"

    def decide(self, **decision):
        return self.server.call("POST", f"{self.path}/decisions", decision)

    def refusal(self, status, **decision):
        return self.server.refusal(status, "POST", f"{self.path}/decisions", decision)

    def rows(self, **query):
        return [item["row"] for item in self.server.items(f"{self.path}/rows", **query)]

    def apply(self, **options):
        return self.server.job(f"{self.path}/apply", options)

    def state(self):
        return self.server.call("GET", f"{self.path}/review")


@pytest.fixture
def review(server):
    return Reviewing(server, tickets(), id="ticket_id")


def download(server, path, **query):
    return list(csv.DictReader(io.StringIO(server.send("GET", path, headers=CSV, **query).text)))


def test_a_report_alone_ranks_every_row(server, review):
    assert review.result["dataset_id"] is None and server.items("/datasets")[0] == review.source
    table = server.items(f"/datasets/{review.source['id']}/rows", limit=1000)
    ranked = server.items(f"{review.path}/rows", scope="all", limit=1000)
    assert sorted(item["row"] for item in ranked) == list(range(ROWS))
    assert [item["row"] for item in ranked if item["flagged"]] == review.rows() == [item["row"] for item in ranked[:6]]
    assert sorted(review.rows()) == FLIPPED
    scores = [item["score"] for item in ranked]
    assert scores == sorted(scores, reverse=True) and scores[6] > 0
    assert all(item["suggested"] != item["label"] for item in ranked)

    for sort in ("row", "id", "label"):
        expected = sorted((item for item in ranked if item["label"] != "low" or sort != "id"), key=lambda i: i[sort])
        found = server.items(f"{review.path}/rows", scope="all", sort=sort, limit=700)
        assert [item for item in found if item["label"] != "low" or sort != "id"] == expected
        assert all(item["values"] == table[item["row"]] and item["id"] == item["values"]["ticket_id"] for item in found)
    assert review.rows(sort="row", reverse=True, limit=4) == FLIPPED[::-1]
    assert review.rows(label="low", sort="row") == [1100, 1500, 2400]
    assert review.rows(label="low", suggested="top") == [2400]
    assert review.rows(id="T0001", row=7, sort="row") == [7, 2499]
    assert "'low'" in server.refusal(422, "GET", f"{review.path}/rows", label="lo")
    assert [int(row["row"]) for row in download(server, f"{review.path}/rows", scope="all", sort="row")] == [
        *range(ROWS)
    ]


def test_a_page_does_not_shift_when_earlier_rows_are_decided(server, review):
    query = {"decision": "undecided", "sort": "row", "limit": 2}
    first = server.call("GET", f"{review.path}/rows", **query)
    for item in first["items"]:
        review.decide(row=item["row"], action="remove")
    second = server.call("GET", f"{review.path}/rows", cursor=first["next"], **query)
    assert ([item["row"] for item in second["items"]], second["total"], second["before"]) == (FLIPPED[2:4], 4, 0)


def test_decisions_make_the_dataset_once_and_download_by_id(server, review):
    review.decide(id="T2490", action="keep", note="=checked")
    review.decide(row=300, action="relabel")
    review.decide(row=1100, action="relabel", label="odd", new_class=True)
    review.decide(row=5, action="relabel", label="odd")
    review.decide(row=6, action="remove", note="a test ticket")
    review.decide(row=1500, action="undecided", note="ask the desk")
    counts = {"left": 3, "kept": 1, "removed": 1, "relabeled": 3, "new_classes": ["odd"], "applied": None}
    assert review.state().items() >= counts.items()
    assert review.rows(scope="all", decision="relabel", sort="row") == [5, 300, 1100]
    assert review.rows(decision="undecided", sort="row") == [1500, 2200, 2400]

    changes = download(server, f"{review.path}/changes")
    assert {row["ticket_id"]: (row["action"], row["new_label"], row["by"], row["note"]) for row in changes} == {
        "T2200": ("relabel", "low", "decision", ""),
        "T1400": ("relabel", "odd", "decision", ""),
        "T2495": ("relabel", "odd", "decision", ""),
        "T2494": ("remove", "", "decision", "a test ticket"),
        "T1000": ("remove", "", "rule", "ask the desk"),
        "T0300": ("remove", "", "rule", ""),
        "T0100": ("remove", "", "rule", ""),
    }
    assert len(server.items(f"{review.path}/changes", undecided="keep", limit=3)) == 4

    with ThreadPoolExecutor(3) as pool:
        result, *others = pool.map(lambda _: review.apply(), range(3))
    assert others == [result, result] and review.apply() == result
    dataset = server.call("GET", f"/datasets/{result['dataset_id']}")
    assert (dataset["rows"], dataset["classes"]["odd"], dataset["edits"][0]["reviewed"]) == (ROWS - 4, 2, 5)
    labels = {row["ticket_id"]: row["grade"] for row in download(server, f"/datasets/{dataset['id']}/rows")}
    assert all(labels.get(row["ticket_id"], "") == row["new_label"] for row in changes) and labels["T2490"] == "mid"

    review.decide(row=2200, action="keep")
    state = review.state()
    assert (state["applied"]["dataset_id"], state["applied"]["review"]["revision"], state["revision"]) == (
        dataset["id"],
        6,
        7,
    )
    record = download(server, f"/edits/{result['edit_id']}/changes")
    assert sorted(map(str, record)) == sorted(map(str, changes))
    assert review.apply()["dataset_id"] != dataset["id"]


def test_two_reviewers_do_not_overwrite_each_other_unseen(server, review):
    def send(action):
        return server.send("POST", f"{review.path}/decisions", {"row": 10, "action": action})

    with ThreadPoolExecutor(3) as pool:
        replies = sorted(pool.map(send, ["keep", "remove", "relabel"]), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [200, 409, 409]
    first = replies[0].json()
    assert send(first["action"]).json() == first
    undone = review.decide(row=10, action="undecided", replaces=first["revision"])
    assert review.state()["left"] == 6
    last = review.decide(row=10, action="remove")
    assert "meanwhile" in review.refusal(409, row=10, action="keep", replaces=first["revision"])
    assert server.items(f"{review.path}/decisions", row=10) == [last, undone, first]


def test_decisions_that_cannot_be_meant_are_refused(server, review):
    assert "no row 2500" in review.refusal(404, row=ROWS, action="keep")
    assert "row 3 with the id" in review.refusal(404, row=3, id="T0001", action="keep")
    assert "Name the row" in review.refusal(422, action="keep")
    assert "new_class" in review.refusal(422, row=3, action="relabel", label="odd")
    assert "spelling" in review.refusal(422, row=3, action="relabel", label="Top", new_class=True)
    assert "spaces" in review.refusal(422, row=3, action="relabel", label=" ", new_class=True)
    assert "keep it" in review.refusal(422, row=3, action="relabel", label="low")
    twins = Reviewing(server, b"key,x,y\n7,1,a\n7,2,a\n8,8,b\n9,9,b\n", id="key")
    assert "2 rows" in twins.refusal(422, id=7, action="keep")
    assert twins.decide(id=7, row=1, action="keep")["id"] == "7"
    assert review.state()["revision"] == 0


def test_row_numbers_are_refused_for_the_dataset_that_their_report_made(server, review):
    made, decisions = review.apply()["dataset_id"], [{"row": 300, "label": "low"}]
    path = f"/datasets/{made}/edits"
    assert "other rows" in server.refusal(422, "POST", path, {"decisions": decisions})
    named = {"decisions": decisions, "edit_id": review.result["edit_id"]}
    assert review.source["id"] in server.refusal(422, "POST", path, named)
    assert server.edit(review.source["id"], **named)["flagged"] == 1


def test_decisions_outlive_a_report_and_go_with_their_dataset(server, review):
    decision = review.decide(row=10, action="remove")
    other = server.edit(review.source["id"], rule="vote", beta=2, report_only=True)["edit_id"]
    server.call("DELETE", review.path)
    assert server.items(f"/edits/{other}/rows", row=10)[0]["decision"] == decision
    server.call("DELETE", f"/datasets/{review.source['id']}")
    assert server.items(f"/edits/{other}/changes") == []
    server.refusal(409, "GET", f"/edits/{other}/decisions")


def test_a_confirmed_row_is_not_flagged_again(server, review):
    def flagged_ids(dataset_id):
        edit_id = server.edit(dataset_id, rule="vote", report_only=True)["edit_id"]
        return {item["id"] for item in server.items(f"/edits/{edit_id}/rows")}

    others = flagged_ids(review.source["id"]) - {"T1400"}
    review.decide(id="T1400", action="keep")
    assert flagged_ids(review.source["id"]) == others
    review.decide(row=0, action="remove")
    review.decide(row=700, action="relabel", label="top")
    assert flagged_ids(review.apply(undecided="keep")["dataset_id"]) == others


@pytest.mark.one_database
def test_training_replays_a_review_with_a_new_class(server):
    review, name = Reviewing(server, None), new_name()
    for row in range(8):
        review.decide(row=row, action="relabel", label="paused", new_class=True)
    review.decide(row=review.rows()[0], action="keep")
    server.train(name, review.apply()["dataset_id"], max_steps=2)
    version = server.call("GET", f"/models/{name}/versions/1")
    assert (version["classes"], version["scored_on"]) == (["no", "paused", "yes"], "held_out")
    assert version["lineage"]["edits"][0]["options"]["rule"] == "vote"


def overlapping():
    """Two classes that overlap, with labels moved near their border, where the default rule flags too few."""
    random = np.random.default_rng(0)
    truth = random.integers(2, size=800)
    sizes = random.normal(3 * truth, 1)
    is_wrong = (np.abs(sizes - 1.5) < 1.5) & (random.random(800) < 0.25)
    labels = np.array(["low", "top"])[truth ^ is_wrong]
    lines = (f"K{row:03},{size:.4f},{label}\n" for row, (size, label) in enumerate(zip(sizes, labels, strict=True)))
    return ("key,size,grade\n" + "".join(lines)).encode(), is_wrong


def test_answers_teach_the_report_its_changes_and_the_dataset(server):
    content, is_wrong = overlapping()
    review = Reviewing(server, content, rule="auto", id="key")
    before, untaught = review.state(), review.rows()
    assert (before["estimate"]["answers"], before["estimate"]["low"]) == (0, 0)
    first = server.call("GET", f"{review.path}/rows", scope="all", limit=100)
    for _ in range(3):
        for item in server.call("GET", f"{review.path}/questions")["items"]:
            assert item["decision"] is None and item["values"]["key"] == item["id"]
            review.decide(row=item["row"], action="relabel" if is_wrong[item["row"]] else "keep")

    state, ranked = review.state(), server.items(f"{review.path}/rows", scope="all", limit=1000)
    assert state["estimate"]["answers"] == 30 and state["estimate"]["low"] < is_wrong.mean() < state["estimate"]["high"]
    assert [item["row"] for item in ranked if item["flagged"]] == review.rows() and len(review.rows()) == state[
        "flagged"
    ]
    assert review.rows(scope="unflagged", limit=1000) == [item["row"] for item in ranked[state["flagged"] :]]
    scores = [item["score"] for item in ranked if not item["decision"]]
    assert scores == sorted(scores, reverse=True)
    rest = server.call("GET", f"{review.path}/rows", scope="all", limit=1000, cursor=first["next"])
    assert sorted(item["row"] for item in first["items"] + rest["items"]) == list(range(800))

    changed = [item["row"] for item in server.items(f"{review.path}/changes")]
    assert len(changed) == state["left"] + state["relabeled"]
    assert f1_score(is_wrong, np.isin(range(800), changed)) > f1_score(is_wrong, np.isin(range(800), untaught)) + 0.1
    plot = server.call("GET", f"/datasets/{review.source['id']}/plot", edit_id=review.result["edit_id"])
    assert sorted(plot["rows"][place] for place in plot["flagged"]) == sorted(review.rows())
    result = review.apply()
    assert sorted(item["row"] for item in server.items(f"/edits/{result['edit_id']}/changes")) == sorted(changed)
    server.train(new_name(), result["dataset_id"], max_steps=1)

    # A later report leaves the kept rows alone, and still learns from them.
    later = f"/edits/{server.edit(review.source['id'], report_only=True)['edit_id']}"
    assert server.call("GET", f"{later}/review")["estimate"]["share"] == pytest.approx(state["estimate"]["share"], 0.05)


def test_the_choice_for_undecided_rows_belongs_to_the_review(server, review):
    assert (review.state()["undecided"], review.state()["estimate"]) == ("remove", None)
    review.decide(row=10, action="remove")
    review.decide(row=300, action="undecided", note="ask the desk")
    assert sorted(item["row"] for item in server.items(f"{review.path}/questions")) == FLIPPED[2:]
    assert server.call("PUT", f"{review.path}/review", {"undecided": "keep"})["undecided"] == "keep"
    assert [item["row"] for item in server.items(f"{review.path}/changes")] == [10]
    assert "meanwhile" in server.refusal(409, "POST", f"{review.path}/apply", {"revision": 1})
    assert review.apply(revision=2)["flagged"] == 1


def test_a_row_is_found_by_part_of_its_id_or_another_spelling(review):
    assert review.rows(search="t249", sort="row") == list(range(1, 11))
    assert review.rows(id="t0001") == [2499] and review.decide(id=" t0001", action="keep")["id"] == "T0001"
