"""Time beta-skeletons: `python -m benchmarks.graphs [SECTION ...] [--data DIR]`. Times are CPU seconds."""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from benchmarks.common import peak_megabytes, peer_preprocessing, timed
from benchmarks.tables import labelled_tables
from lunecut.errors import TooLarge
from lunecut.skeleton.graph import beta_skeleton, distinct_skeleton


def uniform(rows, columns):
    return np.random.default_rng(0).random((rows, columns))


def best_of(repeats, function, *arguments):
    return min(timed(function, *arguments)[1] for _ in range(repeats))


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def warm_up():
    for columns, bound in ((2, None), (9, None), (2, 4)):
        beta_skeleton(uniform(99, columns), 3, bound)


def with_matrix(points, beta):
    """The graph of beta 1 or 2 from an n x n matrix: the 32 nearest points screen, and all points confirm."""
    squared, combine, edges = cdist(points, points, "sqeuclidean"), np.add if beta == 1 else np.maximum, []
    for p, row in enumerate(squared):
        near = np.argsort(row)[:32]
        rest = p + 1 + np.flatnonzero(combine(squared[near, p + 1 :], row[near, None]).min(0) >= row[p + 1 :])
        edges.append(rest[combine(squared[rest], row).min(1) >= row[rest]])
    return edges


def peers(_):
    for shape in ((100_000, 2), (20_000, 3), (5_000, 8), (2_000, 32)):
        points = uniform(*shape)
        for beta in (1, 2):
            peer = best_of(2, Delaunay, points) if shape[1] <= 3 else best_of(2, with_matrix, points, beta)
            ours = best_of(2, beta_skeleton, points, beta)
            print(f"{shape}, beta {beta}: {ours:.3f} s, peer {peer:.3f} s, {peer / ours:.1f}x")


def large_run(rows, columns, beta):
    warm_up()
    points, start = uniform(rows, columns), time.process_time()
    try:
        outcome = f"{len(beta_skeleton(points, beta)):,} edges"
    except TooLarge:
        outcome = "refused"
    return f"{outcome}, {time.process_time() - start:.2f} s, {peak_megabytes():.0f} MB"


def scale(_):
    for case in ((100_000, 2, 1), (1_000_000, 2, 1), (50_000, 16, 2), (200_000, 32, 1)):
        print(f"{case[:2]}, beta {case[2]}: {in_new_process(large_run, *case)}")


def betas(_):
    for shape in ((20_000, 2), (20_000, 3), (2_000, 16)):
        for beta in (0.2, 0.5, 0.8, 1.5, 5):
            edges, seconds = timed(beta_skeleton, uniform(*shape), beta)
            print(f"{shape}, beta {beta}: {len(edges):,} edges, {seconds:.2f} s")


def shapes(_):
    rng, rows = np.random.default_rng(0), 40_000
    turns = np.arange(rows) * 2 * np.pi / rows
    tables = {
        "uniform": uniform(rows, 2),
        "40 tight clusters": rng.normal(0, 1e-3, (rows, 2)) + rng.random((40, 2)).repeat(rows // 40, axis=0),
        "grid": np.indices((200, 200)).reshape(2, -1).T * 0.1,
        "line in 20-D": np.outer(rng.random(rows), rng.random(20)),
        "copies of 900 points": rng.integers(0, 30, (rows, 2)),
        "regular polygon": np.c_[np.cos(turns), np.sin(turns)],
        "5,000 rows, 44 one-hot columns": np.hstack([np.eye(k)[rng.integers(0, k, 5000)] for k in (2, 5, 7, 14, 16)]),
    }
    for name, points in tables.items():
        for beta in (1, 2):
            (_, edges), seconds = timed(distinct_skeleton, points, beta)
            print(f"{name}, beta {beta}: {len(edges):,} edges, {seconds:.2f} s")


def bounded(folder):
    tables = {name: peer_preprocessing().fit_transform(features) for name, features, _ in labelled_tables(folder)}
    tables["normal"] = np.random.default_rng(0).normal(size=(100_000, 20))
    for name, points in tables.items():
        print(f"{name} {points.shape}: {timed(distinct_skeleton, points, 1, 16)[1]:.2f} s")


def first_calls():
    calls = {"walk": ((99, 2), None), "sweep": ((99, 9), None), "bounded": ((99, 9), 4)}
    return ", ".join(
        f"{name} {timed(beta_skeleton, uniform(*shape), 1, bound)[1]:.1f} s" for name, (shape, bound) in calls.items()
    )


def compiling(_):
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        print(f"empty cache: {in_new_process(first_calls)}")
        print(f"full cache: {in_new_process(first_calls)}")
    del os.environ["NUMBA_CACHE_DIR"]


def main():
    sections = {section.__name__: section for section in (peers, scale, betas, shapes, bounded, compiling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    parser.add_argument("--data", default="large", help="a suite or a folder, for the bounded section")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    warm_up()
    for name in arguments.sections or sections:
        print(f"# {name}")
        sections[name](arguments.data)


if __name__ == "__main__":
    main()
