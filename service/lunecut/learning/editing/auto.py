"""The default rule: flag a row if its label is more likely wrong than right, and its skeleton neighbours object."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.kernels import Singles
from lunecut.core.options.editing import AUTO_NEIGHBORS
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.core.threads import in_threads
from lunecut.data.rows.likeness import fingerprints
from lunecut.learning.editing.neighbors import DistinctRows, Neighbors, Verdict
from lunecut.learning.evidence.evidence import Evidence
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.partition import Partition
from lunecut.learning.skeleton.bits import as_bits
from lunecut.learning.skeleton.graph import distinct_skeleton
from lunecut.learning.skeleton.points import distinct_points

MIN_OPPOSITION = 1 / 3  # under a half, since where labels are often wrong so are the neighbours'
REGION_POINTS = 4096  # a longer table is cut into regions, so that time and memory grow in step with its rows
COLUMN_AXES, CLASS_AXES = 16, 8  # beyond these, the search for neighbours slows and they hardly change


def judge_by_evidence(
    evidence: Evidence, codes: Integers, points: Floats | None, max_neighbors: int | None, progress: Progress
) -> Verdict:
    """The skeleton is built on `points`, or else in the space in which the evidence sees the rows."""
    rows, members, noise = evidence.rows, evidence.judges, evidence.noise
    if members is None or noise is None:
        distinct = DistinctRows.gather(np.zeros((len(codes), 1)), np.zeros(len(codes), np.intp), codes)
        notes = ["The columns say too little about the labels to tell a wrong one."] * (len(rows.classes) > 1)
        neighbors, nothing = Neighbors(distinct, csr_array((1, 1), dtype=np.uint32)), np.zeros(len(distinct))
        others = np.where(distinct.classes == rows.classes[0], rows.classes[:2][-1], rows.classes[0])
        return Verdict(neighbors, nothing > 0, nothing, others, None, notes, 0.0)

    placing, found = _Placing(members), []
    for block, scores in evidence.held_out():
        posteriors = noise.hedged().posteriors(scores, block.codes)
        posteriors[block.codes, np.arange(len(block))] = 0
        found.append(
            (posteriors.sum(axis=0), rows.classes[posteriors.argmax(axis=0)], placing.place(block.raw, scores))
        )
        progress(0.7 * sum(len(part[0]) for part in found) / len(rows))
    suspicion, likeliest, placed = map(np.concatenate, zip(*found, strict=True))
    del found
    # Like rows that fell in different folds take the place of the first of them.
    _, firsts, copies = np.unique(
        fingerprints(np.asarray(rows.raw).T, len(rows)), return_index=True, return_inverse=True
    )
    points = placed[firsts[copies]].astype(np.float64) if points is None else points[rows.places]
    distinct = DistinctRows.gather(points, distinct_points(points)[1], codes[rows.places])
    del points, placed
    suspicion = (np.bincount(distinct.of_row, suspicion) / distinct.sizes).clip(0, 1)
    suggested = likeliest[np.unique(distinct.of_row, return_index=True)[1]]

    bound = max_neighbors or AUTO_NEIGHBORS
    rough = (distinct.points / (np.abs(distinct.points).max() or 1.0)).astype(np.float32)
    regions = Partition.of(rough, REGION_POINTS).regions(rough)
    starts, ends = np.concatenate(list(in_threads(lambda region: _edges(distinct.points, region, bound), regions))).T
    edges = as_bits(starts, ends, (len(rough), len(rough)))
    neighbors = Neighbors(replace(distinct, of_row=distinct.of_row[np.argsort(rows.places)]), edges)
    marked = (suspicion > 0.5) & (neighbors.opposition >= MIN_OPPOSITION)
    note = f"The skeleton was built in {len(regions)} compact regions, and no edge runs between two."
    notes = [note] if len(regions) > 1 else []
    is_bounded = len(regions) > 1 or bound < len(distinct.points) - 1
    return Verdict(neighbors, marked, suspicion, suggested, bound if is_bounded else None, notes, evidence.noise_rate)


class _Placing:
    """Rows are near if they are alike in the columns that matter and in what the evidence makes of them.

    The second counts as much as the first, and is all that many categories and free text can give.
    """

    def __init__(self, members: Members) -> None:
        self.space = members.space
        self.column_axes = _axes(members.space.place(members.sample.raw[:REGION_POINTS])[1], COLUMN_AXES)
        self.class_axes = _axes(
            _evened(members.held_out[:, :REGION_POINTS]), min(len(members.held_out) - 1, CLASS_AXES)
        )

    def place(self, raw: Floats, scores: Singles) -> Singles:
        return np.hstack([self.space.place(raw)[1] @ self.column_axes, _evened(scores) @ self.class_axes])


def _evened(scores: Singles) -> Singles:
    """(rows, classes): log odds against the likeliest, with the far ones drawn in."""
    return np.asarray(np.arcsinh(scores - scores.max(axis=0)).T)


def _axes(points: Singles, count: int) -> Singles:
    """(columns, axes): the principal ones, scaled so that the points have a variance of 1 in all."""
    centred = (points - points.mean(axis=0)).astype(np.float64)
    spreads, axes = np.linalg.eigh(centred.T @ centred / len(points))
    return np.asarray(axes[:, -count:] / np.sqrt(spreads[-count:].sum() + 1e-12), np.float32)


def _edges(points: Floats, region: Integers, bound: int) -> Integers:
    point_of_row, edges = distinct_skeleton(points[region], 1.0, bound)
    return region.astype(np.int32)[np.argsort(point_of_row)[edges]]
