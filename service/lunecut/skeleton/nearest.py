"""Exact nearest neighbours, with ties settled by value."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from lunecut.errors import InvalidInput
from lunecut.skeleton.blocks import distances
from lunecut.skeleton.compiled import Floats, Indices, batches, helper, in_threads, kernel
from lunecut.skeleton.lanes import (
    WIDTH,
    Lanes,
    add_square,
    empty_lanes,
    first_lane,
    larger,
    load,
    smaller,
    spread,
    store,
)
from lunecut.skeleton.memory import EdgeBudget
from lunecut.skeleton.points import distinct_points
from lunecut.skeleton.tree import MAX_DEPTH, RIGHT, START, Tree, build_tree, push_children


def nearest_neighbors(points: ArrayLike, k: int) -> tuple[Indices, Floats]:
    """Each row's min(k, n − 1) nearest other rows, nearest first: indices and squared distances, both (n, k).

    Among rows at the same distance the lexicographically smaller comes first, and among copies the earlier row.
    """
    k = checked_count("k", k)
    distinct, groups, exponent = distinct_points(points)
    k = min(k, len(groups) - 1)
    if k < 1:
        return np.empty((len(groups), 0), np.int64), np.empty((len(groups), 0))
    EdgeBudget().require(2 * len(groups) * k, "Lower k.")
    near, squared = search(build_tree(distinct), min(k, len(distinct) - 1))
    with np.errstate(over="ignore", under="ignore"):
        squared = np.ldexp(squared, -2 * exponent)
    if len(distinct) == len(groups):
        return np.argsort(groups)[near[groups]], squared[groups]
    return _with_copies(groups, near, squared, k)


def checked_count(name: str, count: object) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
        raise InvalidInput(f"{name} is {count!r}. Give a whole number of 1 or more.")
    return int(count)


def search(tree: Tree, k: int) -> tuple[Indices, Floats]:
    """The k nearest others of each of the tree's rows, ordered by distance and then by row. Needs k < n."""
    count = np.count_nonzero(tree.rows >= 0)
    near, squared = np.zeros((count, k), np.int64), np.full((count, k), np.inf)

    def work(leaves: Indices) -> None:
        _search(tree, leaves, near, squared, empty_lanes(2), np.empty(MAX_DEPTH, np.int64))

    if k:
        list(in_threads(work, batches(np.arange(len(tree.rows) // WIDTH), 8)))
    return near, squared


def _with_copies(groups: Indices, near: Indices, squared: Floats, k: int) -> tuple[Indices, Floats]:
    """From the neighbours of distinct points to those of rows."""
    sizes = np.bincount(groups)
    members, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    # The k + 1 rows nearest to each point, its own included.
    near, squared = np.c_[np.arange(len(near)), near], np.c_[np.zeros(len(near)), squared]
    taken = np.diff(np.minimum(np.cumsum(sizes[near], axis=1), k + 1), axis=1, prepend=0).ravel()
    rows = members[ranges(starts[near].ravel(), taken)].reshape(-1, k + 1)[groups]
    squared = np.repeat(squared.ravel(), taken).reshape(-1, k + 1)[groups]
    others = rows != np.arange(len(groups))[:, None]
    others[others.all(axis=1), k] = False
    return rows[others].reshape(-1, k), squared[others].reshape(-1, k)


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The ranges from each start, joined end to end."""
    joined = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    joined += np.arange(len(joined))
    return joined


@kernel
def _search(tree: Tree, leaves: Indices, near: Indices, squared: Floats, scratch: Floats, stack: Indices) -> None:
    """All the points of a leaf walk the tree together. Each keeps a heap with its farthest neighbour on top."""
    k = near.shape[1]
    radii, found = 0, 1  # rows of `scratch`
    for leaf in leaves:
        first = leaf * WIDTH
        store(scratch, radii, load(tree.blocks, leaf * tree.points.shape[1]) + np.inf)
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = stack[top]
            active = _box_distances(tree, leaf, node) <= load(scratch, radii)
            if active and tree.nodes[node, RIGHT]:
                top = push_children(tree, node, first, stack, top)
                continue
            start = tree.nodes[node, START]
            while active:
                lane = first_lane(active)
                active &= active - 1
                lanes = distances(tree.blocks, start // WIDTH, tree.points, first + lane)
                hits = lanes <= scratch[radii, lane]
                if hits:
                    store(scratch, found, lanes)
                    row = tree.rows[first + lane]
                    while hits:
                        hit = first_lane(hits)
                        hits &= hits - 1
                        other, distance = tree.rows[start + hit], scratch[found, hit]
                        if other != row and _before(distance, other, squared[row, 0], near[row, 0]):
                            _replace_top(near, squared, row, k, other, distance)
                    scratch[radii, lane] = squared[row, 0]
        for slot in range(first, first + WIDTH):
            row = tree.rows[slot]
            for size in range(k - 1 if row >= 0 else 0, 0, -1):  # heapsort
                other, distance = near[row, size], squared[row, size]
                near[row, size], squared[row, size] = near[row, 0], squared[row, 0]
                _replace_top(near, squared, row, size, other, distance)


@helper
def _box_distances(tree: Tree, leaf: int, node: int) -> Lanes:
    """Squared distances from a leaf's points to a node's box, rounded so as never to exceed those to its points."""
    columns = tree.points.shape[1]
    total = spread(0.0)
    for column in range(columns):
        values = load(tree.blocks, leaf * columns + column)
        total = add_square(
            total, values - smaller(larger(values, tree.boxes[node, 0, column]), tree.boxes[node, 1, column])
        )
    return total


@helper
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@helper
def _replace_top(near: Indices, squared: Floats, row: int, size: int, other: int, distance: float) -> None:
    place, child = 0, 1
    while child < size:
        sibling = min(child + 1, size - 1)
        child += _before(squared[row, child], near[row, child], squared[row, sibling], near[row, sibling])
        if not _before(distance, other, squared[row, child], near[row, child]):
            break
        near[row, place], squared[row, place] = near[row, child], squared[row, child]
        place, child = child, 2 * child + 1
    near[row, place], squared[row, place] = other, distance
