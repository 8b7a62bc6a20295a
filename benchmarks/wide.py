"""Every feature, through HTTP, the client and Python, on awkward shapes at two sizes, with the memory it took.

python -m benchmarks.wide [--shapes NAME ...] [--features WORD ...] [--patience SECONDS]

A cell is wall seconds at the two sizes, then the most megabytes that any one process gained at the larger. A job that
passes `--patience` is stopped.
"""

import argparse
import gzip
import io
import json
import os
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from unittest import mock

import numpy as np
import pandas as pd
from httpx2 import HTTPStatusError

from benchmarks.bodies import array_rows, binary_tensors, cells, json_tensor, named_rows
from benchmarks.common import timed
from benchmarks.running import service, watching_memory
from lunecut import AsymmetricClassifier, Client, SkeletonEditor, beta_skeleton, load_model
from lunecut.app.jobs.warmup import warm_up
from lunecut.app.releases.models import add_version
from lunecut.errors import LunecutError
from lunecut.model.loading import parse_model
from lunecut.store import datasets
from lunecut.store.versions import About
from lunecut.wire.names import PARQUET
from tests.service import new_name, open_database

CSV = {"Accept": "text/csv"}
STOPPED = "–"
LETTERS = str.maketrans("0123456789", "etaoinsrhl")
ROLES = {"id": "order", "group": "customer", "time": "placed", "text": "note"}


def make_table(rows, numeric, categorical, classes, distinct=None):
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


def make_orders(rows):
    """As a company has them: an id, repeated customers, a time, many products, a note, gaps, and one rare class."""
    rng = np.random.default_rng(1)
    products, words = rng.zipf(1.3, rows) % (rows // 10), rng.zipf(1.2, (rows, 8)) % 5000
    amounts = rng.lognormal(4, 1, rows).round(2)
    risk = np.log(amounts) + rng.normal(size=rows // 10)[products] + (words == 5).any(axis=1) + rng.logistic(size=rows)
    moments = np.datetime64("2024-01-01T00:00:00") + np.sort(rng.integers(2 * 365 * 86_400, size=rows))
    return pd.DataFrame(
        {
            "order": [f"O{number}" for number in range(rows)],
            "customer": [f"C{number}" for number in rng.integers(rows // 4, size=rows)],
            "placed": moments.astype(str).astype(object),
            "amount": np.where(rng.random(rows) < 0.05, np.nan, amounts),
            "items": rng.poisson(3, rows),
            "product": [f"P{number}" for number in products],
            "channel": rng.choice(np.array(["web", "shop", "phone", None]), rows),
            "note": [" ".join(map(str, row)).translate(LETTERS) for row in (words + 100).tolist()],
            "label": np.where(risk > np.quantile(risk, 0.95), "c1", "c0").astype(object),
        }
    )


SHAPES = {  # the smaller size, and the table of any size
    "tiny": (30, partial(make_table, numeric=3, categorical=1, classes=2)),
    "tall": (20_000, partial(make_table, numeric=5, categorical=1, classes=2)),
    "1,000 columns": (200, partial(make_table, numeric=1000, categorical=0, classes=2)),
    "100 classes": (1000, partial(make_table, numeric=12, categorical=0, classes=100)),
    "categories": (1000, partial(make_table, numeric=1, categorical=20, classes=3)),
    "duplicates": (5000, partial(make_table, numeric=4, categorical=1, classes=2, distinct=60)),
    "orders": (10_000, make_orders),
}


def saved(table, form):
    if form == "ARFF":
        kinds = {name: "string" if column.dtype == object else "numeric" for name, column in table.items()}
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


def features_of(server, client, table, objectives):
    """Yields each feature's name, a call that prepares its input untimed, and the call to time."""
    roles = {role: column for role, column in ROLES.items() if column in table}
    sent, name, upload = table.drop(columns="label"), new_name(), partial(server.upload, **roles)
    dataset_id = upload(saved(table, "CSV"))["id"]
    dataset, version = f"/datasets/{dataset_id}", f"/models/{name}/versions/1"
    edit_id = cache(lambda: server.edit(dataset_id)["edit_id"])
    trained = cache(lambda: server.train(name, dataset_id))
    rows = sent.drop(columns=[roles[role] for role in ("id", "group") if role in roles])
    number = rows.select_dtypes("number").columns[0]

    def nothing():
        return None

    def get(path, headers=None, **query):
        server.send("GET", path, headers=headers, **query).raise_for_status()

    def post(path, **query):
        return lambda body: server.http.post(path, content=body[0], headers=body[1], params=query).raise_for_status()

    def body_of(encode, *arguments):
        return lambda: trained() and encode(*arguments)

    def in_order(encode, step=1):
        """The features alone, for a form that has no names."""
        return body_of(lambda: encode(sent[[each["name"] for each in server.call("GET", version)["features"]]][::step]))

    for form in ("CSV", "gzipped CSV", "Parquet", "JSON", "JSON Lines", "ARFF", "xlsx"):
        part = table.head(200_000 // table.shape[1]) if form == "xlsx" else table  # writing one is slow
        yield f"upload {form}", lambda part=part, form=form: saved(part, form), upload
    yield "download CSV", nothing, lambda _: get(f"{dataset}/rows", CSV)
    yield "download Parquet", nothing, lambda _: get(f"{dataset}/rows", {"Accept": PARQUET})
    yield "a page of rows", nothing, lambda _: get(f"{dataset}/rows")
    yield "edit auto", nothing, lambda _: edit_id()
    yield "edit vote", nothing, lambda _: server.edit(dataset_id, rule="vote")
    yield "edit report CSV", edit_id, lambda edit: get(f"/edits/{edit}/rows", CSV)
    yield "apply a review", edit_id, lambda edit: client.apply_review(edit, "relabel")
    yield "train auto", nothing, lambda _: trained()
    limited = {"decision": {"class": "c1", "top_share": 0.1}, "monotone": {"class": "c1", "rises_with": [number]}}
    yield "train monotone, with a decision", nothing, lambda _: server.train(new_name(), dataset_id, **limited)
    for objective in ("distance", "count", "entropy")[:objectives]:
        yield (
            f"train strict {objective}",
            nothing,
            lambda _, objective=objective: server.train(new_name(), dataset_id, strategy="strict", objective=objective),
        )
    yield "read a version", trained, lambda _: get(version)
    yield "evaluate", trained, lambda _: server.call("POST", f"{version}/evaluate", {"dataset_id": dataset_id})
    redecided = cache(
        lambda: trained() and server.call("POST", f"{version}/decisions", {"decision": limited["decision"]})
    )
    yield "another decision", trained, lambda _: redecided()
    # Rows that training saw would be left out, so these differ a little, and are other customers'.
    others = table.assign(
        **{number: table[number] + 1e-4}, **{roles[r]: "x" + table[roles[r]] for r in roles.keys() & {"id", "group"}}
    )
    later = body_of(lambda: redecided() and upload(saved(others, "CSV"))["id"])
    yield "compare on a dataset", later, lambda later_id: client.compare(name, 2, on=later_id)
    yield "drift of a dataset", trained, lambda _: get(f"{version}/drift", dataset_id=dataset_id)
    predict, infer = f"/api/v1/models/{name}/predict", f"/v2/models/{name}/infer"
    yield "predict named rows", body_of(named_rows, sent), post(predict)
    yield "predict arrays", in_order(array_rows), post(predict)
    yield "predict a file", body_of(lambda: (saved(table, "CSV"), CSV)), post(predict)
    yield "predict /v2 JSON", in_order(json_tensor), post(infer)
    yield "predict /v2 binary", in_order(binary_tensors), post(infer)
    yield "explain a tenth", in_order(array_rows, 10), post(predict, explain=True)
    for form in ("json", "text", "sql", "onnx"):
        yield f"export {form}", trained, lambda _, form=form: get(f"{version}/export", format=form)
    yield "plot the skeleton", nothing, lambda _: get(f"{dataset}/plot")
    yield "plot the steps", trained, lambda _: get(f"{version}/plot")
    yield "client upload", nothing, lambda _: client.upload(table, **roles)
    yield "client rows", nothing, lambda _: client.rows(dataset_id)
    yield "client suspects", edit_id, client.suspects
    yield "client predict a frame", trained, lambda _: client.predict(name, sent, probabilities=True)
    yield "client predict dicts", body_of(lambda: cells(sent).to_dict("records")), partial(client.predict, name)
    yield "client explain a tenth", trained, lambda _: client.explain(name, sent[::10])
    if roles:
        logged = cache(lambda: redecided() and client.set_log(name) and client.set_alias(name, 1, shadow=2))
        yield (
            "log and shadow a frame",
            logged,
            lambda _: (client.predict(name, sent), client.predictions(name, id="O1")),
        )
        yield "add outcomes", logged, lambda _: client.add_outcomes(name, table[["order", "label"]])
        yield "performance", logged, lambda _: client.performance(name)
        yield "compare on the log", logged, lambda _: client.compare(name, 2)
        yield "drift of the log", logged, lambda _: get(f"{version}/drift")
        yield "client logged predictions", logged, lambda _: client.predictions(name)
        yield "a dataset from the log", logged, lambda _: client.dataset_from_log(name)
    yield (
        "Python skeleton, β 2",
        lambda: rows.select_dtypes("number").dropna().drop_duplicates(),
        lambda points: beta_skeleton(points, 2, 50),
    )
    yield "Python edit", nothing, lambda _: SkeletonEditor().fit_resample(rows, table.label)
    yield "Python fit", nothing, lambda _: AsymmetricClassifier().fit(rows, table.label)
    exported = body_of(lambda: load_model(server.send("GET", f"{version}/export").content))
    yield "Python predict", exported, lambda model: model.predict(sent)
    yield "Python explain a tenth", exported, lambda model: model.explain(sent[::10])


def measured(prepare, call):
    """The seconds and the megabytes, or else why there are none."""
    try:
        prepared = prepare()
        with watching_memory(os.getpid()) as gained:
            _, seconds = timed(call, prepared, clock=time.perf_counter)
    except (AssertionError, LunecutError, HTTPStatusError) as error:
        print(str(error)[:400], file=sys.stderr)
        return STOPPED if "LUNECUT_JOB_SECONDS" in str(error) else "refused", 0
    return f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}", gained[0]


def at_both_sizes(server, small, large):
    figures = [measured(*small)]
    figures.append(figures[0] if figures[0][0] == STOPPED else measured(*large))
    if figures[1][0] == STOPPED:  # its process is being replaced, which the next figure must not include
        server.edit(server.upload()["id"], decisions=[])
    (first, _), (second, megabytes) = figures
    return f"{first} / {second}" + (f" ({megabytes:.0f})" if megabytes >= 50 else "")


def in_seconds(call):
    return f"{measured(str, lambda _: call())[0]} s"


def long_lists(server):
    server.train("m", server.upload()["id"])
    export = server.send("GET", "/models/m/versions/1/export").content
    definition, about = parse_model(export), About.model_validate(json.loads(export)["about"])
    with open_database(server.database_url) as database, database.writing() as session:
        for number in range(10_000):
            datasets.add_dataset(session, "d", about.reading, "", [])
            add_version(session, "m" if number % 10 else f"m{number}", definition, about)
    for path in ("/datasets", "/models", "/models/m/versions"):
        yield f"the first page of {path}", in_seconds(partial(server.call, "GET", path))
        yield f"every page of {path}", in_seconds(partial(server.items, path, limit=1000))
    yield (
        "a prediction from each of 2,000 versions",
        in_seconds(lambda: [server.predict("m", [], version=n) for n in range(1, 2001)]),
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
    parser.add_argument("--objectives", type=int, default=1, help="how many of the strict strategy's three to time")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", category=UserWarning)  # of categories that training never saw
    warm_up()
    shapes, found = [shape for shape in options.shapes if shape in SHAPES], {}
    with service(job_seconds=options.patience) as server, Client(server.url, progress=False) as client:
        for shape in shapes:
            rows, make = SHAPES[shape]
            sizes = (features_of(server, client, make(count), options.objectives) for count in (rows, 10 * rows))
            for (feature, *small), (_, *large) in zip(*sizes, strict=True):
                if any(word in feature for word in options.features):
                    found.setdefault(feature, {})[shape] = figure = at_both_sizes(server, small, large)
                    print(f"{shape}, {feature}: {figure}", file=sys.stderr, flush=True)
        titles = [f"{shape}, {SHAPES[shape][0]:,} rows" for shape in shapes]
        print(f"| | {' | '.join(titles)} |\n|---|{'---|' * len(shapes)}")
        for feature, figures in found.items():
            print(f"| {feature} | {' | '.join(figures.get(shape, '') for shape in shapes)} |")
        for shape in extras.keys() & options.shapes:
            for what, figure in extras[shape](server):
                print(f"| {what} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
