"""The literal rule: proximity-graph editing after J. S. Sánchez, F. Pla and F. J. Ferri."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from lunecut.editing.cells import Cells, blocks
from lunecut.editing.electorate import Electorate, Verdict
from lunecut.options.editing import VOTE_BETA, EditOptions
from lunecut.records import Floats, Integers
from lunecut.skeleton.graph import distinct_skeleton


def judge_by_vote(points: Floats, codes: Integers, options: EditOptions, progress: Callable[[float], None]) -> Verdict:
    """Mark each row among whose neighbours another class has more votes than its own. A tie keeps it.

    Between rivals with equal votes, the lower code is suggested.
    """
    site_of_row, edges = distinct_skeleton(points, options.beta or VOTE_BETA, options.max_neighbors)
    progress(0.8)
    cells, cell_of_row = Cells.gather(points, site_of_row, codes)
    electorate = Electorate(cells, cell_of_row, edges)
    marked, scores, suggested = np.zeros(len(cells), bool), np.zeros(len(cells)), cells.classes.copy()
    for judged in blocks(np.arange(len(cells)), cells.class_count + electorate.mean_degree):
        votes, own = electorate.tally(judged)
        total = votes.sum(axis=1)
        marked[judged] = votes.max(axis=1) > own
        scores[judged] = (total - own) / np.maximum(total, 1)
        votes[np.arange(len(judged)), cells.classes[judged]] = -1
        suggested[judged] = votes.argmax(axis=1)
    if options.second_order:
        reach = min(electorate.mean_degree**2, len(cells.points))
        for judged in blocks(np.flatnonzero(marked), cells.class_count + reach):
            votes, own = electorate.tally(judged, _wider_circle(electorate, judged))
            marked[judged] = votes.max(axis=1) > own
    is_bounded = options.max_neighbors is not None and options.max_neighbors < len(cells.points) - 1
    return Verdict(electorate, marked, scores, suggested, options.max_neighbors if is_bounded else None, [])


def _wider_circle(electorate: Electorate, judged: Integers) -> csr_array:
    """(judged, sites): the neighbours of each cell and of its same-class neighbours, each counted once."""
    allies = electorate.links[electorate.cells.sites[judged]]
    wanted = np.repeat(electorate.cells.classes[judged], np.diff(allies.indptr))
    allies.data = electorate.counts[allies.indices, wanted] > 0
    allies.eliminate_zeros()
    return allies @ electorate.links
