"""Identical rows become one, since no list can tell them apart."""

from dataclasses import dataclass

import numpy as np

from lunecut.records import Floats, Integers


@dataclass(frozen=True)
class Distinct:
    """The distinct rows of a matrix, in an order that does not depend on the given one."""

    rows: Integers
    """For each, one row that stands for it."""
    labels: Integers
    """For each, the label of most weight."""
    weights: Floats
    """For each, the weight of its rows with that label."""
    places: Integers
    """For each given row, which of these it is."""


def distinct_rows(matrix: Floats, codes: Integers, weights: Floats) -> Distinct:
    """A tie between labels goes to the class of more weight overall."""
    cells = np.column_stack([np.where(np.isnan(matrix), np.inf, matrix + 0.0), np.zeros(len(matrix))])
    keys = np.ascontiguousarray(cells).view(np.dtype((np.void, cells.shape[1] * cells.itemsize))).ravel()
    _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
    overall = np.bincount(codes, weights)
    pairs, pair_of_row = np.unique(places * len(overall) + codes, return_inverse=True)
    groups, labels = np.divmod(pairs, len(overall))
    totals = np.bincount(pair_of_row, weights).astype(np.float64)
    order = np.lexsort([-overall[labels], -totals, groups])
    winners = order[groups[order].searchsorted(np.arange(len(rows)))]
    return Distinct(rows, labels[winners], totals[winners], places)
