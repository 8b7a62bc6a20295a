"""The whole skeleton in few dimensions.

Each point p walks the tree, near boxes first, and keeps the points it has met as *witnesses*. A witness hides from p
everything behind it, so most boxes are skipped whole. The few points left in sight are confirmed by a search.
"""

import numpy as np

from lunecut.skeleton.blocker import find_blocker
from lunecut.skeleton.blocks import distances, lanes_below, least_lane
from lunecut.skeleton.compiled import Floats, Indices, kernel
from lunecut.skeleton.lanes import WIDTH, empty_lanes, first_lane, store
from lunecut.skeleton.region import inside, reach
from lunecut.skeleton.tree import MAX_DEPTH, RIGHT, START, STOP, Tree, push_children
from lunecut.skeleton.witnesses import CAPACITY, Witnesses, add_witness, hidden_by_cone, hidden_by_lune, no_witnesses


def walk(tree: Tree, beta: float, slots: Indices, pairs: Indices) -> tuple[int, int]:
    """Write the edges from `slots` to later slots into `pairs` (m, 2), until it is full.

    Returns how many slots were done and how many pairs were written.
    """
    witnesses, stacks = no_witnesses(tree.points.shape[1]), np.empty((2, MAX_DEPTH), np.int64)
    return _walk(tree, beta, reach(beta), slots, pairs, witnesses, empty_lanes(1), *stacks)


@kernel
def _walk(
    tree: Tree,
    beta: float,
    reach: float,
    slots: Indices,
    pairs: Indices,
    witnesses: Witnesses,
    scratch: Floats,
    stack: Indices,
    search_stack: Indices,
) -> tuple[int, int]:
    written = 0
    for done in range(len(slots)):
        p, met, complete = slots[done], 0, written
        stack[0], top = 0, 1
        while top:
            top -= 1
            node, count = stack[top], min(met, CAPACITY)
            if tree.nodes[node, STOP] <= p + 1:
                continue
            if count and (
                hidden_by_lune(witnesses, count, tree, p, node, beta)
                if beta >= 1
                else hidden_by_cone(witnesses, count, tree, p, node, beta)
            ):
                continue
            if tree.nodes[node, RIGHT]:
                top = push_children(tree, node, p, stack, top)
                continue
            start = tree.nodes[node, START]
            c = distances(tree.blocks, start // WIDTH, tree.points, p)
            store(scratch, 0, c)
            in_sight = (c < np.inf) & ~lanes_below(p + 1 - start)
            block, untried, met_before = (count + WIDTH - 1) // WIDTH, 0, met
            while in_sight:
                if untried:
                    place = block * WIDTH + first_lane(untried)
                    untried &= untried - 1
                elif block:
                    block -= 1
                    untried = witnesses.relevant[block]
                    continue
                else:  # no witness hides the nearest point in sight: it is an edge, or its blocker is a new witness
                    lane = least_lane(scratch, 0, in_sight)
                    in_sight &= ~(1 << lane)
                    q = start + lane
                    blocker = find_blocker(tree, p, q, scratch[0, lane], beta, reach, search_stack)
                    if blocker < 0:
                        if written == len(pairs):
                            return done, complete
                        pairs[written, 0], pairs[written, 1] = p, q
                        written += 1
                    place = met % CAPACITY
                    add_witness(witnesses, place, tree, p, q if blocker < 0 else blocker)
                    met += 1
                b = distances(tree.blocks, start // WIDTH, tree.points, witnesses.slots[place])
                in_sight &= ~inside(witnesses.measures[place // WIDTH * 3, place % WIDTH], b, c, beta)
            if beta < 1 and met == met_before and start > p:
                # The leaf lies on a seam between cones. One of its points hides the rest of the seam.
                add_witness(witnesses, met % CAPACITY, tree, p, start)
                met += 1
    return len(slots), written
