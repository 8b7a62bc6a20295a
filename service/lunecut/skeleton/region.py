"""The forbidden region of a pair p, q (Kirkpatrick and Radke's lune-based beta-skeleton).

Throughout, for a third point r, a = |pr|², b = |qr|² and c = |pq|². When r is inside, r *blocks* the pair.
"""

import math

from lunecut.skeleton.compiled import helper
from lunecut.skeleton.lanes import Lanes, larger, root, smaller

# The region is open: r must be inside by this share of c, so that ties on grids are not left to rounding.
MARGIN = 1e-9
# What is left of it for bounds that must hold in spite of their own rounding.
SURE_MARGIN = 0.999 * MARGIN


@helper
def inside(a: Lanes, b: Lanes, c: Lanes, beta: float) -> int:
    """The lanes in which r blocks the pair. `b` is lanes, and `a` and `c` may each be one float."""
    limit = c * (1 - MARGIN)
    if beta >= 1:  # max((2−β)a + βb, (2−β)b + βa) < βc, divided by β so that no β overflows
        bits = larger(a, b) + smaller(a, b) * (2 / beta - 1) < limit
    else:
        bits = a + b < limit  # spares most of the square roots
        if bits:
            bits = a + b + root(a) * root(b) * (2 * math.sqrt(1 - beta * beta)) < limit
    return int(bits)


def reach(beta: float) -> float:
    """Every blocker has max(a, b) < reach · c."""
    return max(1.0, beta / 2) * (1 - SURE_MARGIN)


def nearer_reach(beta: float) -> float:
    """Every blocker has min(a, b) < nearer_reach · c."""
    return (beta if beta >= 1 else 1 / (1 + math.sqrt(1 - beta * beta))) / 2 * (1 - SURE_MARGIN)
