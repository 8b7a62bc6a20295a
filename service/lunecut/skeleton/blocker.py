"""Search the tree for a point that blocks one pair."""

from lunecut.skeleton.blocks import distances
from lunecut.skeleton.compiled import Indices, helper
from lunecut.skeleton.lanes import WIDTH, first_lane
from lunecut.skeleton.region import inside
from lunecut.skeleton.tree import AXIS, RIGHT, START, Tree, push_children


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
        if not _may_meet(tree, node, p, q, max(beta, 1.0)):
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
def _may_meet(tree: Tree, node: int, p: int, q: int, beta: float) -> bool:
    """Whether the node's box meets both balls of a lune.

    With x = r − p and v = q − p, one ball is Σ x(x/β − v) < 0, and each term is least at the x nearest to βv/2.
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
    return (from_p < 0) & (from_q < 0)
