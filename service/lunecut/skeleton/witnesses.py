"""The points that a point p has met on its walk, and the boxes that they hide from it.

A witness r *hides* q if it blocks the pair p, q. The tests here only save work: they may miss a hidden box, but never
call a box hidden that is not.
"""

import math
from typing import NamedTuple

import numpy as np

from lunecut.skeleton.blocks import distance, empty_blocks, lanes_below, put
from lunecut.skeleton.compiled import Floats, Indices, helper
from lunecut.skeleton.lanes import WIDTH, empty_lanes, larger, load, spread
from lunecut.skeleton.region import MARGIN, inside
from lunecut.skeleton.tree import Tree

CAPACITY = 1024  # past this the oldest is replaced


class Witnesses(NamedTuple):
    slots: Indices  # (CAPACITY,)
    blocks: Floats
    measures: Floats  # three rows a block: a = |pr|², √a and 1/√a
    relevant: Indices  # for each block, the lanes that may hide part of the box last tested


def no_witnesses(columns: int) -> Witnesses:
    blocks = CAPACITY // WIDTH
    slots, relevant = np.empty(CAPACITY, np.int64), np.empty(blocks, np.int64)
    return Witnesses(slots, empty_blocks(CAPACITY, columns), empty_lanes(3 * blocks), relevant)


@helper
def add_witness(witnesses: Witnesses, place: int, tree: Tree, p: int, r: int) -> None:
    witnesses.slots[place] = r
    put(witnesses.blocks, place, tree.points, r)
    a, row, lane = distance(tree.points, p, r), place // WIDTH * 3, place % WIDTH
    witnesses.measures[row, lane] = a
    witnesses.measures[row + 1, lane] = math.sqrt(a)
    witnesses.measures[row + 2, lane] = 1 / math.sqrt(a)


@helper
def hidden_by_lune(witnesses: Witnesses, count: int, tree: Tree, p: int, node: int, beta: float) -> bool:
    """Whether one witness hides the node's whole box, for β ≥ 1.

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
        away = spread(0.0)
        for column in range(columns):
            at_p = tree.points[p, column]
            back = at_p - load(witnesses.blocks, block * columns + column)
            away = away + larger(
                back * (tree.boxes[node, 0, column] - at_p), back * (tree.boxes[node, 1, column] - at_p)
            )
        a, lanes = load(witnesses.measures, 3 * block), lanes_below(count - block * WIDTH)
        if inside(a, a + away * 2.0 + (nearest + margin), nearest, min(beta, 2.0)) & lanes:
            return True
        witnesses.relevant[block] = lanes
    return False


@helper
def hidden_by_cone(witnesses: Witnesses, count: int, tree: Tree, p: int, node: int, beta: float) -> bool:
    """Whether one witness hides the ball around the node's box, for β < 1.

    A witness hides a cone of half-angle asin β behind it. A centre that is `along` its axis and `across` from it lies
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
        ahead = spread(0.0)
        for column in range(columns):
            at_p = tree.points[p, column]
            to_centre = ((tree.boxes[node, 0, column] - at_p) + (tree.boxes[node, 1, column] - at_p)) / 2
            ahead = ahead + (at_p - load(witnesses.blocks, block * columns + column)) * -to_centre
        inverse, lanes = load(witnesses.measures, 3 * block + 2), lanes_below(count - block * WIDTH)
        ahead = ahead * inverse
        along = (ahead - load(witnesses.measures, 3 * block + 1)) * beta
        across_squared = (centre * (1 + 1e-12) - ahead * ahead) * (1 - beta * beta)
        room = larger(0.0, along + radius)
        witnesses.relevant[block] = lanes = lanes & (across_squared < room * room)
        if lanes:
            room = larger(0.0, along - radius - inverse * margin)
            if lanes & (across_squared < room * room):
                return True
    return False
