"""A score is the odds of one class, on the user's own scale."""

import math

import numpy as np

from lunecut.core.options.training import Scale
from lunecut.core.records import Floats
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import POINTS_TO_DOUBLE, DecisionList

LEAST_CHANCE = 1e-12  # a smaller one is mostly rounding, so scores end about 40 doublings from even odds
LEAST_DOUBLING = 10  # with fewer points to double the odds, rounding moves a table's by over 3%


def learned_doubling(scale: Scale | None) -> float:
    """The points that double the odds in a new scorecard: the user's own, if whole ones of those are fine enough."""
    return scale.double if scale and scale.double >= LEAST_DOUBLING else POINTS_TO_DOUBLE


def score_line(scale: Scale) -> tuple[float, float]:
    """The score of even odds, and what a unit of log odds adds to it."""
    return scale.score - scale.double * math.log2(scale.odds), scale.double / math.log(2)


def scores_of(model: DecisionList, probabilities: Floats) -> Floats:
    """From (rows, classes) probabilities."""
    if model.scale is None:
        raise InvalidInput("The model has no scale, so it gives no scores. Train it with the option scale.")
    (start, slope), label = score_line(model.scale), model.classes.index(model.scale.label)
    # The others are added up, since 1 less the class's own would lose the digits of a sure row.
    if len(probabilities) == 1:  # for which plain Python is several times as quick
        (others,) = probabilities.tolist()
        own = others.pop(label)
        return np.array([start + slope * math.log(max(own, LEAST_CHANCE) / max(sum(others), LEAST_CHANCE))])
    rest = probabilities[:, :label].sum(axis=1) + probabilities[:, label + 1 :].sum(axis=1)
    return np.asarray(
        start + slope * np.log(np.maximum(probabilities[:, label], LEAST_CHANCE) / np.maximum(rest, LEAST_CHANCE))
    )
