"""A contest of scorecards, which the most points win, becomes a list: passes through them, with falling cut-offs.

A pass parts two cards if its cut-off lies between their points. So the winner's lead is about half its advantage.
"""

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.learning.training.lesson import in_proportion
from lunecut.model.probabilities import LeadsInPasses, Odds

PASSES = (4, 6, 8, 12, 16)
GUARDS = 2  # passes above those for the usual close calls, or a row that two classes claim strongly goes to the earlier
LOSS = 0.03  # of the contest's log loss, which the list may add
TRIAL_POINTS = 32  # for a unit of log odds, so that whole cut-offs are fine enough
TRIAL_CELLS = 2**17  # of rows × cards, on which each number of passes is tried


def cut_offs(sums: Floats, labels: Integers, targets: Singles, floor: float, max_steps: int | None) -> Floats:
    """For (cards, rows) points in twice the contest's log odds: as few falling cut-offs as come near it."""
    rows = slice(None, None, -(-sums.size // TRIAL_CELLS))
    sums, targets = sums[:, rows], targets[:, rows]
    by_class = np.array([sums[labels == label].max(axis=0) for label in range(len(targets))])
    second, best = np.sort(by_class, axis=0)[-2:]
    weights = np.exp((by_class - best) / 2)
    shares = weights / weights.sum(axis=0)
    least = _loss(floor + (1 - len(targets) * floor) * shares, targets)
    # The cut-offs stand closest where two classes come near each other, and the last claims every row.
    order = np.argsort(middles := (best + second) / 2)
    doubts = np.sqrt(1 + 1e-6 - shares.max(axis=0)) * targets.sum(axis=0)
    for count in [count for count in PASSES if count * len(labels) <= (max_steps or np.inf)]:
        spared = min(count // 4, GUARDS)
        inner = middles[order][in_proportion(doubts[order], count - 1 - spared)]
        guards = np.linspace(inner[-1], max(np.quantile(best, 0.9), inner[-1]), spared + 1)[1:]
        levels = np.unique([min(middles.min(), sums.mean()), *inner, *guards])[::-1]
        points = np.unique((TRIAL_POINTS * levels).round().astype(np.intp))[::-1]
        odds = Odds(sharpness=[1 / TRIAL_POINTS] * (len(points) * len(labels)), floors=[floor] * len(targets))
        leads = LeadsInPasses(odds, np.append(np.tile(labels, len(points)), labels[0]), points[0] - points)
        if _loss(leads.chances(TRIAL_POINTS * sums - points[0]), targets) < (1 + LOSS) * least:
            break
    return levels


def _loss(chances: Floats, targets: Singles) -> float:
    return float(-np.vdot(targets, np.log(chances + 1e-300)))
