"""Requests a second in each body form, beside MLServer. Needs wrk.

python -m benchmarks.serving [--mlserver VENV] [--business TABLE | --tickets CSV]

VENV holds `mlserver` and `mlserver-sklearn`, and for a business table `catboost` and `lightgbm`. MLServer always gets
JSON tensors, since it reads no others. CSV has the columns `text` and `label`.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from benchmarks.bodies import array_rows, binary_tensors, cells, compact, json_tensor, labels_alone, named_rows
from benchmarks.running import requests_per_second, service
from benchmarks.tables import SUITES
from tests.postgres import free_port
from tests.service import eventually

TREE = """
import joblib, json, numpy, sklearn.tree
table = json.load(open("table.json"))
tree = sklearn.tree.DecisionTreeClassifier().fit(numpy.transpose(table["columns"]), table["labels"])
joblib.dump(tree, "tree/model.joblib")
"""
RUNTIMES = {
    "tree": "mlserver_sklearn.SKLearnModel",
    "CatBoost": "mlserver_peers.CatBoost",
    "LightGBM": "mlserver_peers.LightGBM",
    "SVM": "mlserver_peers.TextSVM",
}
INFER, PREDICT = "/v2/models/{}/infer", "/api/v1/models/{}/predict"
FORMS = {
    "1 row, /v2": (1, INFER, json_tensor),
    "1 row by name": (1, PREDICT, named_rows),
    "1,000 rows, /v2 JSON": (1000, INFER, json_tensor),
    "1,000 rows as arrays": (1000, PREDICT, array_rows),
    "1,000 rows by name": (1000, PREDICT, named_rows),
    "1,000 rows, /v2 binary": (1000, INFER, binary_tensors),
}
TICKET_FORMS = {
    "1 ticket, /v2": (1, INFER, labels_alone),
    "1 ticket by name": (1, PREDICT, named_rows),
    "1,000 tickets, /v2": (1000, INFER, labels_alone),
    "1,000 tickets by name": (1000, PREDICT, named_rows),
    "1,000 tickets, /v2, with all probabilities": (1000, INFER, json_tensor),
}
THROUGH_ASGI = {"Content-Encoding": "identity"}  # which changes nothing else


def variants():
    """The 30 breast cancer features as they are, with 3% of cells missing, and with five made categories too."""
    plain, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    gaps = np.random.default_rng(0).random(plain.shape) < 0.03
    levels = {
        name: pd.qcut(plain[name], 4, ["low", "fair", "high", "top"]).astype(object) for name in plain.columns[:5]
    }
    return {"plain": plain, "gaps": plain.mask(gaps), "categories": plain.assign(**levels).mask(gaps)}, labels


@contextmanager
def mlserver(venv, frame, labels, names):
    """Yields the address of each model, served with MLServer's fastest settings for one process."""
    programs, port = Path(venv).resolve() / "bin", free_port()
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    fastest = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, "gzip_enabled": False}
    table = {"columns": cells(frame).T.to_numpy().tolist(), "labels": pd.factorize(labels)[0].tolist()}

    def is_ready():
        with suppress(httpx2.TransportError):
            paths = (f"http://127.0.0.1:{port}/v2/models/{name}/ready" for name in names)
            return all(httpx2.get(path, trust_env=False).is_success for path in paths)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.json").write_bytes(compact(ports | fastest))
        Path(folder, "table.json").write_bytes(compact(table))
        for name in names:
            (home := Path(folder, name)).mkdir()
            model = {"name": name, "implementation": RUNTIMES[name], "parameters": {"uri": "./model.joblib"}}
            (home / "model-settings.json").write_bytes(compact(model))
            shutil.copy(Path(__file__).with_name("mlserver_peers.py"), home)
        if "tree" in names:
            subprocess.run([programs / "python", "-c", TREE], cwd=folder, check=True)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([programs / "mlserver", "start", "."], cwd=folder, **quiet) as process:
            try:
                eventually(is_ready)
                yield {name: f"http://127.0.0.1:{port}{INFER.format(name)}" for name in names}
            finally:
                process.terminate()


def train(server, name, frame, labels):
    server.train(name, server.upload(frame.assign(label=labels).to_csv(index=False).encode(), label="label")["id"])


def print_row(title, loads, seconds):
    """The rate of the first load, and how many times that of each other it is: medians of three rounds."""
    rounds = [[requests_per_second(*load, seconds) for load in loads] for _ in range(3)]
    ratios = [statistics.median(rates[0] / rates[place] for rates in rounds) for place in range(1, len(loads))]
    rate = statistics.median(rates[0] for rates in rounds)
    print(f"| {title} | {rate:,.0f} | {' | '.join(f'{ratio:.2f}x' for ratio in ratios)} |", flush=True)


def print_head(*titles):
    print(f"| Body | Requests/s | {' | '.join(titles)} |\n|---|---|{'---|' * len(titles)}")


def plain_numbers(server, venv, seconds):
    frames, labels = variants()
    for name, frame in frames.items():
        train(server, name, frame, labels)
    with (
        mlserver(venv, frames["plain"], labels, ["tree"]) if venv else nullcontext({}) as peers,
        service("--no-jobs", database_url=server.database_url, api_keys="key") as keyed,
    ):
        print_head(
            *["Against MLServer" for _ in peers], "Cost with gaps", "And categories", "With a key", "Through ASGI"
        )
        for title, (rows, path, encode) in FORMS.items():
            batches = {name: frame.sample(rows, replace=True, random_state=0) for name, frame in frames.items()}
            plain, *variations = [(server.url + path.format(name), *encode(batch)) for name, batch in batches.items()]
            url, body, headers = plain
            variations.append((keyed.url + path.format("plain"), body, headers | {"Authorization": "Bearer key"}))
            variations.append((url, body, headers | THROUGH_ASGI))
            theirs = [(peer, *json_tensor(batches["plain"])) for peer in peers.values()]
            print_row(title, [plain, *theirs, *variations], seconds)


def business(server, venv, seconds, table):
    frame = SUITES["business"][table]()
    frame = frame.sample(min(len(frame), 16_000), random_state=0, ignore_index=True)
    labels = frame.pop("label")
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), str))
    beside(["CatBoost", "LightGBM"], server, venv, seconds, frame, labels, frame, FORMS)


def tickets(server, venv, seconds, path):
    """The tickets that are sent were not learned from, so some of their words are new."""
    frame = pd.read_csv(path, dtype=object, usecols=["text", "label"]).dropna().sample(frac=1, random_state=0)
    labels, count = frame.pop("label"), min(8000, 2 * len(frame) // 3)
    beside(["SVM"], server, venv, seconds, frame[:count], labels[:count], frame[count:], TICKET_FORMS)


def beside(names, server, venv, seconds, frame, labels, asked, forms):
    train(server, "m", frame, labels)
    with mlserver(venv, frame, labels, names) if venv else nullcontext({}) as peers:
        print_head(*[f"Against {name}" for name in peers])
        for title, (rows, path, encode) in forms.items():
            batch = asked.sample(rows, replace=len(asked) < rows, random_state=0)
            theirs = [(peer, *json_tensor(batch)) for peer in peers.values()]
            print_row(title, [(server.url + path.format("m"), *encode(batch)), *theirs], seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlserver", metavar="VENV")
    parser.add_argument("--business", metavar="TABLE", choices=SUITES["business"])
    parser.add_argument("--tickets", metavar="CSV")
    parser.add_argument("--seconds", type=int, default=1, help="of each load")
    options = parser.parse_args()
    with service() as server:
        if options.business:
            business(server, options.mlserver, options.seconds, options.business)
        elif options.tickets:
            tickets(server, options.mlserver, options.seconds, options.tickets)
        else:
            plain_numbers(server, options.mlserver, options.seconds)


if __name__ == "__main__":
    main()
