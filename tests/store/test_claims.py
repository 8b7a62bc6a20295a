from concurrent.futures import ThreadPoolExecutor

from lunecut.data.files.description import TableDescription
from lunecut.store import claims, datasets, jobs
from lunecut.store.migrate import migrate
from tests.service import open_database


def test_a_job_has_one_worker_and_a_worker_taken_for_dead_has_no_say(new_database):
    with open_database(new_database()) as database, ThreadPoolExecutor(6) as pool:
        migrate(database)
        description = TableDescription(rows=0, label="y", classes={}, columns=[])
        dataset_id = database.write(datasets.add_dataset, "empty", description, "", [])
        job_id = database.write(jobs.add_job, "edit", [dataset_id], None, {}, True, 1)
        attempts = list(pool.map(lambda worker: database.write(claims.claim, worker, job_id), "abcdef"))
        assert sorted(attempts, key=bool) == [None] * 5 + [1]
        frozen = "abcdef"[attempts.index(1)]

        assert database.write(claims.forget, set("abcdef") - {frozen}) == []
        assert database.write(claims.forget, [frozen]) == [job_id]
        assert database.write(claims.claim, "heir", job_id) == 2
        assert not database.write(claims.release, frozen, job_id)
        assert not database.write(claims.fail, frozen, job_id, "Its time is up.")
        assert database.read(claims.active_jobs) == [(job_id, "running", "heir", True)]
