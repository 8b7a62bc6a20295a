"""The exact skeleton: choose the algorithm, refuse what cannot fit, and share out the work."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import coo_array

from lunecut.core.limits import available_bytes
from lunecut.core.records import Integers
from lunecut.core.threads import batches, in_threads
from lunecut.errors import TooLarge
from lunecut.learning.skeleton.by_scan import as_scan_points, edges_by_scan
from lunecut.learning.skeleton.by_tree import edges_by_tree
from lunecut.learning.skeleton.region import are_joined, nearer_reach, reach
from lunecut.learning.skeleton.tree import Tree

# Takes slots and room for pairs, as `edges_by_tree` does.
Finder = Callable[[Integers, Integers], tuple[int, int]]

_BYTES_PER_EDGE = 56  # while the result is put together, with room to spare
_SMALL_BYTES = 2**25  # below this, looking up the free memory is not worth its time
_REMEDY = "Set max_neighbors, or raise beta."
_SAMPLE = 64  # points from which time and size are judged
_TURN = 4  # points timed at once
_NOISE_SECONDS = 0.001


class EdgeBudget:
    """How many edges fit in the memory that was free when it was first asked about a large number."""

    def __init__(self) -> None:
        self._available: int | None = None

    def fits(self, edges: float) -> bool:
        if edges * _BYTES_PER_EDGE <= _SMALL_BYTES:
            return True
        if self._available is None:
            self._available = available_bytes()
        return edges * _BYTES_PER_EDGE <= self._available

    def require(self, edges: float, remedy: str) -> None:
        if not self.fits(edges):
            needed, free = edges * _BYTES_PER_EDGE / 1e9, (self._available or 0) / 1e9
            raise TooLarge(f"The graph needs about {needed:,.1f} GB of memory and {free:,.1f} GB is free. {remedy}")


def exact_skeleton(tree: Tree, beta: float) -> Integers:
    """The edges (m, 2) between the tree's slots, each once, in no order."""
    slots = np.flatnonzero(tree.rows >= 0)
    sample = np.random.default_rng(0).choice(slots, min(_SAMPLE, len(slots)), replace=False)
    budget = EdgeBudget()
    finder = _faster_finder(tree, beta, sample, budget)
    if not budget.fits(len(slots) ** 2 / 2):
        _refuse_early(tree, finder, sample, len(slots), budget)
    pairs = _find_all(tree, finder, slots, budget)
    if finder.func is edges_by_scan and _needs_both_ends(beta):
        back = coo_array((np.ones(len(pairs), np.bool_), pairs.T[::-1]), shape=(len(tree.rows),) * 2).tocsr()
        del pairs
        finder = partial(finder, among=(back.indptr.astype(np.int64), back.indices.astype(np.int32, copy=False)))
        pairs = _find_all(tree, finder, np.flatnonzero(np.diff(back.indptr)), budget)
    return pairs


def _faster_finder(tree: Tree, beta: float, sample: Integers, budget: EdgeBudget) -> partial[tuple[int, int]]:
    """Both give the same graph. Which is faster depends on the data's own dimension, so unclear cases are timed."""
    slots, columns = tree.points.shape
    by_tree = partial(edges_by_tree, tree, beta)
    if columns <= 3 and beta >= 0.5:
        return by_tree
    by_scan = partial(edges_by_scan, as_scan_points(tree), beta)
    if slots <= 2048:
        return by_scan
    _refuse_dense(tree, beta, budget)
    pairs, allowed = np.empty((slots * (_TURN + 1), 2), np.int32), 64
    for finder in (by_scan, by_tree):
        finder(sample[:0], pairs)  # compile first
    scan_seconds = tree_seconds = 0.0
    for turn in sample.reshape(-1, _TURN):
        scan_seconds += _timed(by_scan, turn, pairs)[0] * (1.5 if _needs_both_ends(beta) else 1)
        # The tree may be far slower. It stops when it has no room for pairs, and gets more only while it keeps up.
        while True:
            seconds, finished = _timed(by_tree, turn, pairs[:allowed])
            if tree_seconds + seconds > 4 * scan_seconds + _NOISE_SECONDS:
                return by_scan
            if finished:
                break
            allowed *= 4
        tree_seconds += seconds
        if scan_seconds > 4 * tree_seconds + _NOISE_SECONDS:
            break
    return by_tree if tree_seconds < scan_seconds else by_scan


def _timed(finder: Finder, slots: Integers, pairs: Integers) -> tuple[float, bool]:
    start = time.thread_time()
    done, _ = finder(slots, pairs)
    return time.thread_time() - start, done == len(slots)


def _needs_both_ends(beta: float) -> bool:
    return nearer_reach(beta) < reach(beta)


def _refuse_dense(tree: Tree, beta: float, budget: EdgeBudget) -> None:
    """In a dense graph even one point's edges take long to find. Random pairs tell its size sooner."""
    slots = np.flatnonzero(tree.rows >= 0)
    all_pairs, joined = len(slots) ** 2 / 2, 0
    if budget.fits(all_pairs):
        return
    for turn, pairs in enumerate(np.random.default_rng(0).choice(slots, (32, 8, 2), replace=False), 1):
        joined += int(are_joined(tree, pairs, beta).sum())
        estimate = joined / (turn * len(pairs)) * all_pairs
        if joined >= 8 and not budget.fits(estimate / 4):  # far beyond what chance explains
            budget.require(estimate, _REMEDY)


def _refuse_early(tree: Tree, finder: Finder, sample: Integers, count: int, budget: EdgeBudget) -> None:
    """Judge the size of the graph from a few points. The largest degree is left out: one hub says little."""
    degrees = []
    for turn in range(len(sample)):
        degrees.append(len(_find(tree, finder, sample[turn : turn + 1])))
        estimate = (sum(degrees) - max(degrees)) / len(degrees) * count
        if not budget.fits(estimate * len(degrees) / len(sample)):  # too large even if the rest had no edges
            break
    budget.require(estimate, _REMEDY)


def _find_all(tree: Tree, finder: Finder, slots: Integers, budget: EdgeBudget) -> Integers:
    parts, total = [np.empty((0, 2), np.int32)], 0
    for part in in_threads(partial(_find, tree, finder), batches(slots, 256)):
        parts.append(part)
        total += len(part)
        budget.require(total, _REMEDY)
    return np.concatenate(parts)


def _find(tree: Tree, finder: Finder, slots: Integers) -> Integers:
    pairs, parts = np.empty((len(tree.rows) + 2**16, 2), np.int32), []
    while len(slots):
        done, written = finder(slots, pairs)
        parts.append(pairs[:written].copy())
        slots = slots[done:]
    return np.concatenate(parts)
