"""The literal rule: proximity-graph editing after J. S. Sánchez, F. Pla and F. J. Ferri."""

import numpy as np
from scipy.sparse import csr_array

from lunecut.editing.electorate import Electorate, Verdict, blocks, distinct_sites
from lunecut.options.editing import VOTE_BETA, EditOptions
from lunecut.records import Floats, Integers
from lunecut.skeleton.graph import distinct_skeleton


def judge_by_vote(points: Floats, codes: Integers, classes: int, options: EditOptions) -> Verdict:
    """Mark each row among whose neighbours another class has more votes than its own. A tie keeps it."""
    site_of_row, edges = distinct_skeleton(points, options.beta or VOTE_BETA, options.max_neighbors)
    electorate = Electorate.build(distinct_sites(points, site_of_row), site_of_row, edges, codes, classes)
    own_classes = electorate.cell_classes
    marked, scores, suggested = np.zeros(len(own_classes), bool), np.zeros(len(own_classes)), own_classes.copy()
    # Between rivals with equal votes the larger class is suggested: it is the likelier one.
    tie_break = np.bincount(codes, minlength=classes) / (len(codes) + 1)
    for cells in blocks(np.arange(len(own_classes)), classes):
        votes = electorate.tally(cells)
        own, total = votes[np.arange(len(cells)), own_classes[cells]], votes.sum(axis=1)
        marked[cells] = votes.max(axis=1) > own
        scores[cells] = (total - own) / np.maximum(total, 1)
        suggested[cells] = (votes + tie_break).argmax(axis=1)
    if options.second_order:
        degree = electorate.links.nnz // len(electorate.sites) + 1
        for cells in blocks(np.flatnonzero(marked), classes + min(degree**2, len(electorate.sites))):
            votes = electorate.tally(cells, _wider_circle(electorate, cells))
            marked[cells] = votes.max(axis=1) > votes[np.arange(len(cells)), own_classes[cells]]
    is_bounded = options.max_neighbors is not None and options.max_neighbors < len(electorate.sites) - 1
    return Verdict(electorate, marked, scores, suggested, options.max_neighbors if is_bounded else None)


def _wider_circle(electorate: Electorate, cells: Integers) -> csr_array:
    """(cells, sites): the neighbours of each cell and of its same-class neighbours, each counted once."""
    allies = electorate.links[electorate.cell_sites[cells]]
    wanted = np.repeat(electorate.cell_classes[cells], np.diff(allies.indptr))
    allies.data = electorate.counts[allies.indices, wanted] > 0
    allies.eliminate_zeros()
    return allies @ electorate.links
