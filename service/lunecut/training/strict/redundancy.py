"""`selection="both"` adds steps that later ones make needless. This finds them."""

import numpy as np

from lunecut.records import Floats, Integers
from lunecut.training.strict.cuts import MIN_GAP


def needed_steps(points: Floats, weights: Floats, biases: Floats, labels: Integers, default: int) -> Integers:
    """The steps to keep. From first to last, a step goes if those after it give all its rows the same label."""
    outcomes = np.append(labels, default)
    left = np.arange(len(points))
    kept = []
    for step, label in enumerate(labels):
        claimed = points[left] @ weights[step] + biases[step] > 0
        margins = np.column_stack(
            [points[left[claimed]] @ weights[step + 1 :].T + biases[step + 1 :], np.ones(claimed.sum())]
        )
        # The later steps were placed without these rows, so one may pass too near a row to count on its side.
        surely = (margins > MIN_GAP / 4).argmax(axis=1)
        perhaps = (margins > -MIN_GAP / 4).argmax(axis=1)
        if (surely != perhaps).any() or (outcomes[step + 1 + surely] != label).any():
            kept.append(step)
            left = left[~claimed]
    return np.array(kept, np.intp)
