"""How well one class's probability ranks its rows above the rest."""

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.model.metrics.metrics import ThresholdPoint

THRESHOLDS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, *(np.arange(1, 20) / 20), 0.98, 0.99])


class Ranking:
    """Exact ROC AUC and average precision in memory for the class's own rows alone.

    Both depend only on how many other rows score above and level with each row of the class. So it takes the
    class's scores first, and counts the others as they stream past.
    """

    def __init__(self, own_scores: Floats) -> None:
        self.own_scores = np.sort(own_scores)
        self.levels, self.own = np.unique(own_scores, return_counts=True)
        self.others = 0
        self.others_reaching = np.zeros(len(self.levels) + 1, np.int64)
        self.others_passing = np.zeros(len(self.levels) + 1, np.int64)
        self.others_flagged = np.zeros(len(THRESHOLDS), np.int64)

    def count_others(self, scores: Floats) -> None:
        scores = np.sort(scores)
        self.others += len(scores)
        np.add.at(self.others_reaching, self.levels.searchsorted(scores, "right"), 1)
        np.add.at(self.others_passing, self.levels.searchsorted(scores, "left"), 1)
        self.others_flagged += len(scores) - scores.searchsorted(THRESHOLDS)

    def roc_auc(self) -> float | None:
        if not self.others:
            return None
        ahead = (_from_top(self.others_reaching) + _from_top(self.others_passing))[1:] / 2
        return float(1 - np.average(ahead, weights=self.own) / self.others)

    def average_precision(self) -> float | None:
        if not self.others:
            return None
        found = _from_top(self.own)
        return float(np.average(found / (found + _from_top(self.others_reaching)[1:]), weights=self.own))

    def influences(self, scores: Floats, is_own: Mask) -> Floats:
        """(2, rows): the derivatives of ROC AUC and of average precision by each row's weight. Count all rows first."""
        total, auc, precision = len(self.own_scores), self.roc_auc(), self.average_precision()
        assert auc is not None and precision is not None
        found, reaching = _from_top(self.own), _from_top(self.others_reaching)[1:]
        flagged = (found + reaching).astype(np.float64)
        influences = np.empty((2, len(scores)))

        # A row counts in the precision at every level that it reaches.
        level = self.levels.searchsorted(scores[is_own]).clip(max=len(self.levels) - 1)
        ahead = (reaching + _from_top(self.others_passing)[1:]) / 2
        gains = found / flagged + (self.own * reaching / flagged**2).cumsum()
        influences[0, is_own] = (1 - ahead[level] / self.others - auc) / total
        influences[1, is_own] = (gains[level] - precision) / total

        passed, reached = (self.levels.searchsorted(scores[~is_own], side) for side in ("left", "right"))
        above, losses = np.append(found, 0), np.append(0, (self.own * found / flagged**2).cumsum())
        influences[0, ~is_own] = ((above[passed] + above[reached]) / (2 * total) - auc) / self.others
        influences[1, ~is_own] = -losses[reached] / total
        return influences

    def by_threshold(self) -> list[ThresholdPoint]:
        total = len(self.own_scores)
        found = total - self.own_scores.searchsorted(THRESHOLDS)
        return [
            ThresholdPoint(threshold=level, flagged=rows, precision=hits / rows if rows else None, recall=hits / total)
            for level, hits, rows in zip(THRESHOLDS, found, found + self.others_flagged, strict=True)
        ]


def _from_top(counts: Integers) -> Integers:
    return counts[::-1].cumsum()[::-1]
