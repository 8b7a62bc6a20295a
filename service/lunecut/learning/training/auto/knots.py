"""Where a curve may bend: at round numbers, set closer where the trees cut."""

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats
from lunecut.core.rounding import roundest
from lunecut.learning.evidence.basis import TAIL, quantile_knots

GAIN_SHARE = 0.5  # of the knots follow the trees' gains, and the rest the rows
MOST_MASS = 1 / 16  # that one bin counts for, so that a column that is mostly 0 still gets knots elsewhere
LEEWAY = 0.3  # of the way to the next knot, within which the roundest number is taken


def curve_knots(values: Floats, edges: Floats, gains: Singles, ramps: int) -> Floats:
    """From sorted values, and what the trees gained by cutting at each of the edges."""
    distinct = np.unique(values)
    if len(distinct) <= ramps + 1 or len(edges) < 2:
        knots = quantile_knots(values, ramps)
    else:
        # A cut's gain is spread between the middles of its two bins, so a sharp step gets a knot on each side.
        bounds = np.concatenate([[0], np.searchsorted(values, edges, "right"), [len(values)]])
        middles = values[np.minimum((bounds[:-1] + bounds[1:]) // 2, len(values) - 1)]
        masses = np.minimum(np.diff(bounds) / len(values), MOST_MASS)
        masses = masses[:-1] + masses[1:]
        density = (1 - GAIN_SHARE) * masses / masses.sum() + GAIN_SHARE * gains / (gains.sum() + 1e-12)
        reached = np.append(0, np.cumsum(density)) / density.sum()
        inner = 2 * np.interp(np.arange(1, ramps) / ramps, reached, middles / 2)
        above = np.searchsorted(distinct, inner).clip(1, len(distinct) - 1)
        tail = int(TAIL * len(values))
        ends = min(values[tail], middles[0]), max(values[-1 - tail], middles[-1])
        # Between two values that occur, only they are worth a knot.
        is_nearer_above = distinct[above] / 2 - inner / 2 < inner / 2 - distinct[above - 1] / 2
        knots = np.unique([*ends, *distinct[above - 1 + is_nearer_above]])
    if len(knots) < 2 or len(knots) == len(distinct) <= 3:
        return knots
    gaps = np.diff(knots / 2) * (2 * LEEWAY)
    lows, highs = knots - np.append(0, gaps), knots + np.append(gaps, 0)
    # The ends move inwards, so that the curve is flat beyond the training range, and hardly at all if rows sit on them.
    for end in (0, -1):
        if np.mean(values == knots[end]) > MOST_MASS:
            lows[end] = highs[end] = knots[end]
    return np.array([roundest(*each) for each in zip(knots.tolist(), lows.tolist(), highs.tolist(), strict=True)])
