"""Fit how the margins of a list that was not grown softly become probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from lunecut.core.records import Floats
from lunecut.learning.training.auto.lesson import Lesson
from lunecut.learning.training.auto.soft import walk_back
from lunecut.model.decision_list import DecisionList
from lunecut.model.probabilities import MAX_SHARPNESS
from lunecut.model.soft_list import MAX_LOGIT, MAX_MARGIN, SoftShares
from lunecut.model.soft_list import _reaches as reaches
from lunecut.model.walk import Walker, first_claims

MIN_ROWS = 2048
MAX_CELLS = 400_000
PRIOR_ROWS = 0.2
ITERATIONS = 30
SHARPNESS_SPREAD = 2.0  # of its logarithm about the first guess, which holds a step that no row comes near


def calibrate(model: DecisionList, lesson: Lesson, real_rows: int) -> SoftShares:
    """Each step's sharpness and class shares, by maximum likelihood on the lesson, over its classes.

    A list is too sure of its own training rows, and a strict one is right on them all. The lesson's probabilities were
    scaled on rows that the teacher had not seen, and its made-up rows show where the list errs between real ones.
    """
    steps, walker = len(model.steps), Walker(model)
    rows = max(min(3 * real_rows, MAX_CELLS // (steps + len(lesson.targets))), MIN_ROWS)
    targets = lesson.targets[:, :rows].astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        margins = np.hstack([walker.margins(block) for block in walker.blocks(lesson.raw[:rows])])
    margins = np.nan_to_num(margins).clip(-MAX_MARGIN, MAX_MARGIN)
    sharpness, shares = _likeliest(margins, targets * (real_rows / targets.sum()))
    return SoftShares(sharpness=sharpness.tolist(), shares=shares.tolist())


def _likeliest(margins: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Sharpness (steps) and shares (steps + 1, classes) for (steps, rows) margins and (classes, rows) counts."""
    steps, prior = len(margins), PRIOR_ROWS / len(targets)
    claims = first_claims(margins)
    counts = np.array([np.bincount(claims, target, steps + 1) for target in targets]).T + prior
    reached = claims >= np.arange(steps)[:, None]
    usual = (np.abs(margins) * reached).sum(axis=1) / reached.sum(axis=1).clip(1)
    # A long list starts sharper, or rows would leak away at each step.
    start = np.append(np.log(min(3 + steps, 30) / usual.clip(1e-9)), np.log(counts))
    # In these units the likelihood curves about equally in every direction.
    units = 1 / np.sqrt(np.append(counts[:-1].sum(axis=1) / 4, counts) + 1)

    def cost(moves: Floats) -> tuple[float, Floats]:
        loss, slopes = _loss(start + moves * units, margins, targets, prior)
        drift = moves[:steps] * units[:steps] / SHARPNESS_SPREAD
        slopes[:steps] += drift / SHARPNESS_SPREAD
        return loss + drift @ drift / 2, slopes * units

    options = {"maxfun": ITERATIONS, "ftol": 1e-5}
    best = minimize(cost, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options).x
    return _unpacked(start + best * units, steps)


def _unpacked(logs: Floats, steps: int) -> tuple[Floats, Floats]:
    """The sharpness and the shares, from their logarithms end to end."""
    sharpness = np.exp(logs[:steps].clip(-200, np.log(MAX_SHARPNESS) - 1))
    return sharpness, softmax(logs[steps:].reshape(steps + 1, -1), axis=1)


def _loss(logs: Floats, margins: Floats, targets: Floats, prior: float) -> tuple[float, Floats]:
    """The log loss, with `prior` rows of each class ending at each step, and its slopes in `logs`."""
    sharpness, shares = _unpacked(logs, len(margins))
    logits = (margins * sharpness[:, None]).clip(-MAX_LOGIT, MAX_LOGIT)
    reached = np.vstack([np.ones(logits.shape[1]), reaches(logits.copy())])
    parts = -np.diff(reached, axis=0, append=0.0)
    probabilities = shares.T @ parts + 1e-12
    ratios = targets / probabilities
    by_logit, reached, worths = (
        np.ascontiguousarray(each, np.float32) for each in (np.exp(logits), reached, shares @ ratios)
    )
    walk_back(by_logit, reached, np.arange(len(shares)), worths)
    owed = shares * (parts @ ratios.T) + prior
    loss = -np.vdot(targets, np.log(probabilities)) - prior * np.log(shares + 1e-300).sum()
    return loss, np.append((by_logit * logits).sum(axis=1), shares * owed.sum(axis=1, keepdims=True) - owed)
