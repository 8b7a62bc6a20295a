import csv
import io
from pathlib import Path

from sqlalchemy import make_url

from tests.service import new_name

# Two clusters on a line, and row 2 carries the other's label.
LINE = b"x,label\n" + b"".join(b"%.1f,%c\n" % (x + 0.5, label) for x, label in enumerate(b"aabaaabbbbbb"))


def test_the_literal_vote_reports_the_outvoted_row(server):
    source = server.upload(LINE)
    result = server.edit(source["id"], rule="vote")
    (flagged,) = server.items(f"/edits/{result['edit_id']}/rows")
    assert (flagged["row"], flagged["label"], flagged["suggested"], flagged["votes"]) == (2, "b", "a", {"a": 2})
    assert flagged["values"] == {"x": 2.5, "label": "b"}
    assert sorted(neighbor["row"] for neighbor in flagged["neighbors"]) == [1, 3]
    report = server.call("GET", f"/edits/{result['edit_id']}")
    assert (report["flagged"], report["source_id"], report["dataset_id"]) == (1, source["id"], result["dataset_id"])
    assert server.items("/edits", source_id=source["id"]) == [report]
    assert server.call("GET", f"/datasets/{result['dataset_id']}")["classes"] == {"a": 5, "b": 6}
    assert server.call("GET", f"/datasets/{source['id']}") == source


def test_the_report_pages_by_suspicion_and_downloads(server):
    source = server.upload()
    result = server.edit(source["id"])
    path = f"/edits/{result['edit_id']}/rows"
    flagged, rows = server.items(path, limit=17), server.items(f"/datasets/{source['id']}/rows", limit=1000)
    assert 40 < len(flagged) == result["flagged"] < 130
    assert [item["score"] for item in flagged] == sorted((item["score"] for item in flagged), reverse=True)
    assert all(item["values"] == rows[item["row"]] for item in flagged)
    download = csv.DictReader(io.StringIO(server.send("GET", path, headers={"Accept": "text/csv"}).text))
    assert [(int(row["row"]), row["customer_id"]) for row in download] == [
        (item["row"], item["values"]["customer_id"]) for item in flagged
    ]


def test_an_edit_that_flags_nothing_has_an_empty_report(server):
    result = server.edit(server.upload(LINE.replace(b"2.5,b", b"2.5,a"))["id"], rule="vote")
    path = f"/edits/{result['edit_id']}/rows"
    assert server.items(path) == []
    assert len(server.send("GET", path, headers={"Accept": "text/csv"}).text.splitlines()) == 1


def test_the_user_has_the_last_word(server):
    source = server.upload(LINE)
    result = server.edit(source["id"], decisions=[{"row": 0}, {"row": 2, "label": "a"}])
    assert "".join(row["label"] for row in server.items(f"/datasets/{result['dataset_id']}/rows")) == "aaaaabbbbbb"
    path = f"/datasets/{source['id']}/edits"
    assert "no row 99" in server.refusal(422, "POST", path, {"decisions": [{"row": 99}]})
    assert "'b', 'a'" in server.refusal(422, "POST", path, {"decisions": [{"row": 0, "label": "c"}]})


def test_bad_options_are_refused_before_a_job_starts(server):
    path = f"/datasets/{server.upload(LINE)['id']}/edits"
    assert "beta" in server.refusal(422, "POST", path, {"rule": "vote", "beta": 0})
    assert "betta" in server.refusal(422, "POST", path, {"betta": 1})
    assert "JSON" in server.refusal(422, "POST", path, b'{"beta": NaN}')
    assert "JSON" in server.refusal(422, "POST", path, b"[" * 100_000)


def test_deleting_a_dataset_removes_its_rows_but_not_its_versions(server):
    secret = "zq7" + new_name()
    source = server.upload(LINE.replace(b"x,", b"note,x,").replace(b"\n", f"\n{secret},".encode(), 12))
    result, name = server.edit(source["id"], rule="vote"), new_name()
    server.train(name, source["id"], exclude=["note"])
    for dataset_id in (source["id"], result["dataset_id"]):
        server.call("DELETE", f"/datasets/{dataset_id}")
        server.refusal(404, "GET", f"/datasets/{dataset_id}/rows")
    assert server.items(f"/edits/{result['edit_id']}/rows") == []
    assert server.call("GET", f"/edits/{result['edit_id']}")["source_id"] is None
    assert server.predict(name, [[11]])["labels"] == ["b"]
    assert server.call("GET", f"/models/{name}/versions/1")["lineage"]["dataset_digest"] == source["digest"]
    if (url := make_url(server.database_url)).get_backend_name() == "sqlite":
        assert not any(secret.encode() in path.read_bytes() for path in Path(url.database).parent.iterdir())
    server.call("DELETE", f"/edits/{result['edit_id']}")
    server.refusal(404, "GET", f"/edits/{result['edit_id']}")
