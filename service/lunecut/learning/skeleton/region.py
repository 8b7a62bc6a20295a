"""The forbidden region of a pair p, q (Kirkpatrick and Radke's lune-based β-skeleton), and the search of it.

Throughout, for a third point r, a = |pr|², b = |qr|² and c = |pq|². The pair is an edge unless some r is inside.
"""

import math

import numpy as np

from lunecut.core.records import Integers, Mask
from lunecut.learning.skeleton.tree import AXIS, MAX_DEPTH, RIGHT, START, Tree, push_children
from lunecut.learning.skeleton.vectors import (
    WIDTH,
    Vector,
    distance,
    distances,
    exact_kernel,
    helper,
    larger,
    lowest_bit,
    root,
    smaller,
)

# The region is open: r must be inside by this share of c, so that ties on grids are not left to rounding.
MARGIN = 1e-9
# What is left of it for bounds that must hold in spite of their own rounding.
SURE_MARGIN = 0.999 * MARGIN


@helper
def inside(a: Vector, b: Vector, c: Vector, beta: float) -> int:
    """The region test: a bit for each entry in which r is inside.

    `a` and `c` may each be one float. A NaN in `b` marks an empty entry.
    """
    limit = c * (1 - MARGIN)
    if beta > 1:  # max((2−β)a + βb, (2−β)b + βa) < βc, divided by β so that no β overflows
        bits = larger(a, b) + smaller(a, b) * (2 / beta - 1) < limit
    else:
        bits = a + b < limit
        if bits and beta < 1:
            bits = a + b + root(a) * root(b) * (2 * math.sqrt(1 - beta * beta)) < limit
    return int(bits)


def reach(beta: float) -> float:
    """Every r inside has max(a, b) < reach · c."""
    return max(1.0, beta / 2) * (1 - SURE_MARGIN)


def nearer_reach(beta: float) -> float:
    """Every r inside has min(a, b) < nearer_reach · c."""
    return (beta if beta >= 1 else 1 / (1 + math.sqrt(1 - beta * beta))) / 2 * (1 - SURE_MARGIN)


def are_joined(tree: Tree, pairs: Integers, beta: float) -> Mask:
    """Which of these pairs (m, 2) of slots are edges."""
    joined = np.empty(len(pairs), np.bool_)
    _test_pairs(tree, pairs, beta, reach(beta), joined, np.empty(MAX_DEPTH, np.int64))
    return joined


@exact_kernel
def _test_pairs(tree: Tree, pairs: Integers, beta: float, reach: float, joined: Mask, stack: Integers) -> None:
    for pair in range(len(pairs)):
        p, q = pairs[pair, 0], pairs[pair, 1]
        joined[pair] = find_inside(tree, p, q, distance(tree.points, p, q), beta, reach, stack) < 0


@helper
def find_inside(tree: Tree, p: int, q: int, c: float, beta: float, reach: float, stack: Integers) -> int:
    """The slot of a point inside the region of the slots p and q, which are √c apart, or −1."""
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
        found = inside(a, distances(tree.blocks, start // WIDTH, tree.points, q), c, beta)
        if found:
            return int(start + lowest_bit(found))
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
