"""The kernel members: ridge regressions on class indicators.

Each knows exactly what it would say of a row had it not seen that row's fold. Targets and scores are (rows, classes).
"""

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from lunecut.core.kernels import Singles, compiled
from lunecut.core.records import Floats, Integers
from lunecut.learning.evidence.partition import Partition

PENALTIES = np.geomspace(0.01, 100, 9, dtype=np.float32)  # from the least that single precision factors to a flat fit
FEW_ROWS = 200  # enough to span a wide kernel, and to tell a ratio of noise to signal
GAUSSIAN_RATE = 0.2  # at unit total variance: nearly a cubic polynomial
REGION_ROWS = 1700  # solving takes time in the cube of this, and the edges of smaller regions cost accuracy
NEIGHBOURS = 24  # near rows kept for each row, to make up rows between


class LinearRidge:
    """On (rows, columns) points, with the penalty that has the least held-out error."""

    def __init__(self, points: Singles, targets: Singles, weights: Singles, folds: Integers) -> None:
        centre, level = (weights @ values / weights.sum() for values in (points, targets))
        roots = np.sqrt(weights)[:, None]
        points, scaled = (points - centre) * roots, (targets - level) * roots
        spreads, axes = np.linalg.eigh(points.T @ points)
        turned = points @ axes
        projections = turned.T @ scaled
        shrinkages = 1 / (spreads.clip(0)[:, None] + PENALTIES)
        # Leaving out one row at a time is close enough to choose by, unless rows have copies: they count as one here.
        leverages = turned**2 @ shrinkages + (weights / weights.sum())[:, None]
        leverages *= _copies_in_fold(points, folds)[:, None]

        def misses(shrinkage: Singles) -> Singles:
            return np.asarray(scaled - turned @ (projections * shrinkage[:, None]))

        errors = [
            np.square(misses(each) / (1 - own[:, None]).clip(1e-4)).sum()
            for each, own in zip(shrinkages.T, leverages.T, strict=True)
        ]
        best = 1 / (spreads.clip(0) + _likeliest_penalty(np.array(errors), len(points)))
        self.weights = axes @ (projections * best[:, None])
        self.level = level - centre @ self.weights
        factor = np.hstack([turned * np.sqrt(best), roots / np.sqrt(weights.sum())])
        left_out = misses(best)
        for rows in _rows_by_fold(folds):
            own = factor[rows].astype(np.float64)
            if len(own) <= own.shape[1]:
                left_out[rows] = np.linalg.solve((1 + 1e-4) * np.eye(len(own)) - own @ own.T, left_out[rows])
            else:  # the same by Woodbury's identity, with the smaller matrix
                inner = (1 + 1e-4) * np.eye(own.shape[1]) - own.T @ own
                left_out[rows] += own @ np.linalg.solve(inner, own.T @ left_out[rows])
        self.held_out: Singles = np.asarray(targets - left_out / roots, np.float32)

    def scores(self, points: Singles) -> Singles:
        return np.asarray(points @ self.weights + self.level)


class GaussianRidge:
    """With a wide Gaussian kernel, which the first rows span as landmarks (Nyström). It finds broad, oblique curves."""

    def __init__(self, points: Singles, targets: Singles, weights: Singles, folds: Integers) -> None:
        self.landmarks = points[:FEW_ROWS]
        spreads, axes = np.linalg.eigh(self._likeness(self.landmarks))
        self.basis = axes[:, spreads > 1e-4] / np.sqrt(spreads[spreads > 1e-4])
        self.ridge = LinearRidge(self._likeness(points) @ self.basis, targets, weights, folds)
        self.held_out = self.ridge.held_out

    def scores(self, points: Singles) -> Singles:
        return np.asarray(self._likeness(points) @ (self.basis @ self.ridge.weights) + self.ridge.level)

    def _likeness(self, points: Singles) -> Singles:
        closeness = points @ (2 * GAUSSIAN_RATE * self.landmarks.T)
        closeness -= GAUSSIAN_RATE * np.square(points).sum(axis=1, keepdims=True)
        closeness -= GAUSSIAN_RATE * np.square(self.landmarks).sum(axis=1)
        return np.asarray(np.exp(closeness.clip(-30), out=closeness))


class LaplaceRidge:
    """With the kernel exp(−L1 distance), which bends along the columns as a forest does.

    The rows are cut into regions that are solved apart, so the cost is linear in their number.
    """

    def __init__(
        self, points: Singles, targets: Singles, weights: Singles, folds: Integers, size: int = REGION_ROWS
    ) -> None:
        trial = points[:FEW_ROWS]
        self.unit = 1 / np.float32(_distances(trial, trial.T.copy()).mean() + 1e-6)
        self.points = points * self.unit
        self.partition = Partition.of(self.points, size)
        self.regions = self.partition.regions(self.points)
        self.held_out, self.weights = np.empty_like(targets), np.empty_like(targets)
        self.neighbours = np.empty((len(points), NEIGHBOURS), np.intp)
        self.levels = [weights[rows] @ targets[rows] / weights[rows].sum() for rows in self.regions]
        mixed = sorted(self.regions, key=lambda rows: -targets[rows].var(axis=0).sum())[:2]
        trials = [rows[:FEW_ROWS] for rows in mixed]
        errors = np.sum([_trial_errors(self.points[rows], targets[rows], folds[rows]) for rows in trials], axis=0)
        penalty = _likeliest_penalty(errors, sum(map(len, trials)))
        for rows, level in zip(self.regions, self.levels, strict=True):
            likeness = _distances(self.points[rows], self.points[rows].T.copy())
            width = min(NEIGHBOURS, len(rows))
            self.neighbours[rows] = rows[np.argpartition(likeness, width - 1)[:, np.arange(NEIGHBOURS) % width]]
            np.exp(np.negative(likeness, out=likeness), out=likeness)
            likeness.flat[:: len(rows) + 1] += np.maximum(penalty / weights[rows], PENALTIES[0])
            factor = lapack.spotrf(likeness.T, lower=True, overwrite_a=True)[0]
            inverse = lapack.strtri(factor, lower=True, overwrite_c=True)[0].T
            self.weights[rows] = inverse @ (inverse.T @ (targets[rows] - level))
            for own in _rows_by_fold(folds[rows]):
                lines, held = inverse[own], rows[own]
                self.held_out[held] = targets[held] - np.linalg.solve(lines @ lines.T, self.weights[held])

    def scores(self, points: Singles) -> Singles:
        points, scores = points * self.unit, np.empty((len(points), self.weights.shape[1]), np.float32)
        for rows, level, asked in zip(self.regions, self.levels, self.partition.regions(points, True), strict=True):
            known, weights = self.points[rows].T.copy(), self.weights[rows]
            for start in range(0, len(asked), FEW_ROWS):
                block = asked[start : start + FEW_ROWS]
                likeness = _distances(points[block], known)
                scores[block] = np.exp(np.negative(likeness, out=likeness), out=likeness) @ weights + level
        return scores


def _likeliest_penalty(errors: Singles, rows: int) -> np.float32:
    """Their geometric mean, by the likelihood of each one's squared held-out errors, so that no near tie decides."""
    return np.float32(np.exp(softmax(-rows / 2 * np.log(errors + 1e-9)) @ np.log(PENALTIES)))


def _rows_by_fold(folds: Integers) -> list[Integers]:
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]


def _copies_in_fold(points: Singles, folds: Integers) -> Floats:
    """For each row, how many rows of its fold are the same point."""
    copies = np.unique(points @ np.cos(np.arange(points.shape[1])), return_inverse=True)[1]
    _, places, counts = np.unique(copies * (folds.max() + 1) + folds, return_inverse=True, return_counts=True)
    return counts[places].astype(np.float32)


def _trial_errors(points: Singles, targets: Singles, folds: Integers) -> Singles:
    """The held-out error of each penalty. It is a ratio of noise to signal, so a few rows tell it."""
    spreads, axes = np.linalg.eigh(np.exp(-_distances(points, points.T.copy())))
    shrunk = axes / (spreads.clip(0) + PENALTIES[:, None, None])
    weights, inverses = shrunk @ (axes.T @ (targets - targets.mean(axis=0))), shrunk @ axes.T
    misses = [np.linalg.solve(inverses[:, own[:, None], own], weights[:, own]) for own in _rows_by_fold(folds)]
    return np.asarray(np.square(np.concatenate(misses, axis=1)).sum(axis=(1, 2)))


@compiled
def _distances(points: Singles, known: Singles) -> Singles:
    """L1 distances from (rows, columns) points to (columns, others) known ones."""
    columns, others = known.shape
    distances = np.zeros((len(points), others), np.float32)
    for row in range(len(points)):
        point, line = points[row], distances[row]
        for column in range(0, columns - 3, 4):  # four at a time, for fewer passes over the line
            a, b, c, d = point[column], point[column + 1], point[column + 2], point[column + 3]
            p, q, r, s = known[column], known[column + 1], known[column + 2], known[column + 3]
            for other in range(others):
                line[other] += abs(a - p[other]) + abs(b - q[other]) + abs(c - r[other]) + abs(d - s[other])
        for column in range(columns - columns % 4, columns):
            a, p = point[column], known[column]
            for other in range(others):
                line[other] += abs(a - p[other])
    return distances
