"""Results for distinct points, spread back over the rows that are copies of them."""

import numpy as np

from lunecut.skeleton.compiled import Floats, Indices
from lunecut.skeleton.memory import EdgeBudget


def pairs_of_rows(groups: Indices, pairs: Indices) -> Indices:
    """From pairs (m, 2) of distinct points, each given once, to pairs of rows."""
    sizes = np.bincount(groups)
    p, q = pairs.T
    total = sizes[p] @ sizes[q] + sizes @ (sizes - 1) // 2
    EdgeBudget().require(total, "Drop the repeated rows, or call distinct_skeleton, which merges them.")
    members, stops = np.argsort(groups, kind="stable"), np.cumsum(sizes)
    # Each place in `members` is joined to the rest of its own group, and to the whole of each neighbouring group.
    places = np.arange(len(groups))
    sources = np.r_[places, _ranges(stops[p] - sizes[p], sizes[p])]
    starts = np.r_[places + 1, np.repeat(stops[q] - sizes[q], sizes[p])]
    lengths = np.r_[np.repeat(stops, sizes) - places - 1, np.repeat(sizes[q], sizes[p])]
    return np.column_stack([np.repeat(members[sources], lengths), members[_ranges(starts, lengths)]])


def neighbors_of_rows(groups: Indices, near: Indices, squared: Floats, k: int) -> tuple[Indices, Floats]:
    """From the neighbours of distinct points to those of rows."""
    sizes = np.bincount(groups)
    members, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    # The k + 1 rows nearest to each point, its own included.
    near, squared = np.c_[np.arange(len(near)), near], np.c_[np.zeros(len(near)), squared]
    taken = np.diff(np.minimum(np.cumsum(sizes[near], axis=1), k + 1), axis=1, prepend=0).ravel()
    rows = members[_ranges(starts[near].ravel(), taken)].reshape(-1, k + 1)[groups]
    squared = np.repeat(squared.ravel(), taken).reshape(-1, k + 1)[groups]
    others = rows != np.arange(len(groups))[:, None]
    others[others.all(axis=1), k] = False
    return rows[others].reshape(-1, k), squared[others].reshape(-1, k)


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    """The ranges from each start, joined end to end."""
    joined = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    joined += np.arange(len(joined))
    return joined
