"""Who votes on whom: the skeleton of the distinct points, with the labels counted at each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from lunecut.records import Floats, Integers, Mask


@dataclass(frozen=True)
class Electorate:
    """A site is a distinct point, and a cell is the rows of one class at one site.

    Rows of one cell are interchangeable, so every rule judges cells. Both are numbered by value, not by position,
    which is why no result depends on row order.
    """

    sites: Floats
    """(sites, dimensions)"""
    links: csr_array
    """(sites, sites): true for the skeleton's edges, and on the diagonal, since copies of a point are joined."""
    counts: csr_array
    """(sites, classes): rows. Its stored entries are the cells, in order."""
    cell_sites: Integers
    cell_of_row: Integers

    @classmethod
    def build(cls, sites: Floats, site_of_row: Integers, edges: Integers, codes: Integers, classes: int) -> Self:
        keys, cell_of_row, sizes = np.unique(
            site_of_row.astype(np.int64) * classes + codes, return_inverse=True, return_counts=True
        )
        cell_sites, cell_classes = np.divmod(keys, classes)
        counts = csr_array((sizes.astype(np.int32), (cell_sites, cell_classes)), shape=(len(sites), classes))
        own = np.arange(len(sites), dtype=np.int32)
        ends = tuple(np.concatenate([edges[:, side], edges[:, 1 - side], own], dtype=np.int32) for side in (0, 1))
        links = csr_array((np.ones(len(ends[0]), bool), ends), shape=(len(sites), len(sites)))
        return cls(sites, links, counts, cell_sites, cell_of_row)

    @property
    def cell_classes(self) -> Integers:
        return np.asarray(self.counts.indices)

    @property
    def cell_sizes(self) -> Integers:
        return np.asarray(self.counts.data)

    def tally(self, cells: Integers, voters: csr_array | None = None) -> Integers:
        """(cells, classes): the votes on one row of each cell, without its own. `voters` is (cells, sites)."""
        if voters is None:
            voters = self.links[self.cell_sites[cells]]
        votes: Integers = (voters @ self.counts).toarray()
        votes[np.arange(len(cells)), self.cell_classes[cells]] -= 1
        return votes


@dataclass(frozen=True)
class Verdict:
    """A rule's judgement of every cell."""

    electorate: Electorate
    marked: Mask
    scores: Floats
    suggested: Integers
    max_neighbors: int | None
    """The bound on the neighbourhood, if it could have left an edge out."""


def distinct_sites(points: Floats, site_of_row: Integers) -> Floats:
    examples = np.empty(site_of_row.max() + 1, np.intp)
    examples[site_of_row] = np.arange(len(points))
    return points[examples]


def blocks(items: Integers, width: int) -> list[Integers]:
    """`items` in pieces small enough to hold `width` numbers for each."""
    step = max(1, 2**21 // max(1, width))
    return [items[start : start + step] for start in range(0, len(items), step)]
