"""Where a curve may bend: at round numbers near the quantiles."""

import numpy as np

from lunecut.core.records import Floats
from lunecut.core.rounding import roundest
from lunecut.learning.evidence.basis import quantile_knots

LEEWAY = 0.3  # of the way to the next knot, within which the roundest number is taken


def round_knots(values: Floats, ramps: int) -> Floats:
    """From sorted values."""
    knots = quantile_knots(values, ramps)
    if len(knots) < 2 or len(knots) == len(np.unique(values)):
        return knots
    gaps = np.diff(knots / 2) * (2 * LEEWAY)
    # The ends move inwards, so that the curve is level beyond the training range.
    lows, highs = knots - np.append(0, gaps), knots + np.append(gaps, 0)
    is_crowded = (np.searchsorted(values, knots, "right") - np.searchsorted(values, knots)) * ramps > len(values)
    lows[is_crowded] = highs[is_crowded] = knots[is_crowded]
    return np.array([roundest(*each) for each in zip(knots.tolist(), lows.tolist(), highs.tolist(), strict=True)])
