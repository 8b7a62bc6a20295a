"""The edges of the skeleton that join a point to one of its nearest neighbours."""

from functools import partial

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.core.threads import batches, in_threads
from lunecut.learning.skeleton.region import are_joined, inside
from lunecut.learning.skeleton.tree import MAX_DEPTH, RIGHT, START, Tree, push_children
from lunecut.learning.skeleton.vectors import (
    WIDTH,
    Vector,
    add_square,
    aligned_zeros,
    broadcast,
    distances,
    empty_blocks,
    exact_kernel,
    helper,
    larger,
    load,
    low_bits,
    lowest_bit,
    put,
    smaller,
    store,
)


def bounded_skeleton(tree: Tree, beta: float, k: int) -> Integers:
    """Edges (m, 2) between the tree's slots, in no order and some in both directions. Needs k < n."""
    slots, (near, squared) = tree.slots, nearest(tree, k)
    near, joined = slots[near], np.empty(near.shape, np.bool_)

    def work(batch: Integers) -> None:
        _test_against_nearer(tree, batch, near, squared, beta, joined, empty_blocks(WIDTH, tree.points.shape[1]))

    list(in_threads(work, batches(np.sort(slots), 256)))
    pairs = np.column_stack([np.repeat(slots, joined.sum(axis=1)), near[joined]])
    if beta > 2 and len(pairs):  # such a lune reaches past the neighbours
        pairs = pairs[np.concatenate(list(in_threads(partial(are_joined, tree, beta=beta), batches(pairs, 256))))]
    return pairs


@exact_kernel
def _test_against_nearer(
    tree: Tree, slots: Integers, near: Integers, squared: Floats, beta: float, joined: Mask, block: Floats
) -> None:
    """Up to β = 2, whatever lies inside the region of p and a neighbour is a nearer neighbour, so this is complete."""
    for p in slots:
        row = tree.rows[p]
        for first in range(0, near.shape[1], WIDTH):
            size = min(WIDTH, near.shape[1] - first)
            for entry in range(size):
                put(block, entry, tree.points, near[row, first + entry])
            alive, c = low_bits(size), distances(block, 0, tree.points, p)
            for rank in range(first + size - 1):
                alive &= ~inside(squared[row, rank], distances(block, 0, tree.points, near[row, rank]), c, beta)
                if not alive & ~low_bits(rank + 2 - first):
                    break
            for entry in range(size):
                joined[row, first + entry] = alive >> entry & 1


def nearest(tree: Tree, k: int) -> tuple[Integers, Floats]:
    """The k nearest others of each of the tree's rows, ordered by distance and then by row. Needs k < n."""
    count = np.count_nonzero(tree.rows >= 0)
    near, squared = np.zeros((count, k), np.int64), np.full((count, k), np.inf)

    def work(leaves: Integers) -> None:
        stack, columns = np.empty(MAX_DEPTH, np.int64), np.empty(tree.points.shape[1], np.int64)
        _nearest(tree, leaves, near, squared, aligned_zeros(2), stack, columns)

    list(in_threads(work, batches(np.flatnonzero(tree.nodes[:, RIGHT] == 0), 8)))
    return near, squared


@exact_kernel
def _nearest(
    tree: Tree, leaves: Integers, near: Integers, squared: Floats, scratch: Floats, stack: Integers, columns: Integers
) -> None:
    """All the points of a leaf go through the tree together. Each keeps a heap with its farthest neighbour on top."""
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
                entry = lowest_bit(active)
                active &= active - 1
                total = broadcast(0.0)
                for place in range(count):
                    column = np.uint64(columns[place])  # unsigned, to spare the check for a negative index
                    values = load(tree.blocks, start // WIDTH * len(columns) + columns[place])
                    total = add_square(total, tree.points[first + entry, column] - values)
                hits = total <= scratch[radii, entry]
                if hits:
                    store(scratch, found, total)
                    row = tree.rows[first + entry]
                    while hits:
                        hit = lowest_bit(hits)
                        hits &= hits - 1
                        other, distance = tree.rows[start + hit], scratch[found, hit]
                        if other >= 0 and other != row and _before(distance, other, squared[row, 0], near[row, 0]):
                            _replace_top(near, squared, row, k, other, distance)
                    scratch[radii, entry] = squared[row, 0]
        for slot in range(first, first + WIDTH):
            row = tree.rows[slot]
            for size in range(k - 1 if row >= 0 else 0, 0, -1):  # heapsort
                other, distance = near[row, size], squared[row, size]
                near[row, size], squared[row, size] = near[row, 0], squared[row, 0]
                _replace_top(near, squared, row, size, other, distance)


@helper
def _box_distances(tree: Tree, leaf: int, node: int, columns: Integers) -> Vector:
    """Squared distances from a leaf's points to a node's box. Rounding never lifts them above those to its points."""
    boxes, count = tree.boxes, 0
    for column in range(len(columns)):  # only where the leaf sticks out of the box
        columns[count] = column
        count += (boxes[leaf, 0, column] < boxes[node, 0, column]) | (boxes[leaf, 1, column] > boxes[node, 1, column])
    total = broadcast(0.0)
    for place in range(count):
        column = columns[place]
        values = load(tree.blocks, tree.nodes[leaf, START] // WIDTH * len(columns) + column)
        total = add_square(total, smaller(boxes[node, 1, column], larger(boxes[node, 0, column], values)) - values)
    return total


@helper
def _differing_columns(tree: Tree, leaf: int, other: int, columns: Integers) -> int:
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
def _replace_top(near: Integers, squared: Floats, row: int, size: int, other: int, distance: float) -> None:
    place, child = 0, 1
    while child < size:
        sibling = min(child + 1, size - 1)
        child += _before(squared[row, child], near[row, child], squared[row, sibling], near[row, sibling])
        if not _before(distance, other, squared[row, child], near[row, child]):
            break
        near[row, place], squared[row, place] = near[row, child], squared[row, child]
        place, child = child, 2 * child + 1
    near[row, place], squared[row, place] = other, distance
