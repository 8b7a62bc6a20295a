"""The soft list's loss, its slopes, and descent on it.

Step k takes the part σ(2·marginₖ) of what reaches it, which gives each class a share q. The probabilities are in
proportion to √(q + floor²): `model.probabilities` with `root` set. Read so, a margin is still log odds, but
several steps that nearly claim a row add up to less, and the likeliest class is nearly always the walk's label.
"""

import numpy as np

from lunecut.core.kernels import ONE, Singles, exponential, kernel
from lunecut.core.records import Integers

SHARPNESS = 2.0  # with square roots of the shares, a lone step is then a logistic regression
BATCH = 128  # rows, whose terms stay in the cache between the two passes
LANES = 8  # numbers in a vector register. The products are a third quicker if the columns fill whole ones
FEW_STEPS = 32  # up to here, BLAS spends longer rearranging a batch than multiplying it
TINY = np.float32(1e-20)  # subnormal numbers are slow


@kernel
def walk_forward(margins: Singles, labels: Integers, classes: int, floor: float, work: Singles) -> None:
    """The first half of the gradient, which keeps what the second needs. Overwrites (steps, rows) margins with odds.

    `labels` ends with the default's. `work` gets `work_lines` lines: p and q + floor² for each class, two spare ones,
    and what reaches each step.
    """
    steps, rows = margins.shape
    total, reaches = work[2 * classes], work[2 * classes + 2 :]
    for label in range(classes):
        share = work[classes + label]
        for row in range(rows):
            share[row] = np.float32(floor * floor) + TINY
    reach = reaches[0]
    for row in range(rows):
        reach[row], total[row] = ONE, 0
    for step in range(steps):
        odds, share, reach, onward = margins[step], work[classes + labels[step]], reaches[step], reaches[step + 1]
        for row in range(rows):
            odds[row] = exponential(np.float32(SHARPNESS) * odds[row], np.float32(36))
        for row in range(rows):
            onward[row] = max(reach[row] / (ONE + odds[row]), TINY)
            share[row] += onward[row] * odds[row]
    share, reach = work[classes + labels[steps]], reaches[steps]
    for row in range(rows):
        share[row] += reach[row]

    for label in range(classes):
        chance, share = work[label], work[classes + label]
        for row in range(rows):
            chance[row] = np.sqrt(share[row])
            total[row] += chance[row]
    for label in range(classes):
        chance = work[label]
        for row in range(rows):
            chance[row] /= total[row]


@kernel
def slopes(margins: Singles, labels: Integers, targets: Singles, start: int, floor: float, work: Singles) -> None:
    """Overwrite (steps, rows) margins with the slopes of −Σ target·log p, and the first lines of `work` with p.

    `targets` is (classes, all rows), and the rows begin at `start`.
    """
    rows, classes = margins.shape[1], len(targets)
    walk_forward(margins, labels, classes, floor, work)
    wanted, reaches = work[2 * classes + 1], work[2 * classes + 2 :]
    for row in range(rows):
        wanted[row] = 0
    for label in range(classes):
        target = targets[label][start:]
        for row in range(rows):
            wanted[row] += target[row]
    for label in range(classes):
        chance, worth, target = work[label], work[classes + label], targets[label][start:]
        for row in range(rows):
            worth[row] = (target[row] - wanted[row] * chance[row]) / worth[row]
    walk_back(margins, reaches, labels, work[classes : 2 * classes])


@kernel
def walk_back(odds: Singles, reaches: Singles, labels: Integers, worths: Singles) -> None:
    """The soft walk's gradient. Overwrites each step's (steps, rows) odds of a claim with the slope in their logarithm.

    That is the slope of a loss which falls by `worths[labels[k]]` for each part of a row that ends at step k. `reaches`
    has a line for each step and one for the default, which is overwritten too.
    """
    steps, rows = odds.shape
    later, worth = reaches[steps], worths[labels[steps]]  # what a row is worth if it passes the step
    for row in range(rows):
        later[row] = worth[row]
    for step in range(steps - 1, -1, -1):
        line, reach, worth = odds[step], reaches[step], worths[labels[step]]
        for row in range(rows):
            passing = ONE / (ONE + line[row])
            taking = line[row] * passing
            line[row] = reach[row] * passing * taking * (later[row] - worth[row])
            later[row] = taking * worth[row] + passing * later[row]


@kernel
def work_lines(steps: int, classes: int) -> int:
    return 2 * classes + steps + 3


@kernel
def descend(
    planes: Singles,
    labels: Integers,
    points: Singles,
    targets: Singles,
    floor: float,
    decay: Singles,
    free: Integers,
    metrics: Singles,
    updates: int,
    rate: float,
    first_batch: int,
) -> None:
    """Move (steps, columns) planes downhill in place, by momentum on batches of the shuffled (rows, columns) points.

    Each plane's moves are scaled by the running size of its own slope. If `free` has columns, plane k moves only in
    the columns `free[k]`, along its slope times `metrics[k]`. `decay` is each column's L2 penalty.
    """
    steps, columns = planes.shape
    margins = np.empty((steps, BATCH), np.float32)
    work = np.empty((work_lines(steps, len(targets)), BATCH), np.float32)
    pulls, momenta = np.empty((steps, columns), np.float32), np.zeros((steps, columns), np.float32)
    spare = np.zeros((3, max(steps, columns)), np.float32)
    sizes, gathered, bent = spare[0], spare[1], spare[2]
    width = free.shape[1]
    for update in range(updates):
        start = (first_batch + update) % (len(points) // BATCH) * BATCH
        batch = points[start : start + BATCH]
        _margins(planes, batch, margins)
        slopes(margins, labels, targets, start, floor, work)
        _pulls(margins, batch, pulls)
        pace = rate * min((update + 1) / 10, min(1.0, 1.5 * (1 - update / updates)))
        for step in range(steps):
            plane, slope, momentum = planes[step], pulls[step], momenta[step]
            size = np.float32(0)
            for column in range(columns):
                slope[column] = slope[column] * np.float32(1 / BATCH) + decay[column] * plane[column]
                size += slope[column] * slope[column]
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
                for column in range(columns):
                    slope[column] = 0
                for place in range(width):
                    slope[free[step, place]] += bent[place]
            sizes[step] += max(1 / (update + 1), 0.02) * (abs(size) - sizes[step])
            stride = np.float32(pace / (np.sqrt(sizes[step]) + 1e-6))
            for column in range(columns):
                momentum[column] += np.float32(0.1) * (slope[column] - momentum[column])
                plane[column] -= stride * momentum[column]


@kernel
def _margins(planes: Singles, batch: Singles, margins: Singles) -> None:
    """planes @ batch.T, two steps by four rows at a time so that the sums stay in registers."""
    steps, columns = planes.shape
    if steps > FEW_STEPS:
        np.dot(planes, batch.T, margins)
        return
    for row in range(0, BATCH, 4):
        a, b, c, d = batch[row], batch[row + 1], batch[row + 2], batch[row + 3]
        for step in range(0, steps, 2):
            other = min(step + 1, steps - 1)
            p, q = planes[step], planes[other]
            pa = pb = pc = pd = qa = qb = qc = qd = np.float32(0)
            for k in range(columns):
                pa, pb, pc, pd = pa + p[k] * a[k], pb + p[k] * b[k], pc + p[k] * c[k], pd + p[k] * d[k]
                qa, qb, qc, qd = qa + q[k] * a[k], qb + q[k] * b[k], qc + q[k] * c[k], qd + q[k] * d[k]
            margins[step, row], margins[step, row + 1], margins[step, row + 2], margins[step, row + 3] = pa, pb, pc, pd
            margins[other, row], margins[other, row + 1] = qa, qb
            margins[other, row + 2], margins[other, row + 3] = qc, qd


@kernel
def _pulls(slope: Singles, batch: Singles, pulls: Singles) -> None:
    """slope @ batch, eight rows at a time."""
    steps, columns = pulls.shape
    if steps > FEW_STEPS:
        np.dot(slope, batch, pulls)
        return
    for step in range(steps):
        for k in range(columns):
            pulls[step, k] = 0
    for row in range(0, BATCH, 8):
        for step in range(steps):
            a, b, c, d = slope[step, row], slope[step, row + 1], slope[step, row + 2], slope[step, row + 3]
            e, f, g, h = slope[step, row + 4], slope[step, row + 5], slope[step, row + 6], slope[step, row + 7]
            for k in range(columns):
                first = a * batch[row, k] + b * batch[row + 1, k] + c * batch[row + 2, k] + d * batch[row + 3, k]
                second = e * batch[row + 4, k] + f * batch[row + 5, k] + g * batch[row + 6, k] + h * batch[row + 7, k]
                pulls[step, k] += first + second
