"""The soft list, whose steps claim a row with probability σ(margin), and descent on it.

A row ends at step k with probability σ(zₖ)·Π(1 − σ(zⱼ)) over j < k, which gives each class a probability p. With
target weights t, its loss is 2·Σ t·(1 − √p): the generalised cross-entropy of Zhang and Sabuncu (2018) at q = ½. It
is bounded, so a wrong label cannot pull far, and least at p ∝ t², so the soft list stays close to the hard walk.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lunecut.records import Integers

Singles: TypeAlias = NDArray[np.float32]

BATCH = 128
FLOOR = np.float32(1e-7)  # under every probability, which bounds the slope of the root
ONE = np.float32(1)

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiled with sums in any order, which lets the loops vectorise. No tie decides anything here."""
    return cast(Function, njit(cache=True, fastmath=True, error_model="numpy", nogil=True)(function))


@kernel
def loss_and_slopes(margins: Singles, labels: Integers, targets: Singles, start: int) -> float:
    """The summed loss of the rows from `start` on. Overwrites their (steps, rows) margins with its slopes.

    `labels` ends with the default's, and `targets` is (classes, all rows).
    """
    steps, rows = margins.shape
    classes = len(targets)
    work = np.empty((classes + steps + 1, rows), np.float32)
    for index in range(classes + 1):
        line, value = work[index], FLOOR if index < classes else ONE
        for row in range(rows):
            line[row] = value
    for step in range(steps):
        gate, share = margins[step], work[labels[step]]
        reach, onward = work[classes + step], work[classes + step + 1]
        for row in range(rows):
            # exp(−z) as a short series squared five times, which vectorises where a call to exp does not.
            x = min(max(gate[row], np.float32(-16)), np.float32(16)) * np.float32(-1 / 32)
            power = ONE + x * (ONE + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
            for _ in range(5):
                power *= power
            gate[row] = ONE / (ONE + power)
        for row in range(rows):
            claimed = reach[row] * gate[row]
            share[row] += claimed
            onward[row] = max(reach[row] - claimed, np.float32(1e-12))  # subnormal numbers are slow
    share, later = work[labels[steps]], work[classes + steps]
    for row in range(rows):
        share[row] += later[row]

    loss = 0.0
    for label in range(classes):
        worth, target = work[label], targets[label][start:]
        for row in range(rows):
            root = np.sqrt(worth[row])
            loss += target[row] * (ONE - root)
            worth[row] = target[row] / root

    # Backwards: `later` is what a row is worth if it passes this step.
    for row in range(rows):
        later[row] = share[row]
    for step in range(steps - 1, -1, -1):
        gate, reach, worth = margins[step], work[classes + step], work[labels[step]]
        for row in range(rows):
            gain = gate[row] * (worth[row] - later[row])
            later[row] += gain
            gate[row] = reach[row] * (gate[row] - ONE) * gain
    return 2 * loss


@kernel
def descend(
    planes: Singles,
    labels: Integers,
    points: Singles,
    targets: Singles,
    decay: Singles,
    free: Integers,
    metrics: Singles,
    updates: int,
    rate: float,
) -> None:
    """Move (steps, terms) planes downhill in place, by momentum on batches of the shuffled (rows, terms) points.

    Each plane's moves are scaled by the running size of its own slope. If `free` has columns, plane k moves only in
    the terms `free[k]`, along its slope times `metrics[k]`. `decay` is each term's L2 penalty.
    """
    steps, terms = planes.shape
    margins = np.empty((steps, BATCH), np.float32)
    work = np.empty((steps, terms), np.float32)
    momenta = np.zeros((steps, terms), np.float32)
    spare = np.zeros((3, max(steps, terms)), np.float32)
    sizes, gathered, bent = spare[0], spare[1], spare[2]
    width = free.shape[1]
    for update in range(updates):
        start = (updates - 1 - update) % (len(points) // BATCH) * BATCH
        batch = points[start : start + BATCH]
        np.dot(planes, batch.T, margins)
        loss_and_slopes(margins, labels, targets, start)
        np.dot(margins, batch, work)
        pace = rate * min((update + 1) / 10, min(1.0, 1.5 * (1 - update / updates)))
        for step in range(steps):
            plane, slope, momentum = planes[step], work[step], momenta[step]
            size = np.float32(0)
            for term in range(terms):
                slope[term] = slope[term] * np.float32(1 / BATCH) + decay[term] * plane[term]
                size += slope[term] * slope[term]
            if width:
                size = np.float32(0)
                for place in range(width):
                    gathered[place] = slope[free[step, place]]
                for place in range(width):
                    total, metric = np.float32(0), metrics[step, place]
                    for other in range(width):
                        total += metric[other] * gathered[other]
                    bent[place] = total
                    size += total * gathered[place]
                for term in range(terms):
                    slope[term] = 0
                for place in range(width):
                    slope[free[step, place]] += bent[place]
            sizes[step] += max(1 / (update + 1), 0.02) * (abs(size) - sizes[step])
            stride = np.float32(pace / (np.sqrt(sizes[step]) + 1e-6))
            for term in range(terms):
                momentum[term] += np.float32(0.1) * (slope[term] - momentum[term])
                plane[term] -= stride * momentum[term]
