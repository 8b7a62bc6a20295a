import pytest

from tests.service import new_name

pytestmark = pytest.mark.one_database


def test_a_dataset_is_drawn_with_its_edit_until_it_is_deleted(server):
    dataset, other = server.upload()["id"], server.upload()["id"]
    edit = server.edit(dataset)["edit_id"]
    path = f"/datasets/{dataset}/plot"
    gabriel, sparse = (server.call("GET", path, edit_id=edit, beta=beta) for beta in (1, 2))
    assert set(map(tuple, sparse["edges"])) < set(map(tuple, gabriel["edges"]))
    flagged = [(gabriel["rows"][place], gabriel["labels"][place]) for place in gabriel["flagged"]]
    assert flagged == [(row["row"], row["label"]) for row in server.items(f"/edits/{edit}/rows")]

    assert "both x and y" in server.refusal(422, "GET", path, x="months")
    assert "customer_id" in server.refusal(422, "GET", path, x="months", y="customer_id")
    assert "another dataset" in server.refusal(422, "GET", f"/datasets/{other}/plot", edit_id=edit)
    server.call("DELETE", f"/datasets/{dataset}")
    server.refusal(404, "GET", path, edit_id=edit)


def test_a_version_is_drawn_on_its_own_rows_on_others_or_on_none(server):
    name, dataset = new_name(), server.upload()["id"]
    path = f"/models/{name}/versions/{server.train(name, dataset)}/plot"
    rows = server.send("GET", f"/datasets/{dataset}/rows", headers={"Accept": "text/csv"}).content
    claims = server.call("POST", f"/models/{name}/predict", rows)["steps"]
    assert server.call("GET", path)["claims"] == claims

    server.call("DELETE", f"/datasets/{dataset}")
    assert server.call("GET", path)["rows"] == []
    server.refusal(404, "GET", path, dataset_id=dataset)
    assert server.call("GET", path, dataset_id=server.upload()["id"])["claims"] == claims
    assert "months" in server.refusal(422, "GET", path, dataset_id=server.upload(ignored="months")["id"])
