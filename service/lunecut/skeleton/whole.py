"""The whole skeleton: choose the algorithm, refuse what cannot fit, and share out the work."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from lunecut.skeleton.compiled import Indices, batches, in_threads
from lunecut.skeleton.memory import EdgeBudget
from lunecut.skeleton.region import nearer_reach, reach
from lunecut.skeleton.sweep import sweep, sweep_back
from lunecut.skeleton.tree import Tree
from lunecut.skeleton.walk import walk

Finder = Callable[[Indices, Indices], tuple[int, int]]

_REMEDY = "Set max_neighbors, or raise beta."
_SAMPLE = 64


def whole_skeleton(tree: Tree, beta: float) -> Indices:
    """The edges (m, 2) between the tree's slots, each once, in no order."""
    slots = np.flatnonzero(tree.rows >= 0)
    sample = np.random.default_rng(0).choice(slots, min(_SAMPLE, len(slots)), replace=False)
    algorithm = _faster_algorithm(tree, beta, sample)
    finder = partial(algorithm, tree, beta)
    budget = EdgeBudget()
    if not budget.fits(len(slots) ** 2 / 2):
        _refuse_early(tree, finder, sample, len(slots), budget)
    pairs = _find_all(tree, finder, slots, budget)
    if algorithm is sweep and nearer_reach(beta) < reach(beta):
        sizes = np.bincount(pairs[:, 1], minlength=len(tree.rows))
        candidates = pairs[:, 1] << 32 | pairs[:, 0]
        del pairs
        candidates.sort()
        candidates &= 2**32 - 1
        finder = partial(sweep_back, tree, beta, np.r_[0, np.cumsum(sizes)], candidates)
        pairs = _find_all(tree, finder, np.flatnonzero(sizes), budget)
    return pairs


def _faster_algorithm(tree: Tree, beta: float, sample: Indices) -> Callable[..., tuple[int, int]]:
    """Both give the same graph. Which is faster depends on the data's own dimension, so unclear cases are timed."""
    slots, columns = tree.points.shape
    if columns <= 3 and beta >= 1:
        return walk
    if slots <= 4096:
        return sweep
    pairs = np.empty((slots, 2), np.int64)
    spent = {walk: 0.0, sweep: 0.0}
    for algorithm in spent:
        algorithm(tree, beta, sample[:0], pairs)  # compile first
    for turn in range(len(sample) // 2):
        for algorithm in spent:
            start = time.perf_counter()
            algorithm(tree, beta, sample[turn : turn + 1], pairs)
            spent[algorithm] += time.perf_counter() - start
        if turn >= 3 and max(spent.values()) > 5 * min(spent.values()):
            break
    return min(spent, key=spent.__getitem__)


def _refuse_early(tree: Tree, finder: Finder, sample: Indices, count: int, budget: EdgeBudget) -> None:
    """Judge the size of the graph from a few points. The largest degree is left out: one hub says little."""
    degrees = []
    for turn in range(len(sample)):
        degrees.append(len(_find(tree, finder, sample[turn : turn + 1])))
        estimate = (sum(degrees) - max(degrees)) / len(degrees) * count
        if not budget.fits(estimate * len(degrees) / len(sample)):  # too large even if the rest had no edges
            break
    budget.require(estimate, _REMEDY)


def _find_all(tree: Tree, finder: Finder, slots: Indices, budget: EdgeBudget) -> Indices:
    parts, total = [np.empty((0, 2), np.int64)], 0
    for part in in_threads(partial(_find, tree, finder), batches(slots, 256)):
        parts.append(part)
        total += len(part)
        budget.require(total, _REMEDY)
    return np.concatenate(parts)


def _find(tree: Tree, finder: Finder, slots: Indices) -> Indices:
    pairs, parts = np.empty((len(tree.rows) + 2**16, 2), np.int64), []
    while len(slots):
        done, written = finder(slots, pairs)
        parts.append(pairs[:written].copy())
        slots = slots[done:]
    return np.concatenate(parts)
