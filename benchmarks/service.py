"""How the running service behaves: start-up, stalls, releases, faults and scaling. Needs Postgres's binaries.

python -m benchmarks.service [--only NAME ...]
"""

import argparse
import http.client
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from io import BytesIO

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_classification

from benchmarks.common import timed
from benchmarks.running import megabytes, service, watching_memory
from lunecut.data.example import EXAMPLE_ROW
from tests.postgres import Cluster
from tests.server.production.processes import is_idle, job_process
from tests.service import Process, eventually


def seconds(function, *arguments, **keywords):
    return timed(function, *arguments, clock=time.perf_counter, **keywords)[1]


def table(rows):
    points, labels = make_classification(rows, 20, n_informative=8, flip_y=0.1, random_state=0)
    return pd.DataFrame(points.round(4)).add_prefix("x").assign(label=labels).to_csv(index=False).encode()


@contextmanager
def worker(server, wrapper=()):
    with Process(server.database_url, "worker", wrapper=wrapper) as process:
        process.shows_log = False
        eventually(lambda: "Worker ready" in process.log)
        yield process


def start(url):
    with service(database_url=url) as server:
        begun = time.perf_counter()
        server.train("example", server.edit(server.upload(table(1000))["id"])["dataset_id"])
        server.predict("example", [[0] * 20])
        yield (
            "1,000 × 20, from upload through edit and training to a prediction",
            f"{time.perf_counter() - begun:.2f} s",
        )
    begun = time.perf_counter()
    with service("--no-jobs", database_url=url) as replica:
        yield "A replica that only serves: ready in", f"{time.perf_counter() - begun:.2f} s"
        replica.predict("example", [[0] * 20])
        process = psutil.Process(replica.process.pid)
        yield "Its memory", f"{sum(map(megabytes, [process, *process.children()])):.0f} MB"


def upload(url):
    content = table(680_000)
    for name, database_url in (("Postgres", url), ("SQLite", None)):
        with service(database_url=database_url) as server:
            with watching_memory(server.process.pid) as gained:
                server.upload(content)
            pairs = [(seconds(server.upload, content), seconds(pd.read_csv, BytesIO(content))) for _ in range(3)]
            ours, theirs = np.median(pairs, axis=0)
            memory = gained[0] * 2**20 / len(content)
            figures = f"{ours:.2f} s, {ours / theirs:.2f}x `pandas.read_csv`; {memory:.1f}x its size in memory"
            yield f"A {len(content) / 1e6:.0f} MB CSV, stored in {name}", figures


def stalls(url):
    def paced_latencies(keep_going):
        """500 a second. Each is timed from when it was due, so a stall counts against all that it delays."""
        connection, body = (
            http.client.HTTPConnection("127.0.0.1", server.port),
            json.dumps({"rows": [EXAMPLE_ROW]}).encode(),
        )
        begun, latencies = time.perf_counter(), []
        while len(latencies) < 1000 or (keep_going() and len(latencies) < 15_000):
            due = begun + len(latencies) / 500
            time.sleep(max(0, due - time.perf_counter()))
            connection.request("POST", "/api/v1/models/example/predict", body)
            connection.getresponse().read()
            latencies.append(time.perf_counter() - due)
        return latencies

    content, batch = table(300_000), json.dumps({"rows": [EXAMPLE_ROW] * 300_000}).encode()
    with service(database_url=url) as server, ThreadPoolExecutor(1) as pool:
        server.train("example", server.upload()["id"])
        dataset_id = server.upload(content)["id"]
        disturbances = {
            "nothing else": lambda: None,
            "batches of 300,000 rows": lambda: [
                server.send("POST", "/models/example/predict", batch) for _ in range(3)
            ],
            "45 MB uploads": lambda: [server.upload(content) for _ in range(3)],
            "training on 300,000 rows": lambda: server.train("large", dataset_id),
        }
        for name, disturb in disturbances.items():
            running = pool.submit(disturb)
            latencies = paced_latencies(lambda running=running: not running.done())
            running.result()
            yield f"p99 of single rows at 500 a second, beside {name}", f"{1000 * np.percentile(latencies, 99):.1f} ms"


def releases(url):
    with service(database_url=url) as server, service("--no-jobs", database_url=url) as replica:
        for _ in range(2):
            server.train("m", server.upload()["id"])
        delays = []
        for version in (2, 1) * 10:
            server.call("PUT", "/models/m/aliases/production", {"version": version})
            delays.append(seconds(eventually, lambda version=version: replica.predict("m", [])["version"] == version))
        yield "Another replica follows a promotion, worst of 20", f"{max(delays):.2f} s"


def faults(url):
    with service("--no-jobs", database_url=url) as server:
        request = {"dataset_id": server.upload(table(50_000))["id"]}

        def running_job():
            path = f"/jobs/{server.call('POST', '/models/m/versions', request)['id']}"
            eventually(lambda: server.call("GET", path)["progress"] > 0)
            return path

        with worker(server) as first:
            usual, child = seconds(server.train, "m", request["dataset_id"]), job_process(first)
            server.call("POST", f"{running_job()}/cancel")
            yield "Cancelling frees the CPU in", f"{seconds(eventually, lambda: is_idle(child)):.1f} s"
            with worker(server) as second:
                path = running_job()
                (first if path.removeprefix("/jobs/") in first.log else second).kill()
                taken = seconds(server.call, "GET", path, wait=300)
        yield "A killed worker's job ends later than usual by", f"{taken - usual:.1f} s"


def scaling(url):
    with service("--no-jobs", database_url=url) as server:
        request, times = {"dataset_id": server.upload(table(10_000))["id"]}, []

        def drain():
            started = [server.call("POST", "/models/m/versions", request) for _ in range(16)]
            assert all(server.call("GET", f"/jobs/{job['id']}", wait=300)["status"] == "succeeded" for job in started)

        with ExitStack() as workers:
            for core in sorted(os.sched_getaffinity(0))[:2]:  # or one worker would run small jobs on the other core
                workers.enter_context(worker(server, ("taskset", "-c", str(core))))
                times.append(seconds(drain))
        yield "Two single-core workers against one, on 16 jobs", f"{times[0] / times[1]:.2f}x"


def main():
    parts = {part.__name__: part for part in (start, upload, stalls, releases, faults, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    with Cluster() as cluster:
        for name in parser.parse_args().only:
            for what, figure in parts[name](cluster.new_database()):
                print(f"| {what} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
