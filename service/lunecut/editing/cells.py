"""A table in a form that has no row order: its distinct points, with the labels counted at each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from lunecut.records import Floats, Integers


@dataclass(frozen=True)
class Cells:
    """A site is a distinct point, and a cell is the rows of one class at one site.

    Rows of one cell are interchangeable, so every rule judges cells. They are sorted by site and then by class.
    """

    points: Floats
    """(sites, dimensions)"""
    sites: Integers
    """(cells,), as are `classes` and `sizes`."""
    classes: Integers
    sizes: Integers
    class_count: int

    @classmethod
    def gather(cls, points: Floats, site_of_row: Integers, codes: Integers) -> tuple[Self, Integers]:
        """The cells of a table, and the cell of each row."""
        class_count = int(codes.max()) + 1
        examples = np.empty(site_of_row.max() + 1, np.intp)
        examples[site_of_row] = np.arange(len(points))
        keys = site_of_row.astype(np.int64) * class_count + codes
        keys, cell_of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(points[examples], *np.divmod(keys, class_count), sizes, class_count), cell_of_row

    def __len__(self) -> int:
        return len(self.sites)

    def counts(self) -> csr_array:
        """(sites, classes): rows. Its stored entries are the cells, in order."""
        shape = len(self.points), self.class_count
        return csr_array((self.sizes.astype(np.int32), (self.sites, self.classes)), shape=shape)

    def at(self, sites: Integers) -> tuple[Self, Integers]:
        """The table that the sorted `sites` make alone, and where its cells are in this one."""
        starts = np.searchsorted(self.sites, sites)
        place, cells = spread(starts, np.searchsorted(self.sites, sites, side="right") - starts)
        return type(self)(self.points[sites], place, self.classes[cells], self.sizes[cells], self.class_count), cells


def spread(starts: Integers, lengths: Integers) -> tuple[Integers, Integers]:
    """Every (i, starts[i] + j) with j < lengths[i], in order."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts + lengths - np.cumsum(lengths))[owners]


def blocks(items: Integers, width: int) -> list[Integers]:
    """`items` in pieces small enough to hold `width` numbers for each."""
    step = max(1, 2**20 // max(1, width))
    return [items[start : start + step] for start in range(0, len(items), step)]
