"""The exact skeleton in few dimensions, where whole boxes of the tree can be skipped.

Each point p goes through the tree, near boxes first, and keeps the points that it has met. Such a point r *hides* every
q for which it lies inside the region of p and q, so most boxes are hidden whole. The few points left in sight are
confirmed by a search. The tests on boxes only save work: they may miss a hidden box, but never hide one that is not.
"""

import math
from typing import NamedTuple

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.learning.skeleton.bits import Bits, as_bits
from lunecut.learning.skeleton.region import MARGIN, find_inside, inside, reach
from lunecut.learning.skeleton.tree import MAX_DEPTH, RIGHT, START, STOP, Tree, push_children
from lunecut.learning.skeleton.vectors import (
    WIDTH,
    aligned_zeros,
    broadcast,
    distance,
    distances,
    empty_blocks,
    exact_kernel,
    helper,
    larger,
    least_among,
    load,
    low_bits,
    lowest_bit,
    put,
    store,
)

CAPACITY = 1024  # of the points met. Past this the oldest is replaced.


class Met(NamedTuple):
    """The points that p has met."""

    slots: Integers  # (CAPACITY,)
    blocks: Floats
    measures: Floats  # three rows a block: a = |pr|², √a and 1/√a
    relevant: Integers  # for each block, the entries that may hide part of the box last tested


def edges_by_tree(tree: Tree, beta: float, slots: Integers) -> Bits:
    """The edges from each of these rising slots to later ones."""
    room, parts = np.empty((len(tree.rows) + 2**16, 2), np.int32), [np.empty((0, 2), np.int32)]
    left = slots[tree.rows[slots] >= 0]
    while len(left):
        done, written = write_edges(tree, beta, left, room)
        parts.append(room[:written].copy())
        left = left[done:]
    starts, ends = np.concatenate(parts).T
    return as_bits(slots.searchsorted(starts), ends, (len(slots), len(tree.rows)))


def write_edges(tree: Tree, beta: float, slots: Integers, pairs: Integers) -> tuple[int, int]:
    """Write the edges from `slots` to later slots into `pairs` (m, 2), until it is full.

    Returns how many slots were done and how many pairs were written.
    """
    blocks, stacks = CAPACITY // WIDTH, np.empty((2, MAX_DEPTH), np.int64)
    points, measures = empty_blocks(CAPACITY, tree.points.shape[1]), aligned_zeros(3 * blocks)
    met = Met(np.empty(CAPACITY, np.int64), points, measures, np.empty(blocks, np.int64))
    return _edges(tree, beta, reach(beta), slots, pairs, met, aligned_zeros(1), *stacks)


@exact_kernel
def _edges(
    tree: Tree,
    beta: float,
    reach: float,
    slots: Integers,
    pairs: Integers,
    met: Met,
    scratch: Floats,
    stack: Integers,
    search_stack: Integers,
) -> tuple[int, int]:
    written = 0
    for done in range(len(slots)):
        p, added, complete = slots[done], 0, written
        stack[0], top = 0, 1
        while top:
            top -= 1
            node, count = stack[top], min(added, CAPACITY)
            if tree.nodes[node, STOP] <= p + 1:
                continue
            if count and (
                _hidden_by_lune(met, count, tree, p, node, beta)
                if beta >= 1
                else _hidden_by_cone(met, count, tree, p, node, beta)
            ):
                continue
            if tree.nodes[node, RIGHT]:
                top = push_children(tree, node, p, stack, top)
                continue
            start = tree.nodes[node, START]
            c = distances(tree.blocks, start // WIDTH, tree.points, p)
            store(scratch, 0, c)
            in_sight = (c < np.inf) & ~low_bits(p + 1 - start)
            block, untried, added_before = (count + WIDTH - 1) // WIDTH, 0, added
            while in_sight:
                if untried:
                    place = block * WIDTH + lowest_bit(untried)
                    untried &= untried - 1
                elif block:
                    block -= 1
                    untried = met.relevant[block]
                    continue
                else:  # nothing met hides the nearest point in sight: it is an edge, or what hides it is met now
                    entry = least_among(scratch, 0, in_sight)
                    in_sight &= ~(1 << entry)
                    q = start + entry
                    hider = find_inside(tree, p, q, scratch[0, entry], beta, reach, search_stack)
                    if hider < 0:
                        if written == len(pairs):
                            return done, complete
                        pairs[written, 0], pairs[written, 1] = p, q
                        written += 1
                    place = added % CAPACITY
                    _meet(met, place, tree, p, q if hider < 0 else hider)
                    added += 1
                b = distances(tree.blocks, start // WIDTH, tree.points, met.slots[place])
                in_sight &= ~inside(met.measures[place // WIDTH * 3, place % WIDTH], b, c, beta)
            if beta < 1 and added == added_before and start > p:
                # The leaf lies on a seam between cones. One of its points hides the rest of the seam.
                _meet(met, added % CAPACITY, tree, p, start)
                added += 1
    return len(slots), written


@helper
def _meet(met: Met, place: int, tree: Tree, p: int, r: int) -> None:
    met.slots[place] = r
    put(met.blocks, place, tree.points, r)
    a, row, entry = distance(tree.points, p, r), place // WIDTH * 3, place % WIDTH
    met.measures[row, entry] = a
    met.measures[row + 1, entry] = math.sqrt(a)
    met.measures[row + 2, entry] = 1 / math.sqrt(a)


@helper
def _hidden_by_lune(met: Met, count: int, tree: Tree, p: int, node: int, beta: float) -> bool:
    """Whether one point met hides the node's whole box, for β ≥ 1.

    b − c = a − 2(q − p)·(r − p) is linear in q, so it is greatest at a corner. With that held, the region test is
    hardest to pass at the least c. That needs β ≤ 2, whose lune every larger one contains.
    """
    columns = tree.points.shape[1]
    nearest = farthest = 0.0
    for column in range(columns):
        lower = tree.boxes[node, 0, column] - tree.points[p, column]
        upper = tree.boxes[node, 1, column] - tree.points[p, column]
        gap = max(max(lower, -upper), 0.0)
        nearest += gap * gap
        farthest += max(lower * lower, upper * upper)
    margin = MARGIN * (1.001 * farthest - nearest)  # it grows with c, and a thousandth more covers rounding
    for block in range((count - 1) // WIDTH, -1, -1):
        away = broadcast(0.0)
        for column in range(columns):
            at_p = tree.points[p, column]
            back = at_p - load(met.blocks, block * columns + column)
            away = away + larger(
                back * (tree.boxes[node, 0, column] - at_p), back * (tree.boxes[node, 1, column] - at_p)
            )
        a, entries = load(met.measures, 3 * block), low_bits(count - block * WIDTH)
        if inside(a, a + away * 2.0 + (nearest + margin), nearest, min(beta, 2.0)) & entries:
            return True
        met.relevant[block] = entries
    return False


@helper
def _hidden_by_cone(met: Met, count: int, tree: Tree, p: int, node: int, beta: float) -> bool:
    """Whether one point met hides the ball around the node's box, for β < 1.

    A point hides a cone of half-angle asin β behind it. A centre that is `along` its axis and `across` from it lies
    β·along − √(1−β²)·across inside. At a depth D the region test passes by at least β·D·√a.
    """
    columns = tree.points.shape[1]
    centre = radius = 0.0
    for column in range(columns):
        lower = tree.boxes[node, 0, column] - tree.points[p, column]
        upper = tree.boxes[node, 1, column] - tree.points[p, column]
        centre += (lower + upper) * (lower + upper) / 4
        radius += (upper - lower) * (upper - lower) / 4
    margin, radius = 2.1 * MARGIN * (centre + radius) / beta, math.sqrt(radius)
    for block in range((count - 1) // WIDTH, -1, -1):
        ahead = broadcast(0.0)
        for column in range(columns):
            at_p = tree.points[p, column]
            to_centre = ((tree.boxes[node, 0, column] - at_p) + (tree.boxes[node, 1, column] - at_p)) / 2
            ahead = ahead + (at_p - load(met.blocks, block * columns + column)) * -to_centre
        inverse, entries = load(met.measures, 3 * block + 2), low_bits(count - block * WIDTH)
        ahead = ahead * inverse
        along = (ahead - load(met.measures, 3 * block + 1)) * beta
        across_squared = (centre * (1 + 1e-12) - ahead * ahead) * (1 - beta * beta)
        width = larger(0.0, along + radius)
        met.relevant[block] = entries = entries & (across_squared < width * width)
        if entries:
            width = larger(0.0, along - radius - inverse * margin)
            if entries & (across_squared < width * width):
                return True
    return False
