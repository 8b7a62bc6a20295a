"""Requests a second in each body form, beside MLServer. Needs wrk.

python -m benchmarks.serving [--mlserver VENV]

VENV holds `mlserver` and `mlserver-sklearn`. MLServer serves a decision tree, and always gets JSON tensors.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from benchmarks.running import requests_per_second, service
from lunecut.serving.tensors import pack_texts
from tests.postgres import free_port
from tests.server import eventually

JSON = {"Content-Type": "application/json"}
TREE = """
import joblib, sklearn.datasets, sklearn.tree
rows, labels = sklearn.datasets.load_breast_cancer(return_X_y=True)
joblib.dump(sklearn.tree.DecisionTreeClassifier().fit(rows, labels), "model.joblib")
"""


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def cells(frame):
    return frame.astype(object).where(frame.notna(), None)


def tensors(frame):
    """The head and the cells of one tensor, or with categories of one for each feature."""
    if frame.select_dtypes(object).empty:
        return [({"name": "x", "shape": frame.shape, "datatype": "FP64"}, frame)]
    return [
        ({"name": name, "shape": column.shape, "datatype": "BYTES" if column.dtype == object else "FP64"}, column)
        for name, column in frame.items()
    ]


def json_tensor(frame):
    inputs = [head | {"data": cells(part).to_numpy().ravel().tolist()} for head, part in tensors(frame)]
    return compact({"inputs": inputs}), JSON


def binary_tensors(frame):
    inputs, blobs = [], []
    for head, part in tensors(frame):
        blobs.append(
            b"".join(pack_texts(part.fillna(""))) if head["datatype"] == "BYTES" else part.to_numpy().tobytes()
        )
        inputs.append(head | {"parameters": {"binary_data_size": len(blobs[-1])}})
    header = compact({"inputs": inputs, "parameters": {"binary_data_output": True}})
    return b"".join([header, *blobs]), {"Inference-Header-Content-Length": str(len(header))}


def named_rows(frame):
    return compact({"rows": cells(frame).to_dict("records")}), JSON


def array_rows(frame):
    return compact({"rows": cells(frame).to_numpy().tolist()}), JSON


INFER, PREDICT = "/v2/models/{}/infer", "/api/v1/models/{}/predict"
FORMS = {
    "1 row, /v2": (1, INFER, json_tensor),
    "1 row by name": (1, PREDICT, named_rows),
    "1,000 rows, /v2 JSON": (1000, INFER, json_tensor),
    "1,000 rows as arrays": (1000, PREDICT, array_rows),
    "1,000 rows, /v2 binary": (1000, INFER, binary_tensors),
}


def variants():
    """The 30 breast cancer features as they are, with 3% of cells missing, and with five made categories too."""
    plain, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    gaps = np.random.default_rng(0).random(plain.shape) < 0.03
    levels = {
        name: pd.qcut(plain[name], 4, ["low", "fair", "high", "top"]).astype(object) for name in plain.columns[:5]
    }
    return {"plain": plain, "gaps": plain.mask(gaps), "categories": plain.assign(**levels).mask(gaps)}, labels


@contextmanager
def mlserver(venv):
    programs, port = Path(venv).resolve() / "bin", free_port()
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    fastest = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, "gzip_enabled": False}
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "./model.joblib"}}

    def is_ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/v2/models/m/ready", trust_env=False).is_success

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([programs / "python", "-c", TREE], cwd=folder, check=True)
        Path(folder, "settings.json").write_bytes(compact(ports | fastest))
        Path(folder, "model-settings.json").write_bytes(compact(model))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([programs / "mlserver", "start", "."], cwd=folder, **quiet) as process:
            try:
                eventually(is_ready, 120)
                yield f"http://127.0.0.1:{port}{INFER.format('m')}"
            finally:
                process.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlserver", metavar="VENV")
    venv = parser.parse_args().mlserver
    frames, labels = variants()
    with service() as server, mlserver(venv) if venv else nullcontext() as peer:
        for name, frame in frames.items():
            server.train(name, server.upload(frame.assign(label=labels).to_csv(index=False).encode())["id"])
        with service("--no-jobs", database_url=server.database_url, api_keys="key") as keyed:
            print("| Body | Requests/s | Against MLServer | Cost with a key | With gaps | With gaps and categories |")
            print("|---|---|---|---|---|---|")
            for title, (rows, path, encode) in FORMS.items():
                batches = {name: frame.sample(rows, replace=True, random_state=0) for name, frame in frames.items()}
                loads = {name: (server.url + path.format(name), *encode(batch)) for name, batch in batches.items()}
                _, body, headers = loads["plain"]
                loads["key"] = keyed.url + path.format("plain"), body, headers | {"Authorization": "Bearer key"}
                if peer:
                    loads["peer"] = peer, *json_tensor(batches["plain"])
                rounds = [{name: requests_per_second(*load) for name, load in loads.items()} for _ in range(3)]
                ratios = {name: statistics.median(rates["plain"] / rates[name] for rates in rounds) for name in loads}
                shown = (
                    f"{ratios[name]:.2f}x" if name in ratios else "-" for name in ("peer", "key", "gaps", "categories")
                )
                print(
                    f"| {title} | {statistics.median(rates['plain'] for rates in rounds):,.0f} | {' | '.join(shown)} |"
                )


if __name__ == "__main__":
    main()
