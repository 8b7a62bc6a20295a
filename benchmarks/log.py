"""What the prediction log costs, on Postgres: for each request, and at 10 million rows. Needs wrk.

python -m benchmarks.log [--rows N] [--only requests|size]
"""

import argparse
import statistics
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import psycopg

from benchmarks.bodies import binary_tensors, compact, named_rows
from benchmarks.running import requests_per_second, service, watching_memory
from benchmarks.serving import INFER, PREDICT
from lunecut.wire.inference import pack_texts
from lunecut.wire.names import CSV, PARQUET
from tests.postgres import Cluster
from tests.service import eventually

FEATURES, BATCH = 20, 2000
NAMES = [f"x{number}" for number in range(FEATURES)]


def ids(first, count):
    return [f"C{number:09}" for number in range(first, first + count)]


def table(first, count):
    random = np.random.default_rng(first)
    cells = random.normal(size=(count, FEATURES)).round(2)
    labels = np.where(cells[:, :5].sum(axis=1) + random.normal(size=count) > 2, "bad", "good")
    return pd.DataFrame(cells, columns=NAMES).assign(customer=ids(first, count), label=labels)


def binary_with_ids(frame):
    blobs = frame[NAMES].to_numpy().tobytes(), b"".join(pack_texts(frame["customer"]))
    heads = (
        {"name": "x", "shape": [len(frame), FEATURES], "datatype": "FP64"},
        {"name": "customer", "shape": [len(frame)], "datatype": "BYTES"},
    )
    inputs = [head | {"parameters": {"binary_data_size": len(blob)}} for head, blob in zip(heads, blobs, strict=True)]
    header = compact({"inputs": inputs, "parameters": {"binary_data_output": True}})
    return b"".join([header, *blobs]), {"Inference-Header-Content-Length": str(len(header))}


def cpu_seconds(process_id):
    """Of the process alone, and with all its children, living or dead."""
    root, total = psutil.Process(process_id), 0.0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return np.array([sum(root.cpu_times()[:2]), total])


class Bench:
    def __init__(self, server, cluster):
        self.server = server
        self.postmaster = int((cluster.folder / "data/postmaster.pid").read_text().split()[0])

    def sql(self, statement):
        with psycopg.connect(self.server.database_url.replace("+psycopg", ""), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    def cpu(self):
        """Of the API process, and of everything with Postgres."""
        return cpu_seconds(self.server.process.pid) + cpu_seconds(self.postmaster) * (0, 1)

    def turn_on(self, name):
        self.server.call("PUT", f"/models/{name}/log", {"keep_days": 30})
        self.sql("UPDATE logs SET measure_after = now() + interval '1 day'")  # which is timed apart, as performance

    def counted(self, family, name):
        lines = self.server.http.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(family) and f'model="{name}"' in line)

    def load(self, name, path, rows, body, headers):
        """The CPU seconds of a request, and the share of rows that were dropped."""
        families = ("lunecut_predictions_total", "lunecut_log_dropped_rows_total")
        before, started = np.array([self.counted(family, name) for family in families]), self.cpu()
        requests_per_second(self.server.url + path.format(name), body, headers)
        self.server.send("GET", f"/models/{name}/log")  # which waits for the writer
        spent, (done, dropped) = self.cpu() - started, [self.counted(family, name) for family in families] - before
        return *(spent * rows / done), dropped / done

    def timed(self, title, work):
        started, before = time.perf_counter(), self.cpu()
        with watching_memory(self.server.process.pid) as gained:
            work()
        spent = self.cpu()[1] - before[1]
        print(f"| {title} | {spent:.2f} | {time.perf_counter() - started:.2f} | {gained[0]:,.0f} |", flush=True)


def requests(bench):
    forms = {
        "1 row by name": (1, PREDICT, named_rows),
        "1,000 rows by name": (1000, PREDICT, named_rows),
        "1,000 rows, /v2 binary with ids": (1000, INFER, binary_with_ids),
        "1,000 rows, /v2 binary": (1000, INFER, lambda frame: binary_tensors(frame[NAMES])),
    }
    for name in ("on", "shadowed"):
        bench.turn_on(name)
    bench.server.call("PUT", "/models/shadowed/aliases/production", {"version": 1, "shadow": 2})
    print("| Body | µs, log off | API process | With a shadow | All processes | With a shadow | Rows dropped |")
    print("|---|---|---|---|---|---|---|")
    for title, (rows, path, encode) in forms.items():
        request = encode(table(0, rows).drop(columns="label"))
        rounds = [[bench.load(name, path, rows, *request) for name in ("off", "on", "shadowed")] for _ in range(3)]
        ratios = [
            statistics.median(each[on][part] / each[0][part] for each in rounds) for part in (0, 1) for on in (1, 2)
        ]
        plain, dropped = (statistics.median(each[on][part] for each in rounds) for on, part in ((0, 0), (1, 2)))
        shown = " | ".join(f"{ratio:.2f}x" for ratio in ratios)
        print(f"| {title} | {plain * 1e6:,.0f} | {shown} | {dropped:.0%} |", flush=True)
    for name in ("on", "shadowed"):
        bench.server.call("DELETE", f"/models/{name}/log")
    bench.sql("VACUUM FULL log_parts, log_ledgers")


def size(bench, rows):
    server, path, outcomes = bench.server, "/models/large", [[b"customer,label\n"] for _ in range(10)]
    bench.turn_on("large")
    for number, first in enumerate(range(0, rows, BATCH)):
        body, headers = binary_with_ids(frame := table(first, BATCH))
        server.http.post(INFER.format("large"), content=body, headers=headers | {"X-Request-ID": f"r{number}"})
        outcomes[number % 10].append(frame[["customer", "label"]].to_csv(index=False, header=False).encode())
        if number % 100 == 0:
            server.call("GET", f"{path}/log")  # which waits for the writer
    eventually(lambda: server.call("GET", f"{path}/log")["predictions"] == rows)
    stored = bench.sql("SELECT pg_total_relation_size('log_parts') + pg_total_relation_size('log_ledgers')")
    print(f"\n{rows:,} rows take {stored / 1e6:,.0f} MB on disk, {stored / rows:.0f} bytes each.\n")
    (customer,), request = ids(rows // 2, 1), f"r{rows // BATCH // 2}"
    since = server.call("GET", f"{path}/predictions", request_id=request)["items"][0]["time"]
    until = server.call("GET", f"{path}/predictions", request_id=f"r{rows // BATCH * 6 // 10}")["items"][0]["time"]

    def look_up(**query):
        assert server.call("GET", f"{path}/predictions", **query)["items"]

    def export(form):
        query = {"since": since, "until": until}
        server.send("GET", f"{path}/predictions", headers={"Accept": form}, **query).raise_for_status()

    def send_outcomes(*tenths):
        for lines in tenths:
            server.call("POST", f"{path}/outcomes", b"".join(lines))

    def measure_gauges():
        bench.sql("UPDATE logs SET measure_after = now(), figures = '[]'")
        eventually(lambda: time.sleep(0.1) or bench.sql("SELECT figures::text != '[]' FROM logs"))

    def expire():
        server.call("PUT", f"{path}/log", {"keep_days": 1e-9})
        eventually(lambda: time.sleep(1) or not bench.sql("SELECT count(*) FROM log_parts"))

    print("| | CPU seconds | Wall seconds | MB gained |\n|---|---|---|---|")
    bench.timed("Outcomes for a tenth of the rows", lambda: send_outcomes(outcomes[0]))
    bench.timed("Look up an id", lambda: look_up(id=customer))
    bench.timed("The first page of a request", lambda: look_up(request_id=request))
    bench.timed("The first page of a period", lambda: look_up(since=since, until=until))
    bench.timed("Erase an id", lambda: server.call("DELETE", f"{path}/predictions", id=customer))
    bench.timed("Export a tenth as CSV", lambda: export(CSV))
    bench.timed("Export a tenth as Parquet", lambda: export(PARQUET))
    bench.timed("A dataset of the rows with outcomes", lambda: server.call("POST", f"{path}/log/dataset"))
    send_outcomes(*outcomes[1:])
    bench.timed("One outcome", lambda: send_outcomes([outcomes[0][0], outcomes[0][1].partition(b"\n")[0]]))
    bench.timed("Performance, with an outcome for every row", lambda: server.call("GET", f"{path}/performance"))
    bench.timed("The same by the hour", lambda: server.call("GET", f"{path}/performance", every="hour"))
    bench.timed("Drift", lambda: server.call("GET", f"{path}/versions/1/drift"))
    bench.timed("The gauges", measure_gauges)
    bench.timed("Expire all rows", expire)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", choices=["requests", "size"])
    arguments = parser.parse_args()
    with Cluster() as cluster:
        url = cluster.new_database()
        with service(database_url=url) as trainer:
            trainer.train("m", trainer.upload(table(0, 2000).to_csv(index=False).encode(), id="customer")["id"])
            export = trainer.send("GET", "/models/m/versions/1/export").content
        with service("--no-jobs", database_url=url) as server:
            for name in ("off", "on", "shadowed", "shadowed", "large"):
                server.call("POST", f"/models/{name}/import", export)
            bench = Bench(server, cluster)
            if arguments.only != "size":
                requests(bench)
            if arguments.only != "requests":
                size(bench, arguments.rows)


if __name__ == "__main__":
    main()
