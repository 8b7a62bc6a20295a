"""The exact skeleton: choose the algorithm, refuse what cannot fit, and share out the work."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from scipy.sparse import vstack

from lunecut.core.limits import available_bytes
from lunecut.core.records import Integers
from lunecut.core.threads import batches, in_threads
from lunecut.errors import TooLarge
from lunecut.learning.skeleton.bits import Bits, link_count, turned
from lunecut.learning.skeleton.by_scan import as_scan_points, edges_by_scan
from lunecut.learning.skeleton.by_tree import edges_by_tree, write_edges
from lunecut.learning.skeleton.region import are_joined, nearer_reach, reach
from lunecut.learning.skeleton.tree import Tree

Result = TypeVar("Result")

_BYTES_PER_EDGE = 56  # while the result is put together, with room to spare
_SMALL_BYTES = 2**25  # below this, looking up the free memory is not worth its time
_SAMPLE = 64  # points from which time and size are judged
_BATCH = 1024  # slots at the least, since each batch makes a sparse matrix
_TURN = 4  # points timed at once
_NOISE_SECONDS = 0.001


class EdgeBudget:
    """How many edges fit in the memory that was free when it was first asked about a large number."""

    def __init__(self, most_bytes: float = np.inf) -> None:
        """`most_bytes` is enough however many edges there are."""
        self.most_bytes = most_bytes

    @cached_property
    def free(self) -> int:
        return available_bytes()

    def fits(self, edges: float) -> bool:
        needed = min(edges * _BYTES_PER_EDGE, self.most_bytes)
        return needed <= _SMALL_BYTES or needed <= self.free

    def require(self, edges: float, remedy: str = "Set max_neighbors, or raise beta.") -> None:
        if not self.fits(edges):
            needed, free = min(edges * _BYTES_PER_EDGE, self.most_bytes) / 1e9, self.free / 1e9
            raise TooLarge(f"The graph needs about {needed:,.1f} GB of memory and {free:,.1f} GB is free. {remedy}")


def exact_skeleton(tree: Tree, beta: float, budget: EdgeBudget) -> Bits:
    """The edges between the tree's slots, each one way round."""
    slots = np.flatnonzero(tree.rows >= 0)
    sample = np.random.default_rng(0).choice(slots, min(_SAMPLE, len(slots)), replace=False)
    finder = _faster_finder(tree, beta, sample, budget)
    if not budget.fits(len(slots) ** 2 / 2):
        _refuse_early(finder, sample, len(slots), budget)
    edges = _find_all(tree, finder, budget)
    if finder.func is edges_by_scan and _needs_both_ends(beta):
        return _find_all(tree, partial(finder, among=turned(edges)), budget)
    return edges


def _faster_finder(tree: Tree, beta: float, sample: Integers, budget: EdgeBudget) -> partial[Bits]:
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
    by_scan(sample[:0])  # compile first
    write_edges(tree, beta, sample[:0], pairs)
    scan_seconds = tree_seconds = 0.0
    for turn in sample.reshape(-1, _TURN):
        scan_seconds += _timed(partial(by_scan, turn))[0] * (1.5 if _needs_both_ends(beta) else 1)
        # The tree may be far slower. It stops when it has no room for pairs, and gets more only while it keeps up.
        while True:
            seconds, (done, _) = _timed(partial(write_edges, tree, beta, turn, pairs[:allowed]))
            if tree_seconds + seconds > 4 * scan_seconds + _NOISE_SECONDS:
                return by_scan
            if done == len(turn):
                break
            allowed *= 4
        tree_seconds += seconds
        if scan_seconds > 4 * tree_seconds + _NOISE_SECONDS:
            break
    return by_tree if tree_seconds < scan_seconds else by_scan


def _timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start, result = time.thread_time(), work()
    return time.thread_time() - start, result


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
            budget.require(estimate)


def _refuse_early(finder: partial[Bits], sample: Integers, count: int, budget: EdgeBudget) -> None:
    """Judge the size of the graph from a few points. The largest degree is left out: one hub says little."""
    degrees = []
    for turn in range(len(sample)):
        degrees.append(link_count(finder(sample[turn : turn + 1])))
        estimate = (sum(degrees) - max(degrees)) / len(degrees) * count
        if not budget.fits(estimate * len(degrees) / len(sample)):  # too large even if the rest had no edges
            break
    budget.require(estimate)


def _find_all(tree: Tree, finder: partial[Bits], budget: EdgeBudget) -> Bits:
    parts, total = [], 0
    for part in in_threads(finder, batches(np.arange(len(tree.rows)), _BATCH)):
        parts.append(part)
        budget.require(total := total + link_count(part))
    return vstack(parts, format="csr")
