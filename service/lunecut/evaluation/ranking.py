"""How well one class's probability ranks its rows above the rest."""

import numpy as np

from lunecut.evaluation.metrics import ThresholdPoint
from lunecut.records import Floats, Integers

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

    def by_threshold(self) -> list[ThresholdPoint]:
        total = len(self.own_scores)
        found = total - self.own_scores.searchsorted(THRESHOLDS)
        return [
            ThresholdPoint(threshold=level, flagged=rows, precision=hits / rows if rows else None, recall=hits / total)
            for level, hits, rows in zip(THRESHOLDS, found, found + self.others_flagged, strict=True)
        ]


def _from_top(counts: Integers) -> Integers:
    return counts[::-1].cumsum()[::-1]
