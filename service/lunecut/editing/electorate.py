"""Who votes on whom: cells joined by the skeleton, and a rule's verdict on them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from lunecut.editing.cells import Cells
from lunecut.records import Floats, Integers, Mask


class Electorate:
    def __init__(self, cells: Cells, cell_of_row: Integers, edges: Integers) -> None:
        self.cells, self.cell_of_row, self.counts = cells, cell_of_row, cells.counts()
        # The diagonal is set too, since copies of a point are joined.
        own = np.arange(len(cells.points), dtype=np.int32)
        ends = tuple(np.concatenate([edges[:, side], edges[:, 1 - side], own], dtype=np.int32) for side in (0, 1))
        self.links = csr_array((np.ones(len(ends[0]), bool), ends), shape=(len(own), len(own)))
        self.mean_degree: int = self.links.nnz // len(own) + 1

    def tally(self, judged: Integers, voters: csr_array | None = None) -> tuple[Integers, Integers]:
        """The votes (judged, classes) on one row of each cell, without its own, and those for its class (judged,).

        `voters` (judged, sites) stands in for the cells' neighbours.
        """
        if voters is None:
            voters = self.links[self.cells.sites[judged]]
        votes: Integers = (voters @ self.counts).toarray()
        own = np.arange(len(judged)), self.cells.classes[judged]
        votes[own] -= 1
        return votes, votes[own]


@dataclass(frozen=True)
class Verdict:
    """A rule's judgement of every cell."""

    electorate: Electorate
    marked: Mask
    scores: Floats
    suggested: Integers
    max_neighbors: int | None
    """The bound on the neighbourhood, if it could have left an edge out."""
    notes: list[str]
    noise_rate: float | None = None
