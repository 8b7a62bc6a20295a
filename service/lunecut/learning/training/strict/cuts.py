"""A direction becomes a one-sided hyperplane."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.records import Floats, Integers, Mask

# In standard deviations. A row is claimed only if it clears the other classes by this, far more than any rounding.
MIN_GAP = 1e-6
SPARSE_SHARE = 0.3  # with fewer cells filled than this, a sparse product is the faster


class Points:
    """Encoded rows (rows, terms). Products skip the zeros that categories leave, and indexing gives dense rows."""

    def __init__(self, dense: Floats) -> None:
        self._dense, self.shape = dense, dense.shape
        self._matrix = csr_array(dense) if np.count_nonzero(dense) < SPARSE_SHARE * dense.size else dense
        self.squares: Floats = np.einsum("ij,ij->i", dense, dense)
        self.extent = float(np.sqrt(self.squares.max()))
        """No cell is larger."""

    def __getitem__(self, rows: Integers | Mask) -> Floats:
        return self._dense[rows]

    def __matmul__(self, directions: Floats) -> Floats:
        return np.asarray(self._matrix @ directions)

    def total(self, weights: Floats | Integers) -> Floats:
        return np.asarray(self._matrix.T @ weights)

    def outermost(self, present: Mask, among: Mask, count: int) -> tuple[Integers, Floats]:
        """The `count` rows `among` these that are farthest from the mean of those present, and that mean."""
        mean = self.total(present / present.sum())
        return largest(self.squares - 2 * (self @ mean), np.flatnonzero(among), count), mean


@dataclass(frozen=True)
class Cut:
    """Claims the rows with weights · x + bias > 0. The weights have length 1."""

    weights: Floats
    bias: float
    claimed: Integers
    size: float
    """The weight of the claimed rows."""


def cut_along(direction: Floats, points: Points, own: Mask, weights: Floats) -> Cut | None:
    """Claims every row beyond the last one of another class, with the threshold midway. Weight 0 marks absent rows."""
    length = np.linalg.norm(direction)
    if not 1e-9 < length < np.inf:
        return None
    direction = np.where(np.abs(direction) > 1e-10 * length, direction / length, 0.0)
    heights = points @ direction
    present = weights > 0
    last_other = heights[present & ~own].max()
    claimed = np.flatnonzero(present & (heights > last_other + MIN_GAP))
    if not len(claimed):
        return None
    return Cut(direction, -(last_other + heights[claimed].min()) / 2, claimed, weights[claimed].sum())


def best_cut(*cuts: Cut | None) -> Cut | None:
    """The first of those that claim the most."""
    return max((cut for cut in cuts if cut), key=lambda cut: cut.size, default=None)


def largest(scores: Floats, among: Integers, count: int) -> Integers:
    """The `count` entries of `among` with the highest scores, highest first."""
    if len(among) > count:
        among = among[np.argpartition(-scores[among], count)[:count]]
    return among[np.argsort(-scores[among], kind="stable")]
