"""A k-d tree whose leaves are blocks."""

from typing import NamedTuple

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.learning.skeleton.vectors import WIDTH, as_blocks, exact_kernel, helper

# Columns of `Tree.nodes`. The left child of a node is the next node, and a leaf's RIGHT is 0.
RIGHT, AXIS, START, STOP = range(4)
# A split leaves at least a sixteenth on each side, which keeps any tree that fits in memory shallower than this.
MAX_DEPTH = 512
_SAMPLE = 64  # rows that choose the column of a split


class Tree(NamedTuple):
    """Points are known by their *slot*, leaf · WIDTH + entry. A node holds the slots from START up to STOP."""

    points: Floats  # (slots, d), NaN in an empty slot
    blocks: Floats  # the same, one block a leaf
    rows: Integers  # (slots,) the row that each slot was given as, or −1
    nodes: Integers  # (nodes, 4)
    cuts: Floats  # (nodes,) along AXIS, left child ≤ cut ≤ right child
    boxes: Floats  # (nodes, 2, d) lower and upper corners

    @property
    def slots(self) -> Integers:
        """Of each row."""
        return np.argsort(self.rows)[np.count_nonzero(self.rows < 0) :]


def build_tree(points: Floats) -> Tree:
    """The tree of at least one point (n, d)."""
    count, columns = points.shape
    most = 4 * count // WIDTH + 1  # leaves are at least half full on average
    nodes, cuts, rows = np.zeros((most, 4), np.int64), np.zeros(most), np.full((most + 1) // 2 * WIDTH, -1)
    scratch = np.arange(count), np.empty(count), np.empty((2, columns)), np.empty((MAX_DEPTH, 3), np.int64)
    used = _split(points, nodes, cuts, rows, *scratch)
    rows = rows[: (used + 1) // 2 * WIDTH]
    slotted = points.take(rows, axis=0)
    slotted[rows < 0] = np.nan
    tree = Tree(slotted, as_blocks(slotted), rows, nodes[:used], cuts[:used], np.empty((used, 2, columns)))
    _enclose(tree.points, tree.nodes, tree.boxes)
    return tree


@helper
def push_children(tree: Tree, node: int, p: int, stack: Integers, top: int) -> int:
    """Push both children, so that the one nearer to slot p is popped first. Returns the new top."""
    left, right = node + 1, tree.nodes[node, RIGHT]
    if tree.nodes[node, START] <= p < tree.nodes[node, STOP]:
        left_first = p < tree.nodes[right, START]
    else:
        left_first = tree.points[p, tree.nodes[node, AXIS]] < tree.cuts[node]
    stack[top] = right if left_first else left
    stack[top + 1] = left if left_first else right
    return top + 2


@exact_kernel
def _split(
    points: Floats,
    nodes: Integers,
    cuts: Floats,
    rows: Integers,
    order: Integers,
    keys: Floats,
    sums: Floats,
    stack: Integers,
) -> int:
    """Fill `nodes`, `cuts` and `rows`, depth first. Returns the number of nodes."""
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, len(points), -1
    top, node, slot = 1, 0, 0
    while top:
        top -= 1
        start, stop, parent = stack[top, 0], stack[top, 1], stack[top, 2]
        if parent >= 0:
            nodes[parent, RIGHT] = node
        nodes[node, START] = slot
        size = stop - start
        if size <= WIDTH:
            for entry in range(size):
                rows[slot + entry] = order[start + entry]
            slot += WIDTH
        else:
            # A cut at the mean falls between clusters, and between the two values of a one-hot column.
            axis, cut = _widest_column(points, order, start, stop, sums)
            for place in range(start, stop):
                keys[place] = points[order[place], axis]
            if size > 4 * WIDTH:
                least = max(WIDTH, size // 16)
                below = _partition(keys, order, start, stop, cut, False)
                middle = min(max(below, start + least), stop - least)
            else:  # near the bottom, full leaves matter more
                below, middle = start, start + (size + WIDTH) // (2 * WIDTH) * WIDTH
            if middle != below:
                cut = _select(keys, order, start, stop, middle)
            nodes[node, AXIS], cuts[node] = axis, cut
            stack[top, 0], stack[top, 1], stack[top, 2] = middle, stop, node
            stack[top + 1, 0], stack[top + 1, 1], stack[top + 1, 2] = start, middle, -1
            top += 2
        node += 1
    return node


@helper
def _widest_column(points: Floats, order: Integers, start: int, stop: int, sums: Floats) -> tuple[int, float]:
    """The column that varies most in a sample of the rows, and its mean."""
    columns, origin = points.shape[1], order[start]
    for column in range(columns):
        sums[0, column] = sums[1, column] = 0.0
    count = min(stop - start, _SAMPLE)
    stride = (stop - start) / count
    for pick in range(count):
        row = order[start + int(pick * stride)]
        for column in range(columns):
            offset = points[row, column] - points[origin, column]
            sums[0, column] += offset
            sums[1, column] += offset * offset
    axis, widest = 0, -1.0
    for column in range(columns):
        scatter = sums[1, column] - sums[0, column] / count * sums[0, column]
        if scatter > widest:
            axis, widest = column, scatter
    return axis, points[origin, axis] + sums[0, axis] / count


@helper
def _partition(keys: Floats, order: Integers, start: int, stop: int, pivot: float, or_equal: bool) -> int:
    """Move the keys below the pivot to the front, without a branch. Returns where they end."""
    end = start
    for place in range(start, stop):
        key, row = keys[place], order[place]
        keys[place], order[place] = keys[end], order[end]
        keys[end], order[end] = key, row
        end += (key < pivot) | (or_equal & (key == pivot))
    return end


@helper
def _select(keys: Floats, order: Integers, start: int, stop: int, middle: int) -> float:
    """Quickselect: put the key that belongs at `middle` there, with none larger before it and none smaller after."""
    while True:
        pivot = keys[(start + stop) // 2]
        below = _partition(keys, order, start, stop, pivot, False)
        if middle < below:
            stop = below
        else:
            start = _partition(keys, order, below, stop, pivot, True)
            if middle < start:
                return float(pivot)


@exact_kernel
def _enclose(points: Floats, nodes: Integers, boxes: Floats) -> None:
    """Fill `boxes` and each node's STOP, from the leaves up."""
    for node in range(len(nodes) - 1, -1, -1):
        right, start = nodes[node, RIGHT], nodes[node, START]
        nodes[node, STOP] = nodes[right, STOP] if right else start + WIDTH
        for column in range(points.shape[1]):
            if right:
                lower = min(boxes[node + 1, 0, column], boxes[right, 0, column])
                upper = max(boxes[node + 1, 1, column], boxes[right, 1, column])
            else:
                lower = upper = points[start, column]
                for slot in range(start + 1, start + WIDTH):
                    value = points[slot, column]
                    lower = value if value < lower else lower
                    upper = value if value > upper else upper
            boxes[node, 0, column], boxes[node, 1, column] = lower, upper
