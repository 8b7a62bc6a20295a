"""Fit how the margins of a strict list become probabilities."""

import numpy as np
from scipy.optimize import minimize

from lunecut.core.records import Floats, Integers
from lunecut.learning.training.leads import FAR, Reading
from lunecut.learning.training.lesson import Lesson
from lunecut.model.probabilities import MAX_SHARPNESS
from lunecut.model.walk import Walker, first_claims

MIN_ROWS, MAX_CELLS = 2048, 400_000  # of rows × steps, which bounds the time
SOFTNESS = 0.3
SPREAD = 2.0  # of the logarithm of a sharpness about the first guess, which holds a step that no row comes near


def calibrate(walker: Walker, labels: Integers, lesson: Lesson) -> tuple[Floats, float]:
    """Each step's sharpness, and the least probability of a class, by maximum likelihood on the lesson.

    `labels` holds the lesson's class of each step and of the default. A strict list is right on all its training rows,
    so only the lesson's probabilities, and its made-up rows, show where it errs.
    """
    steps, classes = len(labels) - 1, len(lesson.targets)
    rows = slice(None, None, -(-len(lesson.raw) // max(MAX_CELLS // steps, MIN_ROWS)))
    targets = lesson.targets[:, rows]
    with np.errstate(over="ignore", invalid="ignore"):
        margins = np.hstack([walker.margins(block) for block in walker.blocks(lesson.raw[rows])])
    margins = np.nan_to_num(margins).clip(-1e100, 1e100)
    reached = first_claims(margins) >= np.arange(steps)[:, None]
    usual = (np.abs(margins) * reached).sum(axis=1) / reached.sum(axis=1).clip(1)
    # A long list starts sharper, or some step would be in doubt of every row.
    start = min(3 + steps, FAR) / usual.clip(FAR / MAX_SHARPNESS * np.exp(4 * SPREAD))

    def cost(values: Floats) -> tuple[float, Floats]:
        drifts, floor = values[:-1], np.exp(values[-1]) / classes
        reading = Reading(labels[:-1], labels[-1], floor)
        logits = (margins * (start * np.exp(SPREAD * drifts))[:, None]).clip(-FAR, FAR).astype(np.float32)
        loss, slopes = reading.loss(logits, targets, SOFTNESS)
        by_floor = (targets * (classes - 1 / reading.chances(logits, classes, SOFTNESS))).sum() / (1 - classes * floor)
        by_drift = SPREAD * (slopes * logits).sum(axis=1, where=np.abs(logits) < FAR) + drifts
        return loss + float(drifts @ drifts) / 2, np.append(by_drift, floor * by_floor)

    bounds = [(-4, 4)] * steps + [(-12, -0.1)]
    best = minimize(cost, np.append(np.zeros(steps), -3), jac=True, bounds=bounds, options={"ftol": 1e-5}).x
    return start * np.exp(SPREAD * best[:-1]), float(np.exp(best[-1]) / classes)
