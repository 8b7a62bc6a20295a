"""β-skeletons: two points are joined unless a third lies inside their forbidden region (see `region`)."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from lunecut.core.records import Floats, Integers
from lunecut.errors import InvalidInput
from lunecut.learning.skeleton.bits import Bits, as_bits, linked, turned
from lunecut.learning.skeleton.bounded import bounded_skeleton
from lunecut.learning.skeleton.exact import EdgeBudget, exact_skeleton
from lunecut.learning.skeleton.points import distinct_points
from lunecut.learning.skeleton.tree import build_tree

_BYTES_PER_PAIR = 1.5  # of points, for a graph as bits with the copies that turning it takes


def beta_skeleton(points: ArrayLike, beta: float = 1.0, max_neighbors: int | None = None) -> Integers:
    """The exact β-skeleton of the rows of `points` (n, d), as sorted edges (m, 2) with i < j.

    β = 1 gives the Gabriel graph and β = 2 the relative neighbourhood graph; a larger β gives fewer edges. Copies of
    a row are joined and share their neighbours. With `max_neighbors`, an edge of the skeleton is kept only if one end
    is among that many nearest distinct points of the other. Raises `TooLarge` if the graph cannot fit in memory.
    """
    if isinstance(beta, bool) or not isinstance(beta, Real) or not 0 < float(beta) < np.inf:
        raise InvalidInput(f"beta is {beta!r}. Give a finite number above 0.")
    is_whole = isinstance(max_neighbors, Integral) and not isinstance(max_neighbors, bool)
    if max_neighbors is not None and not (is_whole and max_neighbors >= 1):
        raise InvalidInput(f"max_neighbors is {max_neighbors!r}. Give a whole number of 1 or more.")
    distinct, point_of_row = distinct_points(points)
    pairs = _pairs(distinct, beta, max_neighbors)
    if len(distinct) < len(point_of_row):
        pairs = _pairs_of_rows(point_of_row, _sorted_edges(pairs))
    else:
        pairs = np.argsort(point_of_row)[pairs]
    return _sorted_edges(pairs)


def distinct_skeleton(
    points: ArrayLike, beta: float = 1.0, max_neighbors: int | None = None
) -> tuple[Integers, Integers]:
    """`beta_skeleton` with copies merged: each row's distinct point (n,), and the edges (m, 2) between those.

    Distinct points are numbered in lexicographic order, so the edges do not depend on the order of the rows.
    """
    distinct, point_of_row = distinct_points(points)
    return point_of_row, _sorted_edges(_pairs(distinct, beta, max_neighbors))


def skeleton_bits(points: ArrayLike, beta: float, max_neighbors: int | None) -> tuple[Integers, Bits]:
    """`distinct_skeleton` with the edges as bits, each one way round. So even a graph that joins most pairs fits."""
    distinct, point_of_row = distinct_points(points)
    count = len(distinct)
    if count < 2 or is_bounded(count, max_neighbors):
        starts, ends = _sorted_edges(_pairs(distinct, beta, max_neighbors)).T
        return point_of_row, as_bits(starts, ends, (count, count))
    tree = build_tree(distinct)
    edges = exact_skeleton(tree, float(beta), EdgeBudget(_BYTES_PER_PAIR * count**2))
    return point_of_row, turned(edges[tree.slots])[tree.slots]


def is_bounded(points: int, max_neighbors: int | None) -> bool:
    """Whether this bound could leave an edge out."""
    return max_neighbors is not None and max_neighbors < points - 1


def _pairs(distinct: Floats, beta: float, max_neighbors: int | None) -> Integers:
    """The edges (m, 2) in no order, and some both ways round."""
    if len(distinct) < 2:
        return np.empty((0, 2), np.int64)
    tree = build_tree(distinct)
    if max_neighbors and is_bounded(len(distinct), max_neighbors):
        EdgeBudget().require(2 * len(distinct) * int(max_neighbors), "Lower max_neighbors.")
        return tree.rows[bounded_skeleton(tree, float(beta), int(max_neighbors))]
    edges = linked(exact_skeleton(tree, float(beta), EdgeBudget())).tocoo()
    return np.column_stack([tree.rows[edges.row], tree.rows[edges.col]])


def _sorted_edges(pairs: Integers) -> Integers:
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


def _pairs_of_rows(point_of_row: Integers, pairs: Integers) -> Integers:
    """From pairs (m, 2) of distinct points, each given once, to pairs of rows."""
    sizes = np.bincount(point_of_row)
    p, q = pairs.T
    total = sizes[p] @ sizes[q] + sizes @ (sizes - 1) // 2
    EdgeBudget().require(total, "Drop the repeated rows.")
    members, stops = np.argsort(point_of_row, kind="stable"), np.cumsum(sizes)
    # Each place in `members` is joined to the rest of its own point's rows, and to all those of each neighbour.
    places = np.arange(len(point_of_row))
    sources = np.r_[places, _ranges(stops[p] - sizes[p], sizes[p])]
    starts = np.r_[places + 1, np.repeat(stops[q] - sizes[q], sizes[p])]
    lengths = np.r_[np.repeat(stops, sizes) - places - 1, np.repeat(sizes[q], sizes[p])]
    return np.column_stack([np.repeat(members[sources], lengths), members[_ranges(starts, lengths)]])


def _ranges(starts: Integers, lengths: Integers) -> Integers:
    """The ranges from each start, joined end to end."""
    joined = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    joined += np.arange(len(joined))
    return joined
