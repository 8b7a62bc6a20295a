"""Postgres goes away, and the service is told to stop."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from lunecut.data.example import EXAMPLE_ROW, example_csv
from lunecut.serving.outages import PATIENCE_SECONDS
from tests.postgres import PASSWORD, Cluster
from tests.service import TINY, Process, Server, eventually


@pytest.mark.usefixtures("cluster")
def test_loaded_models_outlast_postgres_and_all_recovers(example_export):
    with Cluster() as cluster, Server(cluster.new_database()) as server:
        dataset = server.upload()
        server.call("POST", "/models/m/import", example_export)
        answer = server.predict("m", [EXAMPLE_ROW])

        def is_degraded():
            eventually(lambda: "lunecut_database_up 0" in server.http.get("/metrics").text)
            assert server.predict("m", [EXAMPLE_ROW]) == answer
            assert len(server.call("POST", "/models/m/predict", example_csv())["labels"]) == 1000
            assert all(server.http.get(path).is_success for path in ("/readyz", "/v2/models/m/ready", "/v2/models/m"))
            replies = server.send("GET", "/datasets"), server.send("POST", "/models/other/predict", {"rows": []})
            return all(reply.status_code == 503 and "retry-after" in reply.headers for reply in replies)

        job = server.call("POST", "/models/m/versions", {"dataset_id": dataset["id"]})
        cluster.stop()
        assert is_degraded()
        with Process(server.database_url, "migrate") as command:
            assert command.exit_code() == 1 and "cannot be reached" in command.log
            assert PASSWORD not in command.log
        cluster.start()
        eventually(lambda: server.send("GET", "/datasets").is_success)
        assert server.call("GET", f"/jobs/{job['id']}", wait=300)["result"] == {"model": "m", "version": 2}

        postmaster = psutil.Process(int((cluster.folder / "data/postmaster.pid").read_text().split()[0]))
        frozen = [postmaster, *postmaster.children()]  # they take connections, but never answer
        try:
            for process in frozen:
                process.suspend()
            eventually(lambda: server.pass_time(PATIENCE_SECONDS) or server.log.count("The database is down") == 2)
            assert is_degraded()
        finally:
            for process in frozen:
                process.resume()
        eventually(lambda: server.send("GET", "/datasets").is_success)
        assert server.train("m", server.upload(TINY)["id"]) == 3
        assert PASSWORD not in server.log


def test_sigterm_drains_requests(tmp_path):
    body = example_csv()
    with Server(f"sqlite:///{tmp_path}/db", "--no-jobs") as server, ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.send, "POST", f"/datasets/{server.upload()['id']}/edits", {}, wait=300)
        with server.connect() as slow:
            slow.sendall(b"POST /api/v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body))
            eventually(lambda: server.items("/jobs"))
            server.process.terminate()
            assert waiting.result().status_code == 202
            slow.sendall(body)
            assert slow.recv(100).startswith(b"HTTP/1.1 201")
        assert server.exit_code() == 0
