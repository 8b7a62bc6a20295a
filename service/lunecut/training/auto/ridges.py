"""Ridge regressions on class indicators. Each knows exactly what it would say of a row had it not seen that row."""

import numpy as np
from scipy.linalg import lapack

from lunecut.records import Integers
from lunecut.training.auto.soft import Singles, kernel

PENALTIES = (10.0 ** np.arange(-3, 2.1, 0.5)).astype(np.float32)
LANDMARKS = 200
GAUSSIAN_RATE = 0.2
TRIAL_ROWS = 300
TRIAL_CELLS = 3
CELL_ROWS = 1700
NEIGHBOURS = 24
BLOCK_ROWS = 128


class LinearRidge:
    """On (rows, columns) points, with the penalty that has the least leave-one-out error."""

    def __init__(self, points: Singles, targets: Singles) -> None:
        centre, level = points.mean(axis=0), targets.mean(axis=0)
        points, targets = points - centre, targets - level
        spreads, axes = np.linalg.eigh(points.T @ points)
        turned = points @ axes
        projections = turned.T @ targets
        shrinkages = 1 / (spreads.clip(0)[:, None] + PENALTIES)
        leverages = turned**2 @ shrinkages + 1 / len(points)

        def misses(trial: int) -> Singles:
            fitted = turned @ (projections * shrinkages[:, trial, None])
            return np.asarray((targets - fitted) / (1 - leverages[:, trial, None]).clip(1e-4))

        best = min(range(len(PENALTIES)), key=lambda trial: np.square(misses(trial)).sum())
        self.weights = axes @ (projections * shrinkages[:, best, None])
        self.level = level - centre @ self.weights
        self.held_out: Singles = targets + level - misses(best)

    def scores(self, points: Singles) -> Singles:
        return np.asarray(points @ self.weights + self.level)


class GaussianRidge:
    """With a wide Gaussian kernel, which the first rows span as landmarks (Nyström). It finds broad, oblique curves."""

    def __init__(self, points: Singles, targets: Singles) -> None:
        self.landmarks = points[:LANDMARKS]
        spreads, axes = np.linalg.eigh(self._likeness(self.landmarks))
        self.basis = axes[:, spreads > 1e-4] / np.sqrt(spreads[spreads > 1e-4])
        self.ridge = LinearRidge(self._likeness(points) @ self.basis, targets)
        self.held_out = self.ridge.held_out

    def scores(self, points: Singles) -> Singles:
        return np.asarray(self._likeness(points) @ (self.basis @ self.ridge.weights) + self.ridge.level)

    def _likeness(self, points: Singles) -> Singles:
        closeness = points @ (2 * GAUSSIAN_RATE * self.landmarks.T)
        closeness -= GAUSSIAN_RATE * np.square(points).sum(axis=1, keepdims=True)
        closeness -= GAUSSIAN_RATE * np.square(self.landmarks).sum(axis=1)
        return np.asarray(np.exp(closeness, out=closeness))


class LaplaceRidge:
    """With the kernel exp(−L1 distance), which bends along the columns as a forest does.

    The rows are cut into cells that are solved apart, so the cost is linear in their number.
    """

    def __init__(self, points: Singles, targets: Singles) -> None:
        trial = points[:TRIAL_ROWS]
        self.unit = 1 / np.float32(_distances(trial, trial.T.copy()).mean() + 1e-6)
        self.points = points * self.unit
        self.cells = _cells(self.points, np.arange(len(points)))
        self.homes = np.empty(len(points), np.intp)
        self.held_out, self.weights = np.empty_like(targets), np.empty_like(targets)
        self.neighbours = np.empty((len(points), min(NEIGHBOURS, len(points))), np.intp)
        self.levels = [targets[cell].mean(axis=0) for cell in self.cells]
        mixed = sorted(self.cells, key=lambda cell: -targets[cell].var(axis=0).sum())[:TRIAL_CELLS]
        errors = sum(_trial_errors(self.points[cell[:TRIAL_ROWS]], targets[cell[:TRIAL_ROWS]]) for cell in mixed)
        penalty = PENALTIES[2:][np.argmin(errors)]  # single precision cannot factor with less
        for home, cell in enumerate(self.cells):
            likeness = _distances(self.points[cell], self.points[cell].T.copy())
            width = self.neighbours.shape[1]
            self.neighbours[cell] = cell[np.argpartition(likeness, width - 1, axis=1)[:, :width]]
            np.exp(np.negative(likeness, out=likeness), out=likeness)
            likeness.flat[:: len(cell) + 1] += penalty
            factor = lapack.spotrf(likeness.T, lower=True, overwrite_a=True)[0]
            inverse = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
            self.homes[cell] = home
            self.weights[cell] = inverse.T @ (inverse @ (targets[cell] - self.levels[home]))
            self.held_out[cell] = targets[cell] - self.weights[cell] / np.einsum("ij,ij->j", inverse, inverse)[:, None]

    def scores(self, points: Singles, sources: Integers) -> Singles:
        """Each point is judged in the cell of its source, a training row near it."""
        scores = np.empty((len(points), self.weights.shape[1]), np.float32)
        homes = self.homes[sources]
        for home, cell in enumerate(self.cells):
            known, weights, asked = self.points[cell].T.copy(), self.weights[cell], np.flatnonzero(homes == home)
            for start in range(0, len(asked), BLOCK_ROWS):
                block = asked[start : start + BLOCK_ROWS]
                likeness = _distances(points[block] * self.unit, known)
                scores[block] = np.exp(np.negative(likeness, out=likeness), out=likeness) @ weights + self.levels[home]
        return scores


def _trial_errors(points: Singles, targets: Singles) -> Singles:
    """The leave-one-out error of each penalty. It is a ratio of noise to signal, so a few rows tell it."""
    spreads, axes = np.linalg.eigh(np.exp(-_distances(points, points.T.copy())))
    projections, squares = axes.T @ (targets - targets.mean(axis=0)), axes**2
    shrinkages = 1 / (spreads.clip(0)[:, None] + PENALTIES[2:, None, None])
    return np.asarray(np.square(axes @ (projections * shrinkages) / (squares @ shrinkages)).sum(axis=(1, 2)))


def _cells(points: Singles, rows: Integers) -> list[Integers]:
    """Halve the rows across their widest direction until they are few enough."""
    if len(rows) <= CELL_ROWS:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    along = centred[:, centred.var(axis=0).argmax()]
    for _ in range(4):
        along = centred @ (along @ centred) / (np.square(along).sum() + 1e-12)
    halves = np.array_split(rows[np.argsort(along, kind="stable")], 2)
    return [cell for half in halves for cell in _cells(points, np.sort(half))]


@kernel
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
