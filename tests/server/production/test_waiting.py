"""Small work passes large work, and work that nobody waits for ends."""

import asyncio
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import numpy as np
import pytest

from lunecut.core.processes import ProcessPool
from lunecut.serving.outages import Outages
from tests.server.production.processes import job_processes, suspended, temporary_files
from tests.service import PATIENCE, TINY, Server, eventually

NUMBERS = np.random.default_rng(0).random(5000).tolist()
LARGE = "\n".join(["x,y", *(f"{number},{'ab'[number > 0.5]}" for number in NUMBERS * 110)]).encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("waiting")


@pytest.fixture(scope="module")
def api(folder):
    # A writer that is held up hangs, and a deletion does not wait for the tidying after it.
    constants = {"store.sqlite.LOCK_SECONDS": 2 * PATIENCE, "store.sqlite.TIDY_SECONDS": 0}
    with Server(f"sqlite:///{folder}/db", "--no-jobs", constants=constants, helper_processes=1) as running:
        yield running


@pytest.fixture(scope="module")
def large(api):
    """The id of a large dataset."""
    return api.upload(LARGE)["id"]


def ask_for_csv(server, dataset_id):
    connection = server.connect()
    head = f"GET /api/v1/datasets/{dataset_id}/rows HTTP/1.1\r\nHost: localhost\r\nAccept: text/csv\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_small_files_pass_large_ones_and_a_dropped_download_leaves_the_line(api, large):
    with suspended(*job_processes(api)), ask_for_csv(api, large), ask_for_csv(api, large):
        eventually(lambda: temporary_files(api) == 2)
        small = api.upload(TINY)["id"]
        assert api.send("GET", f"/datasets/{small}/rows", headers={"Accept": "text/csv"}).content == TINY
        assert len(api.call("GET", f"/datasets/{large}/rows", limit=3)["items"]) == 3
        assert temporary_files(api) >= 2
    eventually(lambda: temporary_files(api) == 0 and api.log.count('"status": 499') == 2)


def test_a_download_dropped_halfway_frees_its_file(api, large):
    with ask_for_csv(api, large) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert temporary_files(api) == 1
    eventually(lambda: temporary_files(api) == 0)
    assert '"ERROR"' not in api.log


def test_a_dropped_prediction_leaves_the_line(api, large, example_export):
    api.call("POST", "/models/m/import", example_export)
    head = b"POST /api/v1/models/m/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(LARGE)
    with suspended(*job_processes(api)):
        with api.connect() as connection:
            connection.sendall(head + LARGE)
            eventually(lambda: temporary_files(api) == 2)
        eventually(lambda: temporary_files(api) == 0)


def test_deleting_during_a_backup_holds_up_no_writer_and_still_leaves_no_trace(api, folder):
    secret = os.urandom(8).hex()
    doomed = api.upload(TINY, name=secret)["id"]

    def is_on_disk():
        return any(secret.encode() in path.read_bytes() for path in folder.iterdir())

    with closing(sqlite3.connect(folder / "db", isolation_level=None)) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM datasets").fetchall()  # what VACUUM INTO holds
        assert api.http.delete(f"/api/v1/datasets/{doomed}").status_code == 204
        assert api.http.post("/api/v1/datasets", content=TINY).status_code == 201
        assert backup.execute("SELECT name FROM datasets WHERE id = ?", [doomed]).fetchall() == [(secret,)]
    eventually(lambda: not is_on_disk())


def test_busy_helpers_take_no_thread_from_the_probe_or_the_loop():
    async def probe_beside_helpers():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        pool, outages, woken = ProcessPool(2), Outages(), Event()
        calls = [asyncio.create_task(pool.run(time.sleep, 600)) for _ in range(2)]
        try:
            await asyncio.sleep(0)
            assert await asyncio.wait_for(asyncio.to_thread(int), PATIENCE) == 0
            nap = asyncio.create_task(asyncio.to_thread(woken.wait, PATIENCE))
            await asyncio.sleep(0)
            assert await outages.probe(int) == 0 and not (outages.is_down or nap.done())
        finally:
            woken.set()
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)

    asyncio.run(probe_beside_helpers())
