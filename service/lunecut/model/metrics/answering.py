"""The trade between how many rows are answered and how many of the answers are right, on held-out rows.

Unlike one class's probability, a confidence is not carried to the served model by its rank. The rows that a fit learned
from are surer than new ones, and most so among the least sure, where the threshold falls.
"""

from typing import NamedTuple

import numpy as np

from lunecut.core.records import Floats
from lunecut.core.rounding import roundest
from lunecut.errors import InvalidInput
from lunecut.model.metrics.held_out import HeldOut, cuts
from lunecut.model.metrics.measure import scored_rows

SAME_LEVEL = 6  # digits of a confidence, which is all that margins in four bytes keep


class Trade(NamedTuple):
    """The thresholds worth having, from the highest: no lower one is as accurate."""

    thresholds: list[float]
    shares: Floats
    accuracies: Floats


def trade_on(held_out: HeldOut) -> Trade:
    undecided = [trial._replace(model=trial.model.decided(None)) for trial in held_out.trials()]
    answers = scored_rows(undecided, held_out.labels)
    levels, answered, right = cuts(answers.confidence.round(SAME_LEVEL), answers.right, held_out.weights)
    # Some run of the surest rows is always free of errors, by luck. So one is assumed, unless all rows are right.
    errors = np.maximum(answered - right, np.arange(len(levels)) < len(levels) - 1)
    accuracies = (1 - errors / answered).clip(0)
    best_below = np.append(np.maximum.accumulate(accuracies[::-1])[::-1][1:], -1)
    worth = np.flatnonzero(accuracies > best_below)
    lower = np.append(levels[1:], 0)
    thresholds = [_between(low, high) for low, high in zip(lower[worth].tolist(), levels[worth].tolist(), strict=True)]
    return Trade(thresholds, answered[worth] / answered[-1], accuracies[worth])


def least_confidence(held_out: HeldOut, min_accuracy: float) -> tuple[float, str]:
    """The threshold that answers the most rows at that accuracy, and a sentence on how it does."""
    thresholds, shares, accuracies = trade_on(held_out)
    rows = len(held_out.labels)
    if not len(enough := np.flatnonzero(accuracies >= min_accuracy - 1e-12)):
        best = np.floor(accuracies[0] * 1e4) / 1e4
        raise InvalidInput(
            f"No threshold reaches an accuracy of {min_accuracy:g}. "
            f"The best that the {rows:,} held-out rows show is {best:g}.",
            "Ask for less.",
            **{"decision.min_accuracy": ()},
        )
    last = enough[-1]
    note = (
        f"On the {rows:,} rows that it was chosen on, the decision answers {shares[last]:.1%}, "
        f"and {accuracies[last]:.1%} of those are right."
    )
    return thresholds[last], note


def _between(low: float, high: float) -> float:
    return roundest((low + high) / 2, low + (high - low) / 10, high - (high - low) / 10)
