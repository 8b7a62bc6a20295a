"""From a row's margins to class probabilities.

The list is read softly: step k takes the part σ(sharpnessₖ · marginₖ) of what reaches it, and deals that out to the
classes by its shares. The probabilities follow what each class gets, or its square root. So they vary within a step,
and rank rows even where no step claims any. Where they would favour another class than the walk's label, they are
moved towards the label until it just leads, unless a decision sets the labels by them.
"""

import math
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from lunecut.core.records import Floats, Integers, Mask, Record

MAX_SHARPNESS = 1e12
MAX_MARGIN = 1e100
MIN_LOGIT, MAX_LOGIT = -200.0, 40.0
LEAD = 1e-4  # a moved label leads by LEAD · (2 + its lead before), which keeps the moved rows in their order
SURE = 0.5 + 2 * LEAD  # a label this likely leads by enough
FEW_SHARES = 100  # of steps times classes, up to which one row is quicker without numpy
Number = TypeVar("Number", float, Floats)


class Calibration(Record):
    sharpness: list[Annotated[float, Field(ge=1e-90, le=MAX_SHARPNESS)]]
    """For each step, the log odds of claiming a row, per unit of margin."""
    shares: list[list[Annotated[float, Field(ge=0, le=1)]]]
    """For each step and then the default, the share of each class among the rows that end there."""
    root: bool = False
    """Whether the probabilities follow the square roots of what the classes get."""

    def check(self, steps: int, classes: int) -> None:
        if len(self.sharpness) != steps or [len(row) for row in self.shares] != [classes] * (steps + 1):
            raise ValueError("the calibration does not fit the steps and classes")
        if any(abs(sum(row) - 1) > 1e-6 for row in self.shares):
            raise ValueError("a step's class shares do not add up to 1")


def reaches(logits: Floats) -> Floats:
    """The soft walk. Overwrites (steps, rows) log odds of a claim with the part that passes all steps so far."""
    passes = np.exp(np.minimum(logits, MAX_LOGIT, out=logits), out=logits)
    passes += 1.0
    np.divide(1.0, passes, out=passes)
    if passes.shape[1] < 128:
        return np.multiply.accumulate(passes, out=passes)
    for step in range(1, len(passes)):  # accumulate runs down the columns, which is slow for many
        passes[step] *= passes[step - 1]
    return passes


class Calibrator:
    def __init__(self, calibration: Calibration, labels: Integers, moves: bool = True) -> None:
        """`labels` holds the class of each step and then the default's."""
        shares = np.array(calibration.shares)
        shares /= shares.sum(axis=1, keepdims=True)
        self.labels, self.root, self.moves = labels, calibration.root, moves
        self.sharpness = np.array(calibration.sharpness)[:, None]
        # A row starts with the first step's shares, and what passes a step trades them for the next one's.
        self.first, self.trades = shares[0][:, None], np.diff(shares, axis=0).T.copy()
        self.is_short = self.trades.size <= FEW_SHARES
        trades = [list(enumerate(each)) for each in self.trades.T.tolist()] if self.is_short else []
        self.listed = calibration.sharpness, shares[0].tolist(), trades, labels.tolist()

    def probabilities(self, margins: Floats, steps: Integers) -> Floats:
        """(rows, classes), from (steps, rows) margins and the step that claimed each row."""
        return self.both(margins, steps)[1]

    def confidence(self, margins: Floats, steps: Integers) -> Floats:
        """The probability of each row's label."""
        if len(steps) == 1 and self.is_short:
            return np.array([self._of_one(margins.ravel().tolist(), steps.item())[0]])
        return self._moved(margins, steps)[0]

    def both(self, margins: Floats, steps: Integers) -> tuple[Floats, Floats]:
        """The confidence and the probabilities, from one walk."""
        if len(steps) == 1 and self.is_short:
            own, probabilities = self._of_one(margins.ravel().tolist(), steps.item())
            return np.array([own]), np.array([probabilities])
        confidence, soft = self._moved(margins, steps)
        return confidence, np.ascontiguousarray(soft.T)

    def soft(self, margins: Floats) -> Floats:
        """(classes, rows) probabilities before any move."""
        if not np.vdot(margins, margins) < MAX_MARGIN:
            margins = np.fmin(np.fmax(margins, -MAX_MARGIN), MAX_MARGIN)  # NaN passes the step, as in the walk
        soft: Floats = self.trades.dot(reaches(margins * self.sharpness))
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
        soft, labels = self.soft(margins), self.labels.take(steps)
        own = soft.take(labels * len(steps) + np.arange(len(steps)))
        if self.moves and len(rows := (own < SURE).nonzero()[0]):
            unsure, before, places = soft[:, rows], own[rows], (labels[rows], np.arange(len(rows)))
            unsure[places] = 0.0
            moved = np.maximum(_move(before - np.maximum.reduce(unsure)), 0.0)
            unsure *= 1 - moved
            own[rows] = unsure[places] = before + moved * (1 - before)
            soft[:, rows] = unsure
        return own, soft

    def _of_one(self, margins: list[float], step: int) -> tuple[float, list[float]]:
        """The same for one row of a short list, for which plain Python is several times as quick."""
        sharpness, first, trades, labels = self.listed
        soft, reach = first.copy(), 1.0
        for index, margin in enumerate(margins):
            if (logit := margin * sharpness[index]) > -MAX_LOGIT:
                reach /= 1 + math.exp(logit if logit < MAX_LOGIT else MAX_LOGIT)
            for label, trade in trades[index]:
                soft[label] += trade * reach
        if self.root:
            soft = [math.sqrt(share) if share > 0 else 0.0 for share in soft]
            total = sum(soft)
            soft = [share / total for share in soft]
        else:
            soft = [min(share, 1.0) if share > 0 else 0.0 for share in soft]
        if self.moves and (own := soft[label := labels[step]]) < SURE:
            moved = max(_move(own - max(soft[:label] + soft[label + 1 :])), 0.0)
            soft = [share * (1 - moved) for share in soft]
            soft[label] = own + moved * (1 - own)
        return soft[labels[step]], soft


def _move(lead: Number) -> Number:
    """How far a row must move towards its label, which has this lead. Negative if it need not."""
    return (LEAD * (2 + lead) - lead) / (1 - lead)
