import pytest

from tests.service import TINY, Server, new_name


@pytest.fixture(scope="module")
def idle(new_database):
    """A service with no worker, so that jobs stay queued."""
    with Server(new_database(), "--no-jobs", max_queued_jobs=2) as running:
        yield running


def test_a_job_is_accepted_and_then_waited_for(server):
    reply = server.send("POST", f"/datasets/{server.upload()['id']}/edits")
    assert reply.status_code == 202
    job = server.http.get(reply.headers["location"], params={"wait": 300}).json()
    assert (job["status"], job["progress"], job["attempts"], job["error"]) == ("succeeded", 1, 1, None)
    assert job in server.items("/jobs", status="succeeded")
    assert "already ended" in server.refusal(409, "POST", f"/jobs/{job['id']}/cancel")


def test_a_failed_job_says_why_and_stores_nothing(server):
    name, dataset_id = new_name(), server.upload(TINY)["id"]
    remove_all = {"decisions": [{"row": row} for row in range(4)], "keep_classes": False}
    job = server.call("POST", f"/datasets/{dataset_id}/edits", remove_all, wait=300)
    assert job["status"] == "failed" and "every row" in job["error"]
    assert server.items("/edits", source_id=dataset_id) == []
    server.call("DELETE", f"/datasets/{dataset_id}")
    server.refusal(404, "POST", f"/models/{name}/versions", {"dataset_id": dataset_id})


def test_a_queued_job_holds_its_dataset_until_it_is_cancelled(idle):
    dataset = f"/datasets/{idle.upload()['id']}"
    reply = idle.send("POST", f"{dataset}/edits", {}, wait=0.05)
    job = f"/jobs/{reply.json()['id']}"
    assert (reply.status_code, reply.json()["status"]) == (202, "queued")
    assert reply.json()["id"] in idle.refusal(409, "DELETE", dataset)
    assert "Cancel" in idle.refusal(409, "DELETE", job)
    assert idle.call("POST", f"{job}/cancel")["status"] == idle.call("POST", f"{job}/cancel")["status"] == "cancelled"
    idle.call("DELETE", dataset)
    idle.call("DELETE", job)
    idle.refusal(404, "GET", job)


def test_a_full_queue_refuses_new_jobs_but_not_retries(idle):
    path, key = f"/datasets/{idle.upload()['id']}/edits", {"Idempotency-Key": "first"}
    queued = [idle.call("POST", path, {}, key), idle.call("POST", path, {})]
    reply = idle.send("POST", path, {})
    assert reply.status_code == 429 and "retry-after" in reply.headers
    assert idle.call("POST", path, {}, key) == queued[0]
    for job in queued:
        idle.call("POST", f"/jobs/{job['id']}/cancel")


def test_deleting_a_model_cancels_its_trainings(idle, example_export):
    idle.call("POST", "/models/doomed/import", example_export)
    request = {"dataset_id": idle.upload()["id"]}
    doomed, other = (idle.call("POST", f"/models/{name}/versions", request)["id"] for name in ("doomed", "other"))
    idle.call("DELETE", "/models/doomed")
    job = idle.call("GET", f"/jobs/{doomed}")
    assert (job["status"], job["error"]) == ("cancelled", "The model was deleted.")
    assert idle.call("POST", f"/jobs/{other}/cancel")["error"] is None
    idle.refusal(404, "DELETE", "/models/doomed")
