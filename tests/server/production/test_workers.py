"""Workers that die, and jobs that must be stopped."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from lunecut.data.example import EXAMPLE_ROW
from lunecut.store.schema import JobRow
from tests.server.production.processes import has_exited, is_idle, job_process, job_processes
from tests.service import TINY, Process, Server, eventually, new_name, open_database

# For a worker that runs alone: any other that missed a beat is dead.
IMPATIENT = {"worker_silence_seconds": 0.01, "job_attempts": 2}
HASTY = {
    "app.jobs.worker.BEAT_SECONDS": 0.1,
    "app.jobs.worker.PASS_AFTER_SECONDS": 0,
    "app.jobs.worker.SMALL_JOB_SECONDS": 0,
    "app.jobs.supervisor.RETRY_SECONDS": 0,
}


@pytest.fixture(scope="module")
def api(new_database):
    with Server(new_database(), "--no-jobs") as running:
        yield running


@pytest.fixture(scope="module")
def endless(api):
    """A training request that would take many minutes: the strict method on coin flips."""
    rng = np.random.default_rng(0)
    lines = (",".join([*map(str, row), rng.choice(["a", "b"])]) for row in rng.normal(size=(30_000, 10)).round(4))
    return {
        "dataset_id": api.upload("\n".join(["a,b,c,d,e,f,g,h,i,j,label", *lines]).encode())["id"],
        "strategy": "strict",
    }


@contextmanager
def ready_worker(api, **settings):
    with Process(api.database_url, "worker", constants=HASTY, **settings) as worker:
        eventually(lambda: "Worker ready" in worker.log)
        yield worker


def start(api, name, request):
    path = f"/jobs/{api.call('POST', f'/models/{name}/versions', request)['id']}"
    wait_for(api, path, status="running")
    return path


def wait_for(api, path, **fields):
    eventually(lambda: fields.items() <= api.call("GET", path).items())


@pytest.mark.one_database
def test_a_killed_workers_job_is_finished_once_by_another(api):
    name, request = new_name(), {"dataset_id": api.upload(TINY)["id"]}
    with ready_worker(api, **IMPATIENT) as doomed:
        child = job_process(doomed)
        child.suspend()  # so that the job cannot end before the kill
        path = start(api, name, request)
        doomed.kill()
        child.kill()
    with ready_worker(api, **IMPATIENT):
        job = api.call("GET", path, wait=300)
    assert (job["status"], job["attempts"]) == ("succeeded", 2)
    assert [version["version"] for version in api.items(f"/models/{name}/versions")] == [1]


@pytest.mark.one_database
def test_a_job_that_keeps_killing_its_worker_fails_with_a_reason(api, endless):
    with ready_worker(api, is_forked=False, **IMPATIENT) as worker:
        path = start(api, new_name(), endless)
        job_process(worker).kill()
        wait_for(api, path, attempts=2)
        child = job_process(worker)
        worker.kill()
        eventually(lambda: has_exited(child))
    with ready_worker(api, **IMPATIENT):
        job = api.call("GET", path, wait=300)
    assert job["status"] == "failed" and "2 tries" in job["error"] and "memory" in job["error"]


@pytest.mark.one_database
def test_cancel_and_sigterm_free_the_cpu_and_a_time_limit_ends_a_job(api, endless):
    with ready_worker(api) as worker:
        child, path = job_process(worker), start(api, new_name(), endless)
        api.call("POST", f"{path}/cancel")
        eventually(lambda: is_idle(child))
        path = start(api, new_name(), endless)
        worker.process.terminate()
        assert worker.exit_code() == 0
    wait_for(api, path, status="queued", attempts=0)
    with ready_worker(api, job_seconds=0.01):
        job = api.call("GET", path, wait=300)
    assert job["status"] == "failed" and "LUNECUT_JOB_SECONDS" in job["error"]


@pytest.mark.one_database
def test_an_invalid_job_fails_and_small_ones_pass_a_large_one(api, endless):
    name, small = new_name(), {"dataset_id": api.upload(TINY)["id"]}
    invalid = api.call("POST", f"/models/{name}/versions", small)["id"]
    with open_database(api.database_url) as database, database.writing() as session:
        session.get(JobRow, invalid).options = small | {"novelty": 1}
    large, misjudged = (api.call("POST", f"/models/{name}/versions", endless)["id"] for _ in range(2))
    with open_database(api.database_url) as database, database.writing() as session:
        session.get(JobRow, misjudged).is_small = True
    with ready_worker(api) as worker:
        wait_for(api, f"/jobs/{misjudged}", status="running")
        assert api.train(new_name(), **small) == 1
        wait_for(api, f"/jobs/{large}", status="running", attempts=1)
        wait_for(api, f"/jobs/{misjudged}", status="queued", attempts=0)
        failed = api.call("GET", f"/jobs/{invalid}")
        assert failed["status"] == "failed" and "There is no option 'novelty'" in failed["error"]

        api.call("DELETE", f"/models/{name}")
        assert [job["status"] for job in api.items("/jobs") if job["model"] == name] == ["cancelled"] * 2 + ["failed"]
        eventually(lambda: all(map(is_idle, job_processes(worker))))
        assert '"ERROR"' not in worker.log
    api.refusal(404, "GET", f"/models/{name}")


def test_a_job_whose_result_the_database_refuses_fails_in_the_end(postgres_url):
    full_disk = """
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON edits EXECUTE FUNCTION refuse()
    """
    with (
        Server(postgres_url, "--no-jobs") as server,
        ready_worker(server),
        open_database(postgres_url) as database,
    ):
        database.write(lambda session: session.connection().exec_driver_sql(full_disk))
        dataset = server.upload(TINY)
        job = server.call("POST", f"/datasets/{dataset['id']}/edits", {}, wait=300)
        assert job["status"] == "failed" and "disk space" in job["error"]
        assert server.items("/datasets") == [dataset]


def test_twenty_trainings_at_once_get_twenty_numbers(api):
    name, request = new_name(), {"dataset_id": api.upload(TINY)["id"]}

    def train(number):
        key = {"Idempotency-Key": f"{name}-{number % 20}"}  # four are sent twice
        return api.call("POST", f"/models/{name}/versions", request, key, wait=300)["result"]["version"]

    with ready_worker(api), ready_worker(api), ThreadPoolExecutor(24) as pool:
        numbers = list(pool.map(train, range(24)))
    assert sorted(numbers[:20]) == list(range(1, 21)) and numbers[20:] == numbers[:4]
    assert api.call("GET", f"/models/{name}")["versions"] == 20


@pytest.mark.one_database
def test_whatever_got_a_2xx_survives_kill_9_of_the_whole_service(new_database, example_export):
    url = new_database()
    with Server(url, "--no-jobs", is_forked=False) as doomed:
        dataset = doomed.upload(TINY)
        for _ in range(2):
            doomed.call("POST", "/models/m/import", example_export)
        doomed.call("PUT", "/models/m/aliases/production", {"version": 2})
        job = doomed.call("POST", "/models/m/versions", {"dataset_id": dataset["id"]})
        children = psutil.Process(doomed.process.pid).children(recursive=True)
        doomed.process.kill()
        eventually(lambda: all(map(has_exited, children)))
    with Server(url) as restarted:
        assert restarted.items("/datasets") == [dataset]
        assert restarted.predict("m", [EXAMPLE_ROW])["version"] == 2
        assert restarted.call("GET", f"/jobs/{job['id']}", wait=300)["result"]["version"] == 3
