"""A direction becomes a one-sided hyperplane."""

from dataclasses import dataclass

import numpy as np

from lunecut.records import Floats, Integers, Mask

# In standard deviations. A row is claimed only if it clears the other classes by this, far more than any rounding.
MIN_GAP = 1e-6


@dataclass(frozen=True)
class Cut:
    """Claims the rows with weights · x + bias > 0. The weights have length 1."""

    weights: Floats
    bias: float
    claimed: Integers
    size: float
    """The weight of the claimed rows."""


def cut_along(direction: Floats, points: Floats, own: Mask, weights: Floats) -> Cut | None:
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
