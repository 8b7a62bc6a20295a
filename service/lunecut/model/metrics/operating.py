"""Where to draw the line for a decision, from scored rows."""

from typing import NamedTuple

import numpy as np

from lunecut.core.options.training import Decision
from lunecut.core.records import Floats, Mask
from lunecut.errors import InvalidInput

LEAST_FLAGGED = 5  # the precision of fewer rows is luck
IN_NOTE = "the decision gives"  # by which a note is known to be about a decision


class Cuts(NamedTuple):
    """What comes of flagging the rows from each distinct score up, going down the scores."""

    levels: Floats
    flagged: Floats
    caught: Floats
    """The flagged rows of the class."""


def cuts(scores: Floats, is_class: Mask, weights: Floats | None = None) -> Cuts:
    weights = np.ones(len(scores)) if weights is None else weights / weights.mean()
    levels, places = np.unique(-scores, return_inverse=True)
    return Cuts(-levels, np.bincount(places, weights).cumsum(), np.bincount(places, weights * is_class).cumsum())


def least_score(decision: Decision, scores: Floats, is_class: Mask, weights: Floats | None = None) -> tuple[float, str]:
    """The least score that meets the decision's aim on these rows, and a sentence on how it does there."""
    levels, flagged, caught = cuts(scores, is_class, weights)
    if not caught[-1] and decision.top_share is None:
        raise InvalidInput(
            f"No row of {decision.label!r} could be held out to choose by. Give a threshold or top_share."
        )
    precisions, recalls = caught / flagged, caught / (caught[-1] or 1)
    if decision.top_share is not None:
        best = np.abs(flagged / flagged[-1] - decision.top_share).argmin()
    elif decision.min_recall is not None:
        best = np.argmax(recalls >= decision.min_recall - 1e-12)
    elif decision.min_precision is not None:
        precisions[flagged < min(LEAST_FLAGGED, caught[-1])] = 0
        if not len(enough := np.flatnonzero(precisions >= decision.min_precision - 1e-12)):
            raise InvalidInput(
                f"No threshold reaches a precision of {decision.min_precision:g} for {decision.label!r}. "
                f"The best on held-out rows is {precisions.max():.2f}. Ask for less."
            )
        best = enough[recalls[enough].argmax()]
    else:
        assert decision.costs is not None
        best = (decision.costs.false_alarm * (flagged - caught) - decision.costs.missed * caught).argmin()
    note = (
        f"On {len(scores):,} rows that the fit did not see, {IN_NOTE} {decision.label!r} to "
        f"{flagged[best] / flagged[-1]:.1%}, with precision {precisions[best]:.2f} and recall {recalls[best]:.2f}."
    )
    return float(levels[best]), note
