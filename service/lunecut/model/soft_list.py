"""The probabilities of versions that 0.1.0 and 0.2.0 trained. Nothing learns them any more.

The list is read softly: step k takes the part σ(sharpnessₖ · marginₖ) of what reaches it, and deals that out to the
classes by its shares. The probabilities follow what each class gets, or its square root. So they vary within a step,
and rank rows even where no step claims any. Where they would favour another class than the walk's label, they are
moved towards the label until it just leads, unless a decision sets the labels by them.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from lunecut.core.records import Floats, Integers, Mask, Record
from lunecut.model.probabilities import Calibrator, Sharpness

MAX_MARGIN = 1e100
MIN_LOGIT, MAX_LOGIT = -200.0, 40.0
LEAD = 1e-4  # a moved label leads by LEAD · (2 + its lead before), which keeps the moved rows in their order
SURE = 0.5 + 2 * LEAD  # a label this likely leads by enough


class SoftShares(Record):
    sharpness: list[Sharpness]
    """For each step, the log odds of claiming a row, per unit of margin."""
    shares: list[list[Annotated[float, Field(ge=0, le=1)]]]
    """For each step and then the default, the share of each class among the rows that end there."""
    root: bool = False
    """Whether the probabilities follow the square roots of what the classes get."""

    def check(self, labels: list[int], classes: int) -> None:
        if len(self.sharpness) != len(labels) - 1 or [len(row) for row in self.shares] != [classes] * len(labels):
            raise ValueError("the calibration does not fit the steps and classes")
        if any(abs(sum(row) - 1) > 1e-6 for row in self.shares):
            raise ValueError("a step's class shares do not add up to 1")


def _reaches(logits: Floats) -> Floats:
    """The soft walk. Overwrites (steps, rows) log odds of a claim with the part that passes all steps so far."""
    passes = np.exp(np.minimum(logits, MAX_LOGIT, out=logits), out=logits)
    passes += 1.0
    np.divide(1.0, passes, out=passes)
    if passes.shape[1] < 128:
        return np.multiply.accumulate(passes, out=passes)
    for step in range(1, len(passes)):  # accumulate runs down the columns, which is slow for many
        passes[step] *= passes[step - 1]
    return passes


class SoftList(Calibrator):
    def __init__(self, calibration: SoftShares, labels: Integers, moves: bool = True) -> None:
        """`labels` holds the class of each step and then the default's."""
        shares = np.array(calibration.shares)
        shares /= shares.sum(axis=1, keepdims=True)
        self.labels, self.root, self.moves = labels, calibration.root, moves
        self.sharpness = np.array(calibration.sharpness)[:, None]
        # A row starts with the first step's shares, and what passes a step trades them for the next one's.
        self.first, self.trades = shares[0][:, None], np.diff(shares, axis=0).T.copy()

    def both(self, margins: Floats, steps: Integers) -> tuple[Floats, Floats]:
        confidence, soft = self._moved(margins, steps)
        return confidence, np.ascontiguousarray(soft.T)

    def chances(self, margins: Floats) -> Floats:
        """(classes, rows) probabilities before any move."""
        if not np.vdot(margins, margins) < MAX_MARGIN:
            margins = np.fmin(np.fmax(margins, -MAX_MARGIN), MAX_MARGIN)  # NaN passes the step, as in the walk
        soft: Floats = self.trades.dot(_reaches(margins * self.sharpness))
        soft += self.first
        np.maximum(soft, 0.0, out=soft)
        if self.root:
            np.sqrt(soft, out=soft)
            soft /= np.add.reduce(soft)
        else:
            np.minimum(soft, 1.0, out=soft)
        return soft

    def likeliest_step(self, margins: Floats, allowed: Mask) -> Integers:
        """Of the (steps + 1, rows) allowed ones, that which takes most of each row. The default counts as the last.

        It is worked out in logarithms, since the parts may be too small to compare otherwise.
        """
        logits = np.nan_to_num(margins * self.sharpness, nan=MIN_LOGIT).clip(MIN_LOGIT, MAX_LOGIT)
        passed = np.log1p(np.exp(logits)).cumsum(axis=0)
        steps: Integers = np.where(allowed, np.vstack([logits - passed, -passed[-1:]]), -np.inf).argmax(axis=0)
        return steps

    def _moved(self, margins: Floats, steps: Integers) -> tuple[Floats, Floats]:
        """The probability of each row's label, and the (classes, rows) probabilities."""
        soft, labels = self.chances(margins), self.labels.take(steps)
        own = soft.take(labels * len(steps) + np.arange(len(steps)))
        if self.moves and len(rows := (own < SURE).nonzero()[0]):
            unsure, before, places = soft[:, rows], own[rows], (labels[rows], np.arange(len(rows)))
            unsure[places] = 0.0
            moved = np.maximum(_move(before - np.maximum.reduce(unsure)), 0.0)
            unsure *= 1 - moved
            own[rows] = unsure[places] = before + moved * (1 - before)
            soft[:, rows] = unsure
        return own, soft


def _move(lead: Floats) -> Floats:
    """How far a row must move towards its label, which has this lead. Negative if it need not."""
    return (LEAD * (2 + lead) - lead) / (1 - lead)
