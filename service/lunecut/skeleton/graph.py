"""Beta-skeletons: two points are joined unless a third lies inside their forbidden region (see `region`)."""

import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lunecut.skeleton.bounded import bounded_skeletons
from lunecut.skeleton.compiled import Indices
from lunecut.skeleton.copies import pairs_of_rows
from lunecut.skeleton.inputs import checked_beta, checked_count
from lunecut.skeleton.points import distinct_points
from lunecut.skeleton.tree import build_tree
from lunecut.skeleton.whole import whole_skeleton


def beta_skeleton(points: ArrayLike, beta: float = 1.0, max_neighbors: int | None = None) -> Indices:
    """The exact beta-skeleton of the rows of `points` (n, d), as sorted edges (m, 2) with i < j.

    β = 1 gives the Gabriel graph and β = 2 the relative neighbourhood graph; a larger β gives fewer edges. Copies of
    a row are joined and share their neighbours. With `max_neighbors`, an edge of the skeleton is kept only if one end
    is among that many nearest distinct points of the other. Raises `TooLarge` if the graph cannot fit in memory.
    """
    groups, pairs = _skeletons(points, [beta], max_neighbors)
    if groups.max(initial=-1) + 1 < len(groups):
        return _sorted_edges(pairs_of_rows(groups, _sorted_edges(pairs.pop())))
    return _sorted_edges(np.argsort(groups)[pairs.pop()])


def distinct_skeleton(
    points: ArrayLike, beta: float = 1.0, max_neighbors: int | None = None
) -> tuple[Indices, Indices]:
    """`beta_skeleton` with copies merged: each row's distinct point (n,), and the edges (m, 2) between those.

    Distinct points are numbered in lexicographic order, so the edges do not depend on the order of the rows.
    """
    groups, (edges,) = distinct_skeletons(points, [beta], max_neighbors)
    return groups, edges


def distinct_skeletons(
    points: ArrayLike, betas: Sequence[float], max_neighbors: int | None = None
) -> tuple[Indices, list[Indices]]:
    """`distinct_skeleton` for several betas. With `max_neighbors` they share one search, which is most of the cost."""
    groups, pairs = _skeletons(points, betas, max_neighbors)
    return groups, [_sorted_edges(pairs.pop(0)) for _ in betas]


def _skeletons(points: ArrayLike, betas: Sequence[float], max_neighbors: int | None) -> tuple[Indices, list[Indices]]:
    betas = [checked_beta(beta) for beta in betas]
    bound = sys.maxsize if max_neighbors is None else checked_count("max_neighbors", max_neighbors)
    distinct, groups, _ = distinct_points(points)
    if len(distinct) < 2:
        return groups, [np.empty((0, 2), np.int64) for _ in betas]
    tree = build_tree(distinct)
    if bound < len(distinct) - 1:
        return groups, [tree.rows[pairs] for pairs in bounded_skeletons(tree, betas, bound)]
    return groups, [tree.rows[whole_skeleton(tree, beta)] for beta in betas]


def _sorted_edges(pairs: Indices) -> Indices:
    """Each pair once, with i < j, sorted. Overwrites `pairs`."""
    keys = np.minimum(pairs[:, 0], pairs[:, 1])
    keys <<= 32
    keys |= np.maximum(pairs[:, 0], pairs[:, 1])
    keys.sort()
    repeated = np.flatnonzero(keys[1:] == keys[:-1])
    if len(repeated):
        keys, pairs = np.delete(keys, repeated), np.empty((len(keys) - len(repeated), 2), np.int64)
    np.right_shift(keys, 32, out=pairs[:, 0])
    np.bitwise_and(keys, 2**32 - 1, out=pairs[:, 1])
    return pairs
