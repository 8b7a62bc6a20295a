"""Search the tree for a point that blocks one pair."""

import math

import numpy as np
from numpy.typing import NDArray

from lunecut.skeleton.blocks import distance, distances
from lunecut.skeleton.compiled import Indices, helper, kernel
from lunecut.skeleton.lanes import WIDTH, first_lane
from lunecut.skeleton.region import SURE_MARGIN, inside, reach
from lunecut.skeleton.tree import AXIS, MAX_DEPTH, RIGHT, START, Tree, push_children


def are_joined(tree: Tree, pairs: Indices, beta: float) -> NDArray[np.bool_]:
    """Which of these pairs (m, 2) of slots are edges."""
    joined = np.empty(len(pairs), np.bool_)
    _test_pairs(tree, pairs, beta, reach(beta), joined, np.empty(MAX_DEPTH, np.int64))
    return joined


@kernel
def _test_pairs(
    tree: Tree, pairs: Indices, beta: float, reach: float, joined: NDArray[np.bool_], stack: Indices
) -> None:
    for pair in range(len(pairs)):
        p, q = pairs[pair, 0], pairs[pair, 1]
        joined[pair] = find_blocker(tree, p, q, distance(tree.points, p, q), beta, reach, stack) < 0


@helper
def find_blocker(tree: Tree, p: int, q: int, c: float, beta: float, reach: float, stack: Indices) -> int:
    """The slot of a point that blocks the slots p and q, which are √c apart, or −1."""
    node = 0
    while tree.nodes[node, RIGHT]:  # go straight down while the region is on one side of the cut
        offset = tree.points[p, tree.nodes[node, AXIS]] - tree.cuts[node]
        if offset * offset < reach * c:
            break
        node = node + 1 if offset < 0 else tree.nodes[node, RIGHT]
    stack[0], top = node, 1
    while top:
        top -= 1
        node = stack[top]
        if not _meets_lune(tree, node, p, q, c, max(beta, 1.0)) or (beta < 1 and _off_axis(tree, node, p, q, c, beta)):
            continue
        if tree.nodes[node, RIGHT]:
            top = push_children(tree, node, p, stack, top)
            continue
        start = tree.nodes[node, START]
        a = distances(tree.blocks, start // WIDTH, tree.points, p)
        blockers = inside(a, distances(tree.blocks, start // WIDTH, tree.points, q), c, beta)
        if blockers:
            return int(start + first_lane(blockers))
    return -1


@helper
def _meets_lune(tree: Tree, node: int, p: int, q: int, c: float, beta: float) -> bool:
    """Whether the node's box meets both balls of a lune.

    With x = r − p and v = q − p, one ball is Σ x(x/β − v) < −MARGIN · c/2. Each term is least at the x nearest βv/2.
    """
    from_p = from_q = 0.0
    for column in range(tree.points.shape[1]):
        lower, upper = tree.boxes[node, 0, column], tree.boxes[node, 1, column]
        at_p, at_q = tree.points[p, column], tree.points[q, column]
        v = at_q - at_p
        x = min(max(beta / 2 * v, lower - at_p), upper - at_p)
        y = min(max(-beta / 2 * v, lower - at_q), upper - at_q)
        from_p += x * (x * (1 / beta) - v)
        from_q += y * (y * (1 / beta) + v)
    return max(from_p, from_q) < -SURE_MARGIN / 2 * c


@helper
def _off_axis(tree: Tree, node: int, p: int, q: int, c: float, beta: float) -> bool:
    """Whether the ball around the node's box misses the region of a β < 1, a spindle about the line pq."""
    centre = radius = along = 0.0
    for column in range(tree.points.shape[1]):
        lower = tree.boxes[node, 0, column] - tree.points[p, column]
        upper = tree.boxes[node, 1, column] - tree.points[p, column]
        centre += (lower + upper) * (lower + upper) / 4
        radius += (upper - lower) * (upper - lower) / 4
        along += (lower + upper) / 2 * (tree.points[q, column] - tree.points[p, column])
    clearance = math.sqrt(radius) + math.sqrt(c) / 2 * beta / (1 + math.sqrt(1 - beta * beta))
    return centre * (1 - 1e-12) - along / c * along > clearance * clearance
