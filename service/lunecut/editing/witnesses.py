"""The neighbours that outvoted a row, for the report."""

import numpy as np

from lunecut.editing.electorate import Electorate, blocks
from lunecut.editing.report import MAX_REPORTED_NEIGHBORS, NO_NEIGHBOR
from lunecut.records import Integers


def opposing_rows(electorate: Electorate, cells: Integers, suggested: Integers) -> Integers:
    """(cells, MAX_REPORTED_NEIGHBORS): each cell's neighbouring rows of other classes, padded with NO_NEIGHBOR.

    Rows of the suggested class come first, and nearer before farther.
    """
    found = np.full((len(cells), MAX_REPORTED_NEIGHBORS), NO_NEIGHBOR)
    rows_by_cell = np.argsort(electorate.cell_of_row, kind="stable")
    first_row = np.cumsum(electorate.cell_sizes) - electorate.cell_sizes
    cells_at, classes = electorate.counts.indptr, electorate.cell_classes
    sites, links = electorate.sites, electorate.links
    pairs_per_cell = (links.nnz // len(sites) + 1) * (len(classes) // len(sites) + 1)
    for block in blocks(np.arange(len(cells)), pairs_per_cell * (sites.shape[1] + MAX_REPORTED_NEIGHBORS)):
        around = links[electorate.cell_sites[cells[block]]].tocoo()
        link, offset = _spread(cells_at[around.col + 1] - cells_at[around.col])
        owner, other = block[around.row[link]], cells_at[around.col[link]] + offset
        is_opposed = classes[other] != classes[cells[owner]]
        owner, other = owner[is_opposed], other[is_opposed]

        gaps = sites[electorate.cell_sites[other]] - sites[electorate.cell_sites[cells[owner]]]
        order = np.lexsort((np.einsum("ij,ij->i", gaps, gaps), classes[other] != suggested[owner], owner))
        pair, copy = _spread(np.minimum(electorate.cell_sizes[other[order]], MAX_REPORTED_NEIGHBORS))
        owner, rows = owner[order][pair], rows_by_cell[first_row[other[order]][pair] + copy]
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        shown = rank < MAX_REPORTED_NEIGHBORS
        found[owner[shown], rank[shown]] = rows[shown]
    return found


def _spread(lengths: Integers) -> tuple[Integers, Integers]:
    """Every (i, j) with j < lengths[i], in order."""
    index = np.repeat(np.arange(len(lengths)), lengths)
    return index, np.arange(len(index)) - (np.cumsum(lengths) - lengths)[index]
