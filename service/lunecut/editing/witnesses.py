"""The neighbours that outvoted a row, for the report."""

import numpy as np

from lunecut.editing.cells import blocks, spread
from lunecut.editing.electorate import Electorate
from lunecut.editing.report import MAX_REPORTED_NEIGHBORS, NO_NEIGHBOR
from lunecut.records import Integers


def opposing_rows(electorate: Electorate, judged: Integers, suggested: Integers) -> Integers:
    """(judged, MAX_REPORTED_NEIGHBORS): each cell's neighbouring rows of other classes, padded with NO_NEIGHBOR.

    Rows of the suggested class come first, and nearer before farther.
    """
    cells, first_cell = electorate.cells, electorate.counts.indptr
    found = np.full((len(judged), MAX_REPORTED_NEIGHBORS), NO_NEIGHBOR)
    rows_by_cell = np.argsort(electorate.cell_of_row, kind="stable")
    first_row = np.cumsum(cells.sizes) - cells.sizes
    unit = max(cells.points.max(), -cells.points.min()) or 1.0
    pairs_per_cell = electorate.mean_degree * -(-len(cells) // len(cells.points))
    for block in blocks(np.arange(len(judged)), pairs_per_cell * cells.points.shape[1]):
        around = electorate.links[cells.sites[judged[block]]].tocoo()
        link, other = spread(first_cell[around.col], first_cell[around.col + 1] - first_cell[around.col])
        owner = block[around.row[link]]
        is_opposed = cells.classes[other] != cells.classes[judged[owner]]
        owner, other = owner[is_opposed], other[is_opposed]

        gaps = cells.points[cells.sites[other]] / unit - cells.points[cells.sites[judged[owner]]] / unit
        order = np.lexsort((np.einsum("ij,ij->i", gaps, gaps), cells.classes[other] != suggested[owner], owner))
        owner, other = owner[order], other[order]
        pair, places = spread(first_row[other], np.minimum(cells.sizes[other], MAX_REPORTED_NEIGHBORS))
        owner, rows = owner[pair], rows_by_cell[places]
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        shown = rank < MAX_REPORTED_NEIGHBORS
        found[owner[shown], rank[shown]] = rows[shown]
    return found
