"""The literal rule: proximity-graph editing after J. S. Sánchez, F. Pla and F. J. Ferri."""

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.options.editing import VOTE_BETA, EditOptions
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.learning.editing.neighbors import DistinctRows, Neighbors, Verdict
from lunecut.learning.skeleton.bits import linked
from lunecut.learning.skeleton.graph import is_bounded, skeleton_bits


def judge_by_vote(points: Floats, codes: Integers, options: EditOptions, progress: Progress) -> Verdict:
    """Mark each row among whose neighbours another class has more votes than its own. A tie keeps it.

    Between rivals with equal votes, the first in `_ranked_classes` is suggested.
    """
    beta, notes, ranked = options.beta or VOTE_BETA, [], _ranked_classes(points, codes)
    if beta <= 1 and options.max_neighbors is None and _are_corners_of_a_box(points):
        notes.append("With only categories and two-valued columns, all rows are neighbours. Set beta to 2.")
        if not options.confirmed:  # which vouch for their copies
            points = np.zeros((len(points), 1))  # copies of one point have the same neighbours, and need no edges
    point_of_row, edges = skeleton_bits(points, beta, options.max_neighbors)
    progress(0.8)
    rows = DistinctRows.gather(points, point_of_row, codes)
    neighbors = Neighbors(rows, edges)
    marked, scores, suggested = np.zeros(len(rows), bool), np.zeros(len(rows)), rows.classes.copy()
    for judged in neighbors.blocks(np.arange(len(rows))):
        votes, own = neighbors.tally(judged)
        total = votes.sum(axis=1)
        marked[judged] = votes.max(axis=1) > own
        scores[judged] = (total - own) / np.maximum(total, 1)
        votes[np.arange(len(judged)), rows.classes[judged]] = -1
        suggested[judged] = ranked[votes[:, ranked].argmax(axis=1)]
    if options.second_order:
        for judged in neighbors.blocks(np.flatnonzero(marked), neighbors.mean_degree**2):
            votes, own = neighbors.tally(judged, _second_order_voters(neighbors, judged))
            marked[judged] = votes.max(axis=1) > own
    bound = options.max_neighbors if is_bounded(len(rows.points), options.max_neighbors) else None
    return Verdict(neighbors, marked, scores, suggested, bound, notes)


def _ranked_classes(points: Floats, codes: Integers) -> Integers:
    """The classes that occur, largest first and then by where they lie, so that their names decide nothing."""
    sizes = np.bincount(codes)
    order = np.argsort(codes, kind="stable")
    occur = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[occur]
    corners = [end.reduceat(column[order], starts) for column in points.T[:8] for end in (np.minimum, np.maximum)]
    return occur[np.lexsort([*corners, -sizes[occur]])]


def _are_corners_of_a_box(points: Floats) -> bool:
    """Then (r − p)·(r − q) ≥ 0 in each column, so no r is inside the ball on p and q: the Gabriel graph is complete."""
    lower, upper = points.min(axis=0), points.max(axis=0)
    return bool((lower < upper).any() and ((points == lower) | (points == upper)).all())


def _second_order_voters(neighbors: Neighbors, judged: Integers) -> csr_array:
    """(judged, points): the neighbours of each distinct row and of its same-class neighbours, each counted once."""
    same_class = neighbors.around(judged)
    wanted = np.repeat(neighbors.rows.classes[judged], np.diff(same_class.indptr))
    same_class.data = neighbors.counts[same_class.indices, wanted] > 0
    same_class.eliminate_zeros()
    return linked(neighbors.bits[same_class.indices], same_class.indptr)
