"""The nearest value of one number at which a row's label would change. Each is checked by walking the list."""

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.dates import DAY_SECONDS
from lunecut.data.cells.feature import Feature
from lunecut.model.curves import Curves
from lunecut.model.walk import Walker, first_claims

MAX_STEPS = 16  # of a longer list, those nearest to their cut-offs are tried
HALVINGS = 40
DIGITS = 7  # of its range, to which a column that is not rounded is given


class Boundaries:
    def __init__(self, walker: Walker) -> None:
        terms, features = walker.model.terms, walker.model.features
        self.curves = Curves(terms, walker.card_weights)
        self.codes = [(term.feature, term.code) for term in terms if term.kind == "code"]
        self.cyclic = sorted({term.feature for term in terms if term.cycle})  # these cross again and again
        self.lows, self.highs, self.grids = np.array([(one.low, one.high, _grid(one)) for one in features]).T

    def nearest(self, walker: Walker, raw: Floats, margins: Floats, labels: Integers, has_label: Mask) -> Floats:
        """(rows, features): where each row would lose or gain its entry in `labels`, or NaN.

        `margins` are from the cut-offs that apply.
        """
        cells = np.array(raw)
        cells[:, self.cyclic] = np.nan
        for feature, code in self.codes:
            cells[cells[:, feature] == code, feature] = np.nan
        rows, features, values = self._crossings(walker, cells, margins)
        starts, grids = cells[rows, features], self.grids[features]

        def tips(tried: Floats) -> Mask:
            moved = raw[rows]
            np.asarray(moved)[np.arange(len(rows)), features] = tried
            return np.asarray((walker.labels[walker.steps_of(moved)] == labels[rows]) != has_label[rows])

        if walker.shifts is None:  # the cut-offs move with the row, so a crossing is only near the boundary
            short = starts
            for _ in range(HALVINGS):
                tipped = tips(middles := short / 2 + values / 2)
                short, values = np.where(tipped, short, middles), np.where(tipped, middles, values)
        found = np.full(len(rows), np.nan)
        for beyond in (1, 0):  # a value that is on the cut-off may or may not tip the row
            tried = ((values * grids).round() + beyond * np.sign(values - starts)) / grids
            found = np.where(
                tips(tried) & (tried >= self.lows[features]) & (tried <= self.highs[features]), tried, found
            )
        boundaries, order = np.full(cells.shape, np.nan), np.argsort(-np.nan_to_num(np.abs(found - starts), nan=np.inf))
        boundaries[rows[order], features[order]] = found[order]  # the nearest is written last
        return boundaries

    def _crossings(self, walker: Walker, cells: Floats, margins: Floats) -> tuple[Integers, Integers, Floats]:
        """The rows, the features and the values that would put some step's points on its cut-off."""
        curves, found = self.curves, []
        for steps in np.argsort(np.abs(margins) / walker.spreads[:, None], axis=0)[:MAX_STEPS]:
            cards = walker.cards[steps]
            levels = curves.heights(cards, cells) - margins[steps, np.arange(len(cells))][:, None]
            found += [*curves.crossings(cards, levels)]
        if walker.shifts is None:
            ends = curves.lows.clip(self.lows[curves.features]), curves.highs.clip(max=self.highs[curves.features])
            found += [end + 0 * cells[:, curves.features] for end in ends]
        values = np.array(found)
        kinds, rows, pieces = np.nonzero(~np.isnan(values))
        return rows, curves.features[pieces], values[kinds, rows, pieces]


def applied_shifts(walker: Walker, margins: Floats, steps: Integers) -> Floats:
    """What a decision adds to the margins. Where no cut-offs say it for all rows, those at which each row's
    probability would just reach the threshold are searched for."""
    if walker.shifts is not None:
        return walker.shifts[:, None]
    decision = walker.decision
    assert decision
    ways = np.where(walker.labels[:-1] == decision.label, 1.0, -1.0)[:, None] / walker.calibrator.sharpness
    reach = np.nan_to_num(np.abs(margins / ways).max(axis=0)).clip(0, 1e4) + 100
    shifts, stride = np.zeros(len(reach)), reach
    for _ in range(HALVINGS):
        chances = walker.calibrator.chances(margins + ways * shifts)[decision.label]
        stride = stride / 2
        shifts += np.where(chances >= decision.threshold, -stride, stride)
    # Where the class neither is nor was in question, or no move reaches the threshold, the steps stand as they are.
    is_concerned = (walker.labels[steps] == decision.label) | (walker.labels[first_claims(margins)] == decision.label)
    is_concerned |= len(walker.model.classes) == 2
    return np.where(is_concerned & (np.abs(shifts) < reach - 1), -ways * shifts, 0.0)


def _grid(feature: Feature) -> float:
    """How many of the values that the column can take lie in one unit."""
    if feature.decimals == 0 or (feature.decimals and not feature.date_format):
        return 10.0**feature.decimals
    size = np.clip(feature.high / 2 - feature.low / 2, 1e-290, 1e290)
    return DAY_SECONDS if feature.date_format else float(10.0 ** (DIGITS - np.ceil(np.log10(size))))
