"""The whole skeleton: choose the algorithm, refuse what cannot fit, and share out the work."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from lunecut.numeric.threads import in_threads
from lunecut.skeleton.blocker import are_joined
from lunecut.skeleton.compiled import Indices, batches
from lunecut.skeleton.memory import EdgeBudget
from lunecut.skeleton.region import nearer_reach, reach
from lunecut.skeleton.sweep import sweep, sweep_back
from lunecut.skeleton.tree import Tree
from lunecut.skeleton.walk import walk

Finder = Callable[[Indices, Indices], tuple[int, int]]

_REMEDY = "Set max_neighbors, or raise beta."
_SAMPLE = 64
_TURN = 4  # points timed at once
_NOISE_SECONDS = 0.001


def whole_skeleton(tree: Tree, beta: float) -> Indices:
    """The edges (m, 2) between the tree's slots, each once, in no order."""
    slots = np.flatnonzero(tree.rows >= 0)
    sample = np.random.default_rng(0).choice(slots, min(_SAMPLE, len(slots)), replace=False)
    budget = EdgeBudget()
    algorithm = _faster_algorithm(tree, beta, sample, budget)
    finder = partial(algorithm, tree, beta)
    if not budget.fits(len(slots) ** 2 / 2):
        _refuse_early(tree, finder, sample, len(slots), budget)
    pairs = _find_all(tree, finder, slots, budget)
    if algorithm is sweep and _needs_sweep_back(beta):
        sizes = np.bincount(pairs[:, 1], minlength=len(tree.rows))
        candidates = pairs[:, 1] << 32 | pairs[:, 0]
        del pairs
        candidates.sort()
        candidates &= 2**32 - 1
        finder = partial(sweep_back, tree, beta, np.r_[0, np.cumsum(sizes)], candidates)
        pairs = _find_all(tree, finder, np.flatnonzero(sizes), budget)
    return pairs


def _faster_algorithm(tree: Tree, beta: float, sample: Indices, budget: EdgeBudget) -> Callable[..., tuple[int, int]]:
    """Both give the same graph. Which is faster depends on the data's own dimension, so unclear cases are timed."""
    slots, columns = tree.points.shape
    if columns <= 3 and beta >= 0.5:
        return walk
    if slots <= 2048:
        return sweep
    _refuse_dense(tree, beta, budget)
    roomy, tight = np.empty((slots * (_TURN + 1), 2), np.int64), 64
    _timed(sweep, tree, beta, sample[:0], roomy)  # compile first
    _timed(walk, tree, beta, sample[:0], roomy)
    sweeping = walking = 0.0
    for turn in sample.reshape(-1, _TURN):
        sweeping += _timed(sweep, tree, beta, turn, roomy)[0] * (1.5 if _needs_sweep_back(beta) else 1)
        # The walk may be far slower. It stops when it has no room, and gets more only while it keeps up.
        while True:
            seconds, finished = _timed(walk, tree, beta, turn, roomy[:tight])
            if walking + seconds > 4 * sweeping + _NOISE_SECONDS:
                return sweep
            if finished:
                break
            tight *= 4
        walking += seconds
        if sweeping > 4 * walking + _NOISE_SECONDS:
            break
    return walk if walking < sweeping else sweep


def _timed(
    algorithm: Callable[..., tuple[int, int]], tree: Tree, beta: float, slots: Indices, pairs: Indices
) -> tuple[float, bool]:
    start = time.thread_time()
    done, _ = algorithm(tree, beta, slots, pairs)
    return time.thread_time() - start, done == len(slots)


def _needs_sweep_back(beta: float) -> bool:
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
