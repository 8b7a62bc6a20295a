"""95% intervals by the delta method.

A row's influence is how far it moves a figure. Rows of one unit err together, so their influences are added up before
they are squared: a thousand rows of ten customers give the interval of ten.

Live figures are looked at again and again as rows arrive, and one look in many would pass by luck. Their intervals are
an asymptotic confidence sequence (Waudby-Smith and others, "Time-uniform central limit theory"): with 95%, all of them
hold at once.
"""

import math
from typing import Self

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.model.metrics.metrics import Interval

MISSED, NORMAL_QUANTILE = 0.05, 1.959964
# A live interval is tightest at about eight times this many rows, where it is 1.55 times as wide as that of one look.
# It is under twice as wide from 200 rows to 3 million.
SEQUENCE_ROWS = 250
# Where a model makes few errors, or none, their spread says little. This much of one imagined error is added, which
# keeps the coverage of ROC AUC and recall near 95% with ten rows of a class.
IMAGINED_ERROR = 0.25


def live_quantile(rows: int) -> float:
    """How many standard errors an interval reaches at a look at that many rows."""
    time = rows / SEQUENCE_ROWS
    return math.sqrt((1 + 1 / time) * math.log((1 + time) / MISSED**2))


class Uncertainty:
    """The intervals of figures over rows that fall into at least two `units`, numbered from 0 without gaps."""

    def __init__(self, units: Integers, is_live: bool = False) -> None:
        self.units, self.count, self.is_live = units, int(units.max()) + 1, is_live

    @classmethod
    def over(cls, units: Integers, is_live: bool = False) -> Self | None:
        """For units numbered in any way. None if there are too few to tell a spread."""
        distinct, numbers = np.unique(units, return_inverse=True)
        return cls(numbers, is_live) if len(distinct) > 1 else None

    def units_among(self, *strata: Integers) -> float:
        """How many units of equal size would tell as much as these rows. A mean is as unsure as its least strata."""
        sizes = (np.unique(self.units[rows], return_counts=True)[1] for rows in strata)
        return len(strata) ** 2 / sum(float(own @ own) / float(own.sum()) ** 2 for own in sizes)

    def of_share(self, share: float, influences: Floats, units: float) -> Interval:
        """Wilson's interval, for the number of coin flips that would vary as much. `units` bear on the share."""
        imagined = IMAGINED_ERROR / units
        flips = (share * (1 - share) + imagined) / (self._error(influences) ** 2 + imagined / units)
        pull = self._quantile() ** 2 / flips
        centre, reach = share + pull / 2, math.sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4)
        low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
        return Interval(low=max(min(low, share), 0), high=min(max(high, share), 1))

    def of_gain(self, gain: float, influences: Floats, units: float) -> Interval:
        """For a paired difference. One row that tells the two apart is imagined, so a few lucky ones prove nothing."""
        reach = self._quantile() * math.hypot(self._error(influences), 1 / units)
        return Interval(low=gain - reach, high=gain + reach)

    def of_mean_loss(self, losses: Floats) -> Interval:
        """Even about the logarithm, since a few large losses skew the mean."""
        mean = float(losses.mean())
        error = self._error((losses - mean) / len(losses)) / mean if mean else 0.0
        factor = math.exp(self._quantile() * error)
        return Interval(low=mean / factor, high=mean * factor)

    def of_summed_gaps(self, gaps: Floats, bins: Integers) -> Interval:
        """For the sum of each bin's absolute gap. Chance alone opens a gap in every bin, so it reaches further down."""
        shares = gaps / len(gaps)
        sums = np.bincount(bins, shares)
        total = float(np.abs(sums).sum())
        reach = self._quantile() * self._error(np.sign(sums)[bins] * shares - total / len(gaps))
        errors = (self._error((bins == one) * shares - sums[one] / len(gaps)) for one in range(len(sums)))
        by_chance = math.sqrt(2 / math.pi) * sum(errors)
        return Interval(low=max(total - reach - by_chance, 0), high=min(total + reach, 1))

    def _error(self, influences: Floats) -> float:
        sums = np.bincount(self.units, influences)
        return math.sqrt(float(sums @ sums) * self.count / (self.count - 1))

    def _quantile(self) -> float:
        """Student's, from the first terms of its series."""
        z, freedom = live_quantile(len(self.units)) if self.is_live else NORMAL_QUANTILE, self.count - 1
        return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
