"""A table in a form that has no row order, its rows' neighbours in the skeleton, and a rule's verdict on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.kernels import kernel
from lunecut.core.records import Floats, Integers, Mask
from lunecut.core.threads import in_threads
from lunecut.learning.editing.report import MAX_REPORTED_NEIGHBORS, NO_NEIGHBOR
from lunecut.learning.skeleton.bits import Bits, as_bits, link_count, linked, turned
from lunecut.learning.skeleton.vectors import WIDTH


@dataclass(frozen=True)
class DistinctRows:
    """Rows of one class at one point are interchangeable, so every rule judges them as one distinct row.

    They are sorted by point and then by class.
    """

    points: Floats
    """(points, dimensions), all different."""
    point_ids: Integers
    """(distinct rows,), as are `classes` and `sizes`."""
    classes: Integers
    sizes: Integers
    of_row: Integers
    """(rows,): which of these each row of the table is."""
    class_count: int

    @classmethod
    def gather(cls, points: Floats, point_of_row: Integers, codes: Integers) -> Self:
        """`points` has one for each row."""
        class_count = int(codes.max()) + 1
        examples = np.empty(point_of_row.max() + 1, np.intp)
        examples[point_of_row] = np.arange(len(points))
        keys = point_of_row.astype(np.int64) * class_count + codes
        keys, of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(points[examples], keys // class_count, keys % class_count, sizes, of_row, class_count)

    def __len__(self) -> int:
        return len(self.sizes)


class Neighbors:
    """Distinct rows, joined by edges between their points, each given one way round."""

    def __init__(self, rows: DistinctRows, edges: Bits) -> None:
        self.rows, own = rows, np.arange(len(rows.points), dtype=np.int32)
        self.bits = edges + turned(edges)[: len(own)] + as_bits(own, own, (len(own), len(own)))  # copies are joined too
        self.counts = csr_array(
            (rows.sizes.astype(np.int32), (rows.point_ids.astype(np.int32), rows.classes.astype(np.int32))),
            shape=(self.bits.shape[1] * WIDTH, rows.class_count),
        )
        """(points, classes): rows of the table. Its stored entries are the distinct rows, in order."""
        self.mean_degree: int = link_count(self.bits) // len(own) + 1

    def blocks(self, judged: Integers, degree: int = 0) -> list[Integers]:
        """`judged` in pieces small enough for `tally`, if each has the mean number of voters or else `degree`."""
        step = max(1, 2**20 // (self.rows.class_count + (degree or self.mean_degree)))
        return [judged[start : start + step] for start in range(0, len(judged), step)]

    def around(self, judged: Integers) -> csr_array:
        """(judged, points): the neighbours of these distinct rows."""
        return linked(self.bits[self.rows.point_ids[judged]])

    def tally(self, judged: Integers, voters: csr_array | None = None) -> tuple[Integers, Integers]:
        """The votes (judged, classes) on these distinct rows, each without its own, and those for its class (judged,).

        `voters` (judged, points) stands in for their neighbours.
        """
        votes: Integers = ((self.around(judged) if voters is None else voters) @ self.counts).toarray()
        own = np.arange(len(judged)), self.rows.classes[judged]
        votes[own] -= 1
        return votes, votes[own]

    @cached_property
    def opposition(self) -> Floats:
        """For each distinct row, the share of its neighbours that carry other labels."""
        tallies = map(self.tally, self.blocks(np.arange(len(self.rows))))
        return np.concatenate([(votes.sum(axis=1) - own) / np.maximum(votes.sum(axis=1), 1) for votes, own in tallies])

    def nearest(self, judged: Integers, suggested: Integers) -> Integers:
        """(judged, MAX_REPORTED_NEIGHBORS): neighbouring rows of the table, padded with NO_NEIGHBOR.

        They are of other classes, the suggested one first, and nearer before farther. But a row that is suggested its
        own class gets rows of that class alone, and is itself among them.
        """
        rows = self.rows
        points = np.ldexp(rows.points, -np.frexp(np.abs(rows.points).max())[1], order="C")  # so no square overflows
        # By point, the first few rows of the table in each distinct row.
        members = np.argsort(rows.of_row, kind="stable")
        ranks = np.arange(len(members)) - np.repeat(np.cumsum(rows.sizes) - rows.sizes, rows.sizes)
        members = members[ranks < MAX_REPORTED_NEIGHBORS]
        starts = rows.point_ids[rows.of_row[members]].searchsorted(np.arange(len(points) + 1))
        asked = np.column_stack([rows.point_ids[judged], rows.classes[judged], suggested]).astype(np.int64)
        classes = rows.classes[rows.of_row[members]]

        def among_neighbours(block: Integers) -> Integers:
            near, found = self.around(judged[block]), np.full((len(block), MAX_REPORTED_NEIGHBORS), NO_NEIGHBOR)
            keys = np.empty((2, MAX_REPORTED_NEIGHBORS))
            _nearest(points, near.indptr, near.indices, starts, members, classes, asked[block], found, *keys)
            return found

        blocks = self.blocks(np.arange(len(judged))) or [np.arange(0)]
        return np.concatenate(list(in_threads(among_neighbours, blocks)))


@kernel
def _nearest(
    points: Floats,
    first_link: Integers,
    links: Integers,
    first_member: Integers,
    members: Integers,
    classes: Integers,
    asked: Integers,
    found: Integers,
    tiers: Floats,
    distances: Floats,
) -> None:
    """Fills `found` by insertion. The rows found so far are in order of their `tiers` and then their `distances`."""
    last = len(tiers) - 1
    for task in range(len(asked)):
        p, own, suggested = asked[task, 0], asked[task, 1], asked[task, 2]
        for place in range(last + 1):
            tiers[place] = 2.0
        for link in range(first_link[task], first_link[task + 1]):
            q = links[link]
            for member in range(first_member[q], first_member[q + 1]):
                tier = 0.0 if classes[member] == suggested else 1.0
                if (classes[member] == own) != (suggested == own) or tier > tiers[last]:
                    continue
                distance, place = 0.0, last + 1
                for column in range(points.shape[1]):
                    gap = points[p, column] - points[q, column]
                    distance += gap * gap
                while place and (
                    tier < tiers[place - 1] or (tier == tiers[place - 1] and distance < distances[place - 1])
                ):
                    place -= 1
                    if place < last:
                        tiers[place + 1], distances[place + 1] = tiers[place], distances[place]
                        found[task, place + 1] = found[task, place]
                if place <= last:
                    tiers[place], distances[place], found[task, place] = tier, distance, members[member]


@dataclass(frozen=True)
class Verdict:
    """A rule's judgement of every distinct row."""

    neighbors: Neighbors
    marked: Mask
    scores: Floats
    suggested: Integers
    max_neighbors: int | None
    """The bound on the neighbourhood, if it could have left an edge out."""
    notes: list[str]
    noise_rate: float | None = None
    """Given only if the scores are probabilities."""
