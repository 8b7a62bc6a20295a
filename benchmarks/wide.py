"""Every feature, through HTTP, the client and Python, on awkward shapes at two sizes, with the memory it took.

python -m benchmarks.wide [--shapes NAME ...] [--features WORD ...] [--patience SECONDS]

A cell is wall seconds at the two sizes, then the most megabytes that any one process gained at the larger. A job that
passes `--patience` is stopped.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from functools import partial
from unittest import mock

from httpx2 import HTTPStatusError

from benchmarks.common import timed
from benchmarks.features import Features
from benchmarks.running import service, watching_memory
from benchmarks.shapes import SHAPES
from lunecut import Client
from lunecut.app.jobs.warmup import warm_up
from lunecut.app.releases.models import add_version
from lunecut.errors import LunecutError
from lunecut.store import datasets, versions
from tests.service import open_database

STOPPED = "–"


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


def halves(table):
    """Rows to learn from, and later ones to score on."""
    return table[: len(table) // 2], table[len(table) // 2 :].reset_index(drop=True)


def in_seconds(call):
    return f"{measured(str, lambda _: call())[0]} s"


def long_lists(server):
    server.train("m", server.upload()["id"])
    with open_database(server.database_url) as database, database.writing() as session:
        definition, about = versions.read_definition(session, "m", 1), versions.read_about(session, "m", 1)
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
            tables = (halves(make(2 * count)) for count in (rows, 10 * rows))
            sizes = (Features(server, client, *pair).all(options.objectives) for pair in tables)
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
