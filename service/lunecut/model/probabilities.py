"""From a row's margins to class probabilities.

The list is read softly: step k takes the part σ(sharpnessₖ · marginₖ) of what reaches it, and deals that out to the
classes by its shares. The probabilities follow what each class gets, or its square root. So they vary within a step,
and rank rows even where no step claims any. Where they would favour another class than the walk's label, they are
moved towards the label until it just leads, unless a decision sets the labels by them.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from lunecut.records import Floats, Integers, Mask, Record

MAX_SHARPNESS = 1e12
MAX_MARGIN = 1e100
MIN_LOGIT, MAX_LOGIT = -200.0, 40.0
LEAD = 1e-4  # a moved label leads by LEAD · (2 + its lead before), which keeps the moved rows in their order
FEW_SHARES = 48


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
        # Of two classes, whether the label is the second. Short of ±1, so that rounding cannot carry a sum past 1.
        self.signs = (2.0 * labels - 1) * (1 - 1e-12)
        self.listed = calibration.sharpness, shares.tolist(), labels.tolist()

    def probabilities(self, margins: Floats, steps: Integers) -> Floats:
        """(rows, classes), from (steps, rows) margins and the step that claimed each row."""
        return self._probabilities(self.soft(margins), steps)

    def confidence(self, margins: Floats, steps: Integers) -> Floats:
        """The probability of each row's label."""
        if self._is_one_short_row(steps):
            return np.array([self._of_one(margins.ravel().tolist(), steps.item())[0]])
        return self._confidence(self.soft(margins), steps)

    def both(self, margins: Floats, steps: Integers) -> tuple[Floats, Floats]:
        """The confidence and the probabilities, from one walk."""
        if self._is_one_short_row(steps):
            own, moved, shares = self._of_one(margins.ravel().tolist(), steps.item())
            shares = [max(share, 0.0) * (1 - moved) for share in shares]
            shares[self.listed[2][steps.item()]] = own
            return np.array([own]), np.array([shares])
        soft = self.soft(margins)
        return self._confidence(soft.copy(), steps), self._probabilities(soft, steps)

    def _is_one_short_row(self, steps: Integers) -> bool:
        return len(steps) == 1 and self.moves and self.trades.size <= FEW_SHARES

    def _probabilities(self, soft: Floats, steps: Integers) -> Floats:
        if self.moves:
            own, moved, places = self._moves(soft, steps)
            soft *= 1 - moved
            soft.put(places, np.minimum(own + moved * (1 - own), 1.0))
        return np.ascontiguousarray(soft.T)

    def soft(self, margins: Floats) -> Floats:
        """(classes, rows) probabilities before any move."""
        if not np.vdot(margins, margins) < MAX_MARGIN:
            margins = np.fmin(np.fmax(margins, -MAX_MARGIN), MAX_MARGIN)  # NaN passes the step, as in the walk
        soft: Floats = self.trades @ reaches(margins * self.sharpness)
        soft += self.first
        np.maximum(soft, 0.0, out=soft)
        if self.root:
            np.sqrt(soft, out=soft)
            soft /= np.add.reduce(soft)
        return soft

    def _confidence(self, soft: Floats, steps: Integers) -> Floats:
        if not self.moves:
            return soft[self.labels.take(steps), np.arange(len(steps))].clip(0, 1)
        if len(self.first) == 2:
            lead = soft[1]
            lead -= 0.5
            lead *= self.signs.take(steps)  # half the label's lead
            np.maximum(lead, (lead + 1) * LEAD, out=lead)
            lead += 0.5
            return np.asarray(lead)
        own, moved, _ = self._moves(soft, steps)
        return np.asarray(np.minimum(own + moved * (1 - own), 1.0))

    def likeliest_step(self, margins: Floats, allowed: Mask) -> Integers:
        """Of the (steps + 1, rows) allowed ones, that which takes most of each row. The default counts as the last.

        It is worked out in logarithms, since the parts may be too small to compare otherwise.
        """
        logits = np.nan_to_num(margins * self.sharpness, nan=MIN_LOGIT).clip(MIN_LOGIT, MAX_LOGIT)
        passed = np.log1p(np.exp(logits)).cumsum(axis=0)
        steps: Integers = np.where(allowed, np.vstack([logits - passed, -passed[-1:]]), -np.inf).argmax(axis=0)
        return steps

    def _moves(self, soft: Floats, steps: Integers) -> tuple[Floats, Floats, Integers]:
        """The label's probability, how far the row must move towards it, and its flat place in `soft`, now zeroed."""
        places = self.labels.take(steps) * len(steps) + np.arange(len(steps))
        own = soft.take(places)
        soft.put(places, 0.0)
        lead = np.minimum(own - soft.max(axis=0), 0.5)
        return own, np.maximum(LEAD * (2 + lead) - lead, 0.0) / (1 - lead), places

    def _of_one(self, margins: list[float], step: int) -> tuple[float, float, list[float]]:
        """The confidence, the move and `soft`. For one row of a short list, plain Python is several times as quick."""
        sharpness, shares, labels = self.listed
        soft = shares[-1]
        for index in range(len(margins) - 1, -1, -1):
            logit = margins[index] * sharpness[index]
            passing = 1 / (1 + math.exp(min(logit, MAX_LOGIT))) if logit > -MAX_LOGIT else 1.0
            soft = [share + passing * (later - share) for share, later in zip(shares[index], soft, strict=True)]
        if self.root:
            soft = [math.sqrt(max(share, 0.0)) for share in soft]
            total = sum(soft)
            soft = [share / total for share in soft]
        label = labels[step]
        own = soft[label]
        lead = own - max(soft[:label] + soft[label + 1 :], default=0.0)
        moved = (LEAD * (2 + lead) - lead) / (1 - lead) if lead < LEAD * (2 + lead) else 0.0
        return min(own + (1 - own) * moved, 1.0), moved, soft
