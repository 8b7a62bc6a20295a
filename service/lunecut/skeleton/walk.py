"""The whole skeleton in few dimensions.

Each point p walks the tree, near boxes first, and keeps the points it has met as *witnesses*. A witness hides from p
everything behind it, so most boxes are skipped whole. The few points left in sight are confirmed by a search.
"""

import numpy as np

from lunecut.skeleton.blocker import find_blocker
from lunecut.skeleton.blocks import distances, empty_blocks, lanes_below, put
from lunecut.skeleton.compiled import Floats, Indices, helper, kernel
from lunecut.skeleton.lanes import WIDTH, add_square, empty_lanes, first_lane, larger, load, spread, store
from lunecut.skeleton.region import MARGIN, inside, reach
from lunecut.skeleton.tree import MAX_DEPTH, RIGHT, START, STOP, Tree, push_children

_MAX_WITNESSES = 256  # past this the oldest is replaced


def walk(tree: Tree, beta: float, slots: Indices, pairs: Indices) -> tuple[int, int]:
    """Write the edges from `slots` to later slots into `pairs` (m, 2), until it might overflow.

    Returns how many slots were done and how many pairs were written.
    """
    witnesses = np.empty(_MAX_WITNESSES, np.int64)
    blocks = empty_blocks(_MAX_WITNESSES, tree.points.shape[1])
    stacks = np.empty(MAX_DEPTH, np.int64), np.empty(MAX_DEPTH, np.int64)
    return _walk(
        tree, beta, reach(beta), slots, pairs, witnesses, blocks, empty_lanes(1), np.empty(_MAX_WITNESSES), *stacks
    )


@kernel
def _walk(
    tree: Tree,
    beta: float,
    reach: float,
    slots: Indices,
    pairs: Indices,
    witnesses: Indices,
    witness_blocks: Floats,
    scratch: Floats,
    witness_distances: Floats,
    stack: Indices,
    search_stack: Indices,
) -> tuple[int, int]:
    written = 0
    for done in range(len(slots)):
        if written + len(tree.rows) > len(pairs):
            return done, written
        p, met = slots[done], 0
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = stack[top]
            kept = min(met, _MAX_WITNESSES)
            if tree.nodes[node, STOP] <= p + 1 or (kept and _hidden(tree, node, p, witness_blocks, kept, beta)):
                continue
            if tree.nodes[node, RIGHT]:
                top = push_children(tree, node, p, stack, top)
                continue
            start = tree.nodes[node, START]
            c = distances(tree.blocks, start // WIDTH, tree.points, p)
            store(scratch, 0, c)
            in_sight = (c < np.inf) & ~lanes_below(p + 1 - start)
            untried, place = kept, 0
            while in_sight:
                if untried:
                    place = untried = untried - 1
                else:  # no witness hides the nearest point in sight: it is an edge, or its blocker is a new witness
                    lane = _least(scratch, in_sight)
                    in_sight &= ~(1 << lane)
                    q = start + lane
                    witness = find_blocker(tree, p, q, scratch[0, lane], beta, reach, search_stack)
                    if witness < 0:
                        pairs[written, 0], pairs[written, 1] = p, q
                        written += 1
                        witness = q
                    place = met % _MAX_WITNESSES
                    met += 1
                    witnesses[place] = witness
                    put(witness_blocks, place, tree.points, witness)
                    witness_distances[place] = _distance(tree.points, p, witness)
                b = distances(tree.blocks, start // WIDTH, tree.points, witnesses[place])
                in_sight &= ~inside(witness_distances[place], b, c, beta)
    return len(slots), written


@helper
def _distance(points: Floats, p: int, q: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        offset = points[p, column] - points[q, column]
        total += offset * offset
    return total


@helper
def _least(values: Floats, lanes: int) -> int:
    best, least = 0, np.inf
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        best = lane if values[0, lane] < least else best
        least = min(least, values[0, lane])
    return best


@helper
def _hidden(tree: Tree, node: int, p: int, witness_blocks: Floats, count: int, beta: float) -> bool:
    """Whether one witness r blocks p from every q in the node's box.

    b − c = a − 2(q − p)·(r − p) is linear in q, so it is greatest at a corner. With that held, the region test is
    hardest to pass at the least c if 1 ≤ β ≤ 2, and at the greatest c if β < 1. Larger lunes contain that of β = 2.
    """
    columns = tree.points.shape[1]
    nearest = farthest = 0.0
    for column in range(columns):
        lower = tree.boxes[node, 0, column] - tree.points[p, column]
        upper = tree.boxes[node, 1, column] - tree.points[p, column]
        gap = max(lower, -upper, 0.0)
        nearest += gap * gap
        farthest += max(lower * lower, upper * upper)
    c = nearest if beta >= 1 else farthest
    for block in range((count + WIDTH - 1) // WIDTH):
        a, away = spread(0.0), spread(0.0)
        for column in range(columns):
            at_p = tree.points[p, column]
            offsets = load(witness_blocks, block * columns + column) - at_p
            a = add_square(a, offsets)
            away = away + larger(
                offsets * (at_p - tree.boxes[node, 0, column]), offsets * (at_p - tree.boxes[node, 1, column])
            )
        # The margin grows with c, and a thousandth more covers rounding.
        b = a + away * 2.0 + (c + MARGIN * (1.001 * farthest - c))
        if inside(a, b, c, min(beta, 2.0)) & lanes_below(count - block * WIDTH):
            return True
    return False
