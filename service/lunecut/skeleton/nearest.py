"""Exact nearest neighbours, with ties settled by value."""

import numpy as np
from numpy.typing import ArrayLike

from lunecut.numeric.threads import in_threads
from lunecut.skeleton.compiled import Floats, Indices, batches, helper, kernel
from lunecut.skeleton.copies import neighbors_of_rows
from lunecut.skeleton.inputs import checked_count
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
    return neighbors_of_rows(groups, near, squared, k)


def search(tree: Tree, k: int) -> tuple[Indices, Floats]:
    """The k nearest others of each of the tree's rows, ordered by distance and then by row. Needs k < n."""
    count = np.count_nonzero(tree.rows >= 0)
    near, squared = np.zeros((count, k), np.int64), np.full((count, k), np.inf)

    def work(leaves: Indices) -> None:
        stack, columns = np.empty(MAX_DEPTH, np.int64), np.empty(tree.points.shape[1], np.int64)
        _search(tree, leaves, near, squared, empty_lanes(2), stack, columns)

    if k:
        list(in_threads(work, batches(np.flatnonzero(tree.nodes[:, RIGHT] == 0), 8)))
    return near, squared


@kernel
def _search(
    tree: Tree, leaves: Indices, near: Indices, squared: Floats, scratch: Floats, stack: Indices, columns: Indices
) -> None:
    """All the points of a leaf walk the tree together. Each keeps a heap with its farthest neighbour on top."""
    k = near.shape[1]
    radii, found = 0, 1  # rows of `scratch`
    for leaf in leaves:
        first = tree.nodes[leaf, START]
        store(scratch, radii, load(tree.blocks, first // WIDTH * len(columns)) + np.inf)
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = stack[top]
            active = _box_distances(tree, leaf, node, columns) <= load(scratch, radii)
            if not active:
                continue
            if tree.nodes[node, RIGHT]:
                top = push_children(tree, node, first, stack, top)
                continue
            start, count = tree.nodes[node, START], _differing_columns(tree, leaf, node, columns)
            while active:
                lane = first_lane(active)
                active &= active - 1
                lanes = spread(0.0)
                for place in range(count):
                    column = np.uint64(columns[place])  # unsigned, to spare the check for a negative index
                    values = load(tree.blocks, start // WIDTH * len(columns) + columns[place])
                    lanes = add_square(lanes, tree.points[first + lane, column] - values)
                hits = lanes <= scratch[radii, lane]
                if hits:
                    store(scratch, found, lanes)
                    row = tree.rows[first + lane]
                    while hits:
                        hit = first_lane(hits)
                        hits &= hits - 1
                        other, distance = tree.rows[start + hit], scratch[found, hit]
                        if other >= 0 and other != row and _before(distance, other, squared[row, 0], near[row, 0]):
                            _replace_top(near, squared, row, k, other, distance)
                    scratch[radii, lane] = squared[row, 0]
        for slot in range(first, first + WIDTH):
            row = tree.rows[slot]
            for size in range(k - 1 if row >= 0 else 0, 0, -1):  # heapsort
                other, distance = near[row, size], squared[row, size]
                near[row, size], squared[row, size] = near[row, 0], squared[row, 0]
                _replace_top(near, squared, row, size, other, distance)


@helper
def _box_distances(tree: Tree, leaf: int, node: int, columns: Indices) -> Lanes:
    """Squared distances from a leaf's points to a node's box. Rounding never lifts them above those to its points."""
    boxes, count = tree.boxes, 0
    for column in range(len(columns)):  # only where the leaf sticks out of the box
        columns[count] = column
        count += (boxes[leaf, 0, column] < boxes[node, 0, column]) | (boxes[leaf, 1, column] > boxes[node, 1, column])
    total = spread(0.0)
    for place in range(count):
        column = columns[place]
        values = load(tree.blocks, tree.nodes[leaf, START] // WIDTH * len(columns) + column)
        total = add_square(total, smaller(boxes[node, 1, column], larger(boxes[node, 0, column], values)) - values)
    return total


@helper
def _differing_columns(tree: Tree, leaf: int, other: int, columns: Indices) -> int:
    """List the columns that are not one constant across both leaves: few, in a one-hot table. Returns how many."""
    boxes, count = tree.boxes, 0
    for column in range(len(columns)):
        columns[count] = column
        count += (boxes[leaf, 0, column] < boxes[other, 1, column]) | (boxes[other, 0, column] < boxes[leaf, 1, column])
    return count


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
