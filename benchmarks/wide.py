"""Every feature, through HTTP and Python, on awkward shapes at two sizes, with the memory it took.

python -m benchmarks.wide [--shapes NAME ...] [--features WORD ...] [--patience SECONDS]

A cell is wall seconds, then the most megabytes that any one process gained. A job that passes `--patience` is stopped.
"""

import argparse
import gzip
import io
import json
import os
import tempfile
import time
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.bodies import array_rows, binary_tensors, json_tensor, named_rows
from benchmarks.common import timed
from benchmarks.running import service, watching_memory
from lunecut import AsymmetricClassifier, SkeletonEditor, beta_skeleton, load_model
from lunecut.jobs.warmup import warm_up
from lunecut.model.loading import parse_model
from lunecut.store import datasets, models
from lunecut.store.versions import About
from tests.server import new_name, open_database

SHAPES = {  # rows, numeric columns, categorical columns, classes, distinct rows
    "tiny": (30, 3, 1, 2, None),
    "tall": (20_000, 5, 1, 2, None),
    "1,000 columns": (200, 1000, 0, 2, None),
    "100 classes": (1000, 12, 0, 100, None),
    "categories": (1000, 1, 20, 3, None),
    "duplicates": (5000, 4, 1, 2, 60),
}
CSV = {"Accept": "text/csv"}


def make_table(rows, numeric, categorical, classes, distinct):
    """Each class gathers round its own centre, and a twentieth of the labels are redrawn."""
    rng = np.random.default_rng(1)
    labels = np.arange(distinct or rows) % classes
    centres = (
        rng.normal(size=(classes, numeric + categorical)) * 5 / np.sqrt(numeric + categorical) * (1 + (classes > 9))
    )
    points = centres[labels] + rng.normal(size=(len(labels), numeric + categorical))
    table = pd.DataFrame(points.round(3)).add_prefix("x")
    for name in table.columns[numeric:]:
        table[name] = pd.cut(table[name], 8, labels=list("abcdefgh")).astype(object)
    table = table.assign(label=labels).sample(rows, replace=bool(distinct), random_state=0, ignore_index=True)
    redrawn = np.where(rng.random(rows) < 0.05, rng.integers(classes, size=rows), table.label)
    return table.assign(label=[f"c{label}" for label in redrawn])


def saved(table, form):
    if form == "ARFF":
        kinds = {
            name: "{" + ",".join(sorted(set(cells))) + "}" if cells.dtype == object else "numeric"
            for name, cells in table.items()
        }
        head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
        return f"@relation r\n{head}@data\n{table.to_csv(index=False, header=False)}".encode()
    if form == "gzipped CSV":
        return gzip.compress(saved(table, "CSV"), 1)
    file = io.BytesIO()
    {
        "CSV": lambda: table.to_csv(file, index=False),
        "Parquet": lambda: table.to_parquet(file),
        "JSON": lambda: table.to_json(file, orient="records"),
        "JSON Lines": lambda: table.to_json(file, orient="records", lines=True),
        "xlsx": lambda: table.to_excel(file, index=False),
    }[form]()
    return file.getvalue()


def features_of(server, table):
    """Yields each feature's name, a call that prepares its input untimed, and the call to time."""
    rows, name = table.drop(columns="label"), new_name()
    dataset_id = server.upload(saved(table, "CSV"))["id"]
    dataset, version = f"/datasets/{dataset_id}", f"/models/{name}/versions/1"
    edit_id = cache(lambda: server.edit(dataset_id)["edit_id"])
    trained = cache(lambda: server.train(name, dataset_id))

    def nothing():
        return None

    def get(path, headers=None, **query):
        server.send("GET", path, headers=headers, **query).raise_for_status()

    def post(path, **query):
        return lambda body: server.http.post(path, content=body[0], headers=body[1], params=query).raise_for_status()

    def body_of(encode, *arguments):
        return lambda: trained() and encode(*arguments)

    for form in ("CSV", "gzipped CSV", "Parquet", "JSON", "JSON Lines", "ARFF", "xlsx"):
        part = table.head(200_000 // table.shape[1]) if form == "xlsx" else table  # writing one is slow
        yield f"upload {form}", lambda part=part, form=form: saved(part, form), server.upload
    yield "download CSV", nothing, lambda _: get(f"{dataset}/rows", CSV)
    yield "a page of rows", nothing, lambda _: get(f"{dataset}/rows")
    yield "edit auto", nothing, lambda _: edit_id()
    yield "edit vote", nothing, lambda _: server.edit(dataset_id, rule="vote")
    yield "edit report CSV", edit_id, lambda edit: get(f"/edits/{edit}/rows", CSV)
    yield "train auto", nothing, lambda _: trained()
    for objective in ("distance", "count", "entropy"):
        yield (
            f"train strict {objective}",
            nothing,
            lambda _, objective=objective: server.train(new_name(), dataset_id, strategy="strict", objective=objective),
        )
    yield "read a version", trained, lambda _: get(version)
    yield "evaluate", trained, lambda _: server.call("POST", f"{version}/evaluate", {"dataset_id": dataset_id})
    predict, infer = f"/api/v1/models/{name}/predict", f"/v2/models/{name}/infer"
    yield "predict named rows", body_of(named_rows, rows), post(predict)
    yield "predict arrays", body_of(array_rows, rows), post(predict)
    yield "predict a file", body_of(lambda: (saved(table, "CSV"), CSV)), post(predict)
    yield "predict /v2 JSON", body_of(json_tensor, rows), post(infer)
    yield "predict /v2 binary", body_of(binary_tensors, rows), post(infer)
    yield "explain a tenth", body_of(array_rows, rows[::10]), post(predict, explain=True)
    for form in ("json", "text", "sql", "onnx"):
        yield f"export {form}", trained, lambda _, form=form: get(f"{version}/export", format=form)
    yield "plot the skeleton", nothing, lambda _: get(f"{dataset}/plot")
    yield "plot the steps", trained, lambda _: get(f"{version}/plot")
    yield (
        "Python skeleton, β 2",
        lambda: rows.select_dtypes("number").drop_duplicates(),
        lambda points: beta_skeleton(points, 2, 50),
    )
    yield "Python edit", nothing, lambda _: SkeletonEditor().fit_resample(rows, table.label)
    yield "Python fit", nothing, lambda _: AsymmetricClassifier().fit(rows, table.label)
    exported = body_of(lambda: load_model(server.send("GET", f"{version}/export").content))
    yield "Python predict", exported, lambda model: model.predict(rows)


def measured(prepare, call):
    try:
        prepared = prepare()
        with watching_memory(os.getpid()) as gained:
            _, seconds = timed(call, prepared, clock=time.perf_counter)
    except AssertionError as error:
        return "stopped" if "LUNECUT_JOB_SECONDS" in str(error) else "refused"
    return f"{seconds:.3f} s, {gained[0]:.0f} MB"


def once_warm(server, prepare, call):
    """A stopped job's process is replaced. Wait for that, so that the next figure does not include it."""
    if (figure := measured(prepare, call)) == "stopped":
        server.edit(server.upload()["id"], decisions=[])
    return figure


def long_lists(server):
    server.train("m", server.upload()["id"])
    export = server.send("GET", "/models/m/versions/1/export").content
    definition, about = parse_model(export), About.model_validate(json.loads(export)["about"])
    with open_database(server.database_url) as database, database.writing() as session:
        for number in range(10_000):
            datasets.add_dataset(session, "d", about.reading, "", [])
            models.add_version(session, "m" if number % 10 else f"m{number}", definition, about)
    for path in ("/datasets", "/models", "/models/m/versions"):
        yield f"the first page of {path}", measured(str, lambda _, path=path: server.call("GET", path))
        yield f"every page of {path}", measured(str, lambda _, path=path: server.items(path, limit=1000))
    yield (
        "a prediction from each of 2,000 versions",
        measured(str, lambda _: [server.predict("m", [], version=n) for n in range(1, 2001)]),
    )
    yield "series in /metrics after that", server.http.get("/metrics").text.count("\nlunecut_")
    start = time.perf_counter()
    with service("--no-jobs", database_url=server.database_url):
        yield "a replica's start", f"{time.perf_counter() - start:.2f} s"


def first_calls():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        for which in ("after install, compiling", "on later starts"):
            start = time.perf_counter()
            with service() as server:
                server.train("m", server.edit(server.upload()["id"])["dataset_id"])
                yield f"from start to a first model, {which}", f"{time.perf_counter() - start:.1f} s"


def main():
    extras = {"lists": long_lists, "first calls": lambda _: first_calls()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=[*SHAPES, *extras], default=[*SHAPES, *extras])
    parser.add_argument("--features", nargs="+", default=[""], help="only those whose name has one of these words")
    parser.add_argument("--patience", type=float, default=30)
    options = parser.parse_args()
    warm_up()
    with service(job_seconds=options.patience) as server:
        for shape in options.shapes:
            if shape in extras:
                for what, figure in extras[shape](server):
                    print(f"| {what} | {figure} |", flush=True)
                continue
            rows, *rest = SHAPES[shape]
            print(f"\n| {shape} | {rows:,} rows | {10 * rows:,} rows |\n|---|---|---|")
            for sizes in zip(
                *(features_of(server, make_table(count, *rest)) for count in (rows, 10 * rows)), strict=True
            ):
                if any(word in sizes[0][0] for word in options.features):
                    figures = [once_warm(server, *calls) for _, *calls in sizes]
                    print(f"| {sizes[0][0]} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
