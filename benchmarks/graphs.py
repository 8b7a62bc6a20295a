"""Time β-skeletons: `python -m benchmarks.graphs [SECTION ...] [--data DIR]`. Times are CPU seconds."""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numba
import numpy as np
import pandas as pd
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

import lunecut  # whose kernels load at first use, so that `without_private_options` can come before them
from benchmarks.common import peak_megabytes, timed
from benchmarks.tables import labelled_tables
from lunecut.errors import TooLarge


def beta_skeleton(*arguments):
    return lunecut.beta_skeleton(*arguments)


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
    for shape in ((20_000, 2), (5_000, 3), (2_000, 16)):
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
        "regular polygon": np.c_[np.cos(turns), np.sin(turns)],
    }
    for name, points in tables.items():
        for beta in (1, 2):
            edges, seconds = timed(beta_skeleton, points, beta)
            print(f"{name}, beta {beta}: {len(edges):,} edges, {seconds:.2f} s")


def edits(folder):
    """The skeletons that the two rules build."""
    print(
        f"auto, one region: {best_of(2, beta_skeleton, np.random.default_rng(0).normal(size=(4096, 17)), 1, 16):.2f} s"
    )
    rng = np.random.default_rng(0)
    categories = pd.DataFrame({f"of {size}": rng.integers(0, size, 10_000) for size in (2, 5, 7, 14, 16)}).astype(str)
    tables = [("five categories", categories, rng.integers(0, 2, 10_000))]
    lunecut.SkeletonEditor(rule="vote", beta=2).fit(categories[:99], np.arange(99) % 2)
    for name, features, labels in [*tables, *(labelled_tables(folder, 10_000) if folder else [])]:
        for options in ({}, {"beta": 2}, {"max_neighbors": 32}):
            editor, seconds = timed(lunecut.SkeletonEditor(rule="vote", **options).fit, features, labels)
            print(f"vote, {name} {features.shape}, {options}: {editor.report_.flagged:,} flagged, {seconds:.2f} s")


def vectors(_):
    """The skeleton's inner loop, one point's region test on a block of 32, with and without LLVM vectors."""
    from lunecut.learning.skeleton.region import MARGIN, inside
    from lunecut.learning.skeleton.vectors import OPTIONS, WIDTH, as_blocks, bit_count, distances

    @numba.njit(**OPTIONS)
    def with_vectors(points, blocks, a, beta):
        found = 0
        for block in range(len(points) // WIDTH):
            c = distances(blocks, block, points, 0)
            for r in range(len(points)):
                found += bit_count(inside(a[r], distances(blocks, block, points, r), c, beta))
        return found

    @numba.njit(fastmath=True, error_model="numpy")
    def with_loops(points, blocks, a, beta):
        found, columns, b, c = 0, points.shape[1], np.empty(WIDTH), np.empty(WIDTH)
        for block in range(len(points) // WIDTH):
            rows = blocks[block * columns : (block + 1) * columns]
            for r in range(len(points)):
                for entry in range(WIDTH):
                    b[entry] = 0.0
                for column in range(columns):
                    at = points[r, column]
                    for entry in range(WIDTH):
                        b[entry] += (at - rows[column, entry]) ** 2
                if r == 0:
                    c[:] = b * (1 - MARGIN)
                to_r, share = a[r], 2 / beta - 1
                for entry in range(WIDTH):
                    found += max(to_r, b[entry]) + min(to_r, b[entry]) * share < c[entry]
        return found

    for columns in (2, 8, 32):
        points = uniform(4096, columns)
        arguments = points, as_blocks(points), ((points - points[0]) ** 2).sum(axis=1), 1.5
        assert with_vectors(*arguments) == with_loops(*arguments)
        fast, plain = (best_of(3, test, *arguments) * 1e9 * WIDTH / 4096**2 for test in (with_vectors, with_loops))
        print(f"{columns} columns: {fast:.0f} ns with vectors, {plain:.0f} ns with loops, {plain / fast:.1f}x")


def first_calls():
    calls = {"tree": ((99, 2), None), "scan": ((99, 9), None), "bounded": ((99, 9), 4)}
    firsts = [f"{name} {timed(beta_skeleton, uniform(*shape), 1, k)[1]:.1f} s" for name, (shape, k) in calls.items()]
    later = [f"{shape} {best_of(2, beta_skeleton, uniform(*shape)):.2f} s" for shape in ((100_000, 2), (5_000, 8))]
    return f"first {', '.join(firsts)}; then {', '.join(later)}"


def without_private_options():
    njit, private = numba.njit, ("_nrt", "no_cfunc_wrapper", "no_cpython_wrapper")
    numba.njit = lambda *given, **options: njit(*given, **{key: options[key] for key in options.keys() - private})
    return first_calls()


def compiling(_):
    for name, runs in (("as shipped", [first_calls] * 2), ("without private options", [without_private_options])):
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            for cache, run in zip(("empty", "full"), runs, strict=False):
                print(f"{name}, {cache} cache: {in_new_process(run)}")
    del os.environ["NUMBA_CACHE_DIR"]


def main():
    sections = {section.__name__: section for section in (peers, scale, betas, shapes, edits, vectors, compiling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    parser.add_argument("--data", help="a suite or a folder of more tables, for the edits section")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    warm_up()
    for name in arguments.sections or sections:
        print(f"# {name}")
        sections[name](arguments.data)


if __name__ == "__main__":
    main()
