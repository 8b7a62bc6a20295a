"""Named keys: their roles, their reach, and the record of what they did."""

import re
from hashlib import sha256

import pytest
from sqlalchemy import select

from lunecut.data.example import EXAMPLE_ROW, example_csv
from lunecut.store.schema import KeyRow
from tests.service import TINY, Server, eventually, new_name, open_database

FORTY_ROWS = b"\n".join(example_csv().splitlines()[:41])


@pytest.fixture(scope="module")
def closed(new_database):
    with Server(new_database(), api_keys="root") as running:
        yield running


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def key(server, role, name=None, **limits):
    return bearer(server.call("POST", "/keys", {"name": name or new_name(), "role": role, **limits})["secret"])


def routes(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    return [(method.upper(), path, each) for path, operations in paths.items() for method, each in operations.items()]


@pytest.fixture(scope="module")
def theirs(closed):
    """Another team's things, by the collection that each is in."""
    dataset_id = closed.upload(FORTY_ROWS, name="theirs.csv")["id"]
    edit_id = closed.edit(dataset_id)["edit_id"]
    closed.train("theirs", dataset_id)
    return {"datasets": dataset_id, "edits": edit_id, "jobs": closed.items("/jobs")[0]["id"]}


def test_no_route_lets_a_limited_key_at_another_teams_things(closed, theirs):
    ours = key(closed, "write", models=["ours*", "Theirs"], datasets=["ours*", "THEIRS*", "%"])
    before = closed.items("/audit")
    for method, path, operation in routes(closed):
        collection = next((name for name in theirs if f"/{name}/{{id}}" in path), None)
        url = path.format_map({"id": theirs.get(collection), "name": "theirs", "alias": "production", "version": 1})
        example = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
        reply = closed.http.request(method, url, headers=ours, json=example)
        if "{" in path:
            assert reply.status_code == (404 if collection else 403), (method, path, reply.text)
        else:
            assert not any(each in reply.text for each in ("theirs", *theirs.values())), (method, path)
    assert closed.items("/audit") == before


def test_an_id_in_a_query_body_or_form_reaches_no_further(closed, theirs, example_export):
    ours, name = key(closed, "write", models=["*"]), new_name()
    own, other = closed.call("POST", "/datasets", FORTY_ROWS, ours)["id"], theirs["datasets"]
    for _ in range(2):
        closed.call("POST", f"/models/{name}/import", example_export, ours)
    for method, path, body, query in (
        ("POST", "/datasets", FORTY_ROWS, {"like": other}),
        ("POST", "/datasets", FORTY_ROWS, {"replaces": other}),
        ("POST", f"/datasets/{own}/edits", {"decisions": [{"row": 1}], "edit_id": theirs["edits"]}, {}),
        ("GET", f"/datasets/{own}/plot", None, {"edit_id": theirs["edits"]}),
        ("POST", f"/models/{name}/versions", {"dataset_id": other}, {}),
        ("POST", f"/models/{name}/versions", {"dataset_id": own, "validation_dataset_id": other}, {}),
        ("POST", f"/models/{name}/versions", {"dataset_id": own, "selection_dataset_id": other}, {}),
        ("POST", f"/models/{name}/versions/1/evaluate", {"dataset_id": other}, {}),
        ("GET", f"/models/{name}/versions/1/plot", None, {"dataset_id": other}),
        ("POST", f"/models/{name}/versions", {"dataset_ids": [own, other]}, {}),
        ("GET", f"/models/{name}/comparison", None, {"challenger": 2, "dataset_id": other}),
        ("GET", f"/models/{name}/versions/1/drift", None, {"dataset_id": other}),
        ("GET", f"/models/{name}/versions/1/decisions", None, {"dataset_id": other}),
    ):
        assert re.match("There is no (dataset|edit)", closed.refusal(404, method, path, body, ours, **query))
    form = closed.http.post("/api/v1/datasets", files={"file": FORTY_ROWS}, data={"like": other}, headers=ours)
    assert form.status_code == 404
    closed.call("POST", "/models/theirs/import", example_export)
    more = closed.call("POST", "/datasets", b"\n".join(example_csv().splitlines()[:42]), ours)["id"]
    path, asked = "/models/theirs/comparison", {"challenger": 2, "dataset_id": more}
    assert re.search("trained on 4[01] of these 41", closed.refusal(422, "GET", path, **asked))
    closed.call("DELETE", f"/datasets/{own}")  # a copy of the training table, which the key may read
    assert "cannot read it" in closed.refusal(409, "GET", path, None, ours, **asked)
    assert closed.call("GET", path, None, ours, **asked, assume_new=True)["seen_rows"] == 0
    plot = "/models/theirs/versions/1/plot"
    assert closed.call("GET", plot)["rows"] and not closed.call("GET", plot, None, ours)["rows"]


def test_a_team_works_within_its_reach_and_each_write_bears_its_name(closed, theirs):
    ours = key(closed, "write", "team", models=["ours*"], datasets=["given*"])
    given = closed.upload(FORTY_ROWS, name="given.csv")["id"]
    uploaded = closed.call("POST", "/datasets", TINY, ours)
    job = closed.call("POST", f"/datasets/{given}/edits", {}, ours, wait=300)
    edit_id, cleaned = job["result"]["edit_id"], job["result"]["dataset_id"]
    closed.call("POST", "/models/ours-1/versions", {"dataset_id": cleaned}, ours, wait=300)
    closed.call("PUT", "/models/ours-1/aliases/staging", {"version": 1}, ours)
    closed.call("POST", "/models/ours-1/predict", {"rows": [EXAMPLE_ROW]}, ours)
    decision = closed.call("POST", f"/edits/{edit_id}/decisions", {"row": 0, "action": "keep"}, ours)

    def listed(path):
        return closed.call("GET", path, None, ours)["items"]

    assert {each["id"]: each["author"] for each in listed("/datasets")} == {
        given: "LUNECUT_API_KEYS:1",
        uploaded["id"]: "team",
        cleaned: "team",
    }
    assert [model["name"] for model in listed("/models")] == ["ours-1"]
    histories = (f"/models/ours-1/aliases/{alias}/history" for alias in ("production", "staging"))
    written = [each for path in ("/jobs", "/edits", "/models/ours-1/versions", *histories) for each in listed(path)]
    assert [each["author"] for each in (*written, decision)] == ["team"] * 7

    closed.call("DELETE", f"/datasets/{given}", None, ours)
    closed.call("DELETE", "/models/ours-1", None, ours | {"X-Request-ID": "last"})
    trail = closed.items("/audit", author="team", limit=2)
    assert [each["method"] for each in trail] == ["DELETE", "DELETE", "POST", "PUT", "POST", "POST", "POST"]
    assert (trail[0]["path"], trail[0]["request_id"]) == ("/api/v1/models/ours-1", "last")


def test_a_key_that_lists_only_an_edited_dataset_trains_on_it(closed):
    upload = closed.upload(FORTY_ROWS)["id"]
    job = closed.call("POST", f"/datasets/{upload}/edits", {"decisions": [{"row": 1}]}, wait=300)
    edited, name = job["result"]["dataset_id"], new_name()
    ours = key(closed, "write", models=[name], datasets=[edited])
    assert closed.call("POST", f"/models/{name}/versions", {"dataset_id": edited}, ours, wait=300)["result"]
    closed.refusal(404, "GET", f"/datasets/{upload}/rows", None, ours)


def test_a_key_learns_who_it_is_and_that_it_was_revoked(closed):
    ours = key(closed, "predict", "short-lived", models=["ours*"])
    own = {"name": "short-lived", "role": "predict", "models": ["ours*"], "datasets": []}
    assert closed.call("GET", "/whoami", None, ours) == own
    assert closed.call("GET", "/whoami") == {"name": "LUNECUT_API_KEYS:1", "role": "admin"} | dict.fromkeys(
        ("models", "datasets")
    )
    closed.call("DELETE", "/keys/short-lived")
    replies = (closed.send("GET", "/whoami", None, headers) for headers in (ours, bearer("wrong")))
    assert [(reply.status_code, reply.json().get("code")) for reply in replies] == [(401, "key_revoked"), (401, None)]


def test_each_role_adds_to_the_one_before(closed):
    names = dict.fromkeys(("id", "name", "alias"), "absent") | {"version": 1}
    calls, allowed = [route[:2] for route in routes(closed)], {}
    for role in ("predict", "read", "review", "write", "admin"):
        headers = key(closed, role)
        replies = {call: closed.http.request(call[0], call[1].format_map(names), headers=headers) for call in calls}
        allowed[role] = {call for call, reply in replies.items() if reply.status_code != 403}
    assert allowed["predict"] < allowed["read"] < allowed["review"] < allowed["write"] < allowed["admin"] == set(calls)
    sent = {path.rsplit("/")[-1] for method, path in allowed["read"] if method != "GET"}
    assert sent <= {"predict", "infer", "evaluate", "compare"}
    assert allowed["review"] - allowed["read"] == {
        ("POST", "/api/v1/edits/{id}/decisions"),
        ("PUT", "/api/v1/edits/{id}/review"),
    }
    kept = {"/api/v1/keys", "/api/v1/keys/{name}", "/api/v1/audit", "/metrics"}
    assert {path for _, path in allowed["admin"] - allowed["write"]} == kept


def test_only_a_hash_is_kept_and_a_name_is_used_once(closed):
    secret = closed.call("POST", "/keys", {"name": "once", "role": "read"})["secret"]
    with open_database(closed.database_url) as database, database.reading() as session:
        stored = session.execute(select(KeyRow.__table__).where(KeyRow.name == "once")).one()
    assert stored.digest == sha256(secret.encode()).digest()
    closed.refusal(404, "GET", f"/datasets/{secret}")
    closed.call("DELETE", "/keys/once")
    assert secret not in f"{stored} {closed.items('/keys', limit=2)} {closed.log}"
    closed.refusal(401, "GET", "/models", None, bearer(secret))
    assert "taken" in closed.refusal(409, "POST", "/keys", {"name": "once", "role": "read"})
    assert "whole service" in closed.refusal(422, "POST", "/keys", {"name": "x", "role": "admin", "models": ["a"]})


def test_the_first_key_closes_every_replica_and_nobody_is_locked_out(tmp_path):
    url = f"sqlite:///{tmp_path}/db"
    with Server(url, "--no-jobs") as one, Server(url, "--no-jobs") as other:
        assert "admin first" in one.refusal(409, "POST", "/keys", {"name": "app", "role": "predict"})
        one.http.headers.update(key(one, "admin", "first"))
        eventually(lambda: other.send("GET", "/models").status_code == 401)
        app = key(one, "predict", "app")
        eventually(lambda: other.send("GET", "/models", None, app).is_success)
        one.call("DELETE", "/keys/app")
        eventually(lambda: other.send("GET", "/models", None, app).status_code == 401)
        assert "last key" in one.refusal(409, "DELETE", "/keys/first")
