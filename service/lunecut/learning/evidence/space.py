"""The coordinates in which rows are compared: each input, stretched by how much it tells."""

from collections.abc import Sequence

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats
from lunecut.learning.evidence.inputs import Input

RELEVANCE_POWER = 0.35  # of the gains, which are like a variance. A little under the root is safer when they are unsure
LEAST_RELEVANCE = 0.1  # a column that the trees passed over may still matter beside others
MANY_INPUTS = 100  # past this, idle columns would together outweigh the telling ones, so each counts for less
CHANCE_SHARE = 0.05  # of the best input's gains, which among that many some idle ones reach by fitting wrong labels
RANK_KNOTS = 17  # sixteenths are enough to even out a skewed column
FAR = 4.0  # spreads, beyond which a value is merely far


class Space:
    """Numbers, flags for their gaps, and the categories that stand alone."""

    def __init__(self, inputs: Sequence[Input], relevance: Floats, raw: Floats) -> None:
        width = min(MANY_INPUTS / len(inputs), 1)
        relevance = (relevance - (1 - width) * CHANCE_SHARE * relevance.max()).clip(0)
        least = LEAST_RELEVANCE * width**2
        stretches = (relevance + least) ** RELEVANCE_POWER
        self.numbers, self.indicators = [], []
        for each, stretch in zip(inputs, stretches, strict=True):
            if each.kind == "number" and len((curves := _curves(each.filled(raw)))[0]) > 1:
                self.numbers.append((each, *curves, stretch))
            slots = np.flatnonzero(shares := np.bincount(each.slots(raw)) / len(raw))
            if len(slots) > 1 and (each.common or each.has_gaps):  # of a number or a text, only that it is missing
                slots = slots[: 1 if len(slots) == 2 else None]
                spread = np.sqrt(max((shares * (1 - shares))[slots].sum(), 0.05))
                self.indicators.append((each, slots[:, None], stretch / spread))
        self.dimensions = len(self.numbers) + sum(len(slots) for _, slots, _ in self.indicators)

    def place(self, raw: Floats) -> tuple[Singles, Singles]:
        """(rows, dimensions) twice: as the values are, and halfway to their ranks, which evens out skewed columns."""
        plain, ranked = np.empty((2, self.dimensions, len(raw)), np.float32)
        for line, (each, knots, standard, ranks, stretch) in enumerate(self.numbers):
            cells = each.filled(raw)
            values = cells.clip(knots[0], knots[-1]) / 2 - knots[0] / 2
            values /= knots[-1] / 2 - knots[0] / 2
            plain[line] = (standard[0] + values * (standard[-1] - standard[0])).clip(-FAR, FAR) * stretch
            ranked[line] = plain[line] + np.interp(cells, knots, ranks) * stretch
        line = len(self.numbers)
        for each, slots, stretch in self.indicators:
            plain[line : line + len(slots)] = ranked[line : line + len(slots)] = (each.slots(raw) == slots) * stretch
            line += len(slots)
        return np.ascontiguousarray(plain.T), np.ascontiguousarray(ranked.T)


def _curves(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Knots among the values, and there the standardised value and the standardised rank."""
    if len(distinct := np.unique(values)) >= 5:
        tail = len(distinct) // 20 + 1
        low, high = float(distinct[tail]), float(distinct[-1 - tail])
        values = values.clip(low - FAR * (high - low), high + FAR * (high - low))
    distinct, counts = np.unique(values, return_counts=True)
    ends = np.cumsum(counts)
    measures = np.array([distinct / (np.abs(distinct).max() or 1.0), ends - counts / 2])
    measures -= (measures @ counts / len(values))[:, None]
    measures /= np.sqrt(measures**2 @ counts / len(values))[:, None] + 1e-300
    knots = np.unique(np.searchsorted(ends, np.linspace(0, len(values), RANK_KNOTS)))
    return distinct[knots], measures[0, knots], measures[1, knots]
