"""How the default rule measures distance."""

import numpy as np

from lunecut.records import Floats

MAX_DEVIATIONS = 4.0
LEAST_IMPORTANCE = 0.05


def evened(points: Floats) -> Floats:
    """Each column that varies, as the mean of its standardised values and ranks.

    That tames long tails, and distinct points stay distinct. A column of two values becomes 0 and 1, so that a rare
    category does not dominate.
    """
    lows, highs = points.min(axis=0), points.max(axis=0)
    if (varies := lows < highs).any():
        points, lows, highs = points[:, varies], lows[varies], highs[varies]
    is_high = points == highs
    even: Floats = is_high.astype(np.float64, order="C")
    for column in np.flatnonzero(~(is_high | (points == lows)).all(axis=0)):
        values, places, counts = np.unique(points[:, column], return_inverse=True, return_counts=True)
        measures = np.array([values / max(-values[0], values[-1]), np.cumsum(counts) - counts / 2])
        measures -= (measures @ counts / len(points))[:, None]
        measures /= np.sqrt(measures**2 @ counts / len(points))[:, None]
        even[:, column] = measures.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS).mean(axis=0)[places]
    return even


def stretched(points: Floats, importance: Floats) -> Floats:
    """Columns that tell the classes apart count for more. None counts for nothing."""
    return points * np.sqrt(importance / (importance.mean() + 1e-12) + LEAST_IMPORTANCE)  # type: ignore[no-any-return]


def unit_cloud(points: Floats) -> Floats:
    """The same shape, centred and at a size whose squares cannot overflow."""
    cloud: Floats = points / (np.abs(points).max() or 1.0)
    cloud -= cloud.mean(axis=0)
    cloud /= np.abs(cloud).max() or 1.0
    return cloud
