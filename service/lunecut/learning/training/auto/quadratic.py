"""A quadratic model of the loss around one plane, which prices each way of simplifying it."""

import numpy as np
from scipy.linalg import null_space

from lunecut.core.kernels import Singles, compiled
from lunecut.core.records import Floats, Integers, Mask
from lunecut.learning.training.auto.planes import DAMPING, Objective, Planes

MAX_ROWS = 2048  # drawn where the list is in doubt, since the others hardly pull
RIDGE = 1e-3  # of the curvature, which keeps columns that say the same from standing in for each other at any weight
# Parts of the margins at which the curvature is taken, each with its weight. The second counts rows far from the
# plane: a feature that settles its rows beyond doubt has no curvature there, and would seem free to drop.
SCALES = ((0.8, 1.0), (0.25, 0.04))
TINY = 1e-30


class Quadratic:
    """The rows near a plane, weighted by the curvature of the loss in their margins.

    If a simpler plane explains E of the plane's sum of squares Q over these rows, then stretched back to the same
    steepness it adds Q·(Q/E − 1) / 2 to the loss. Without the stretch, a plane of no weights would look cheap.
    """

    def __init__(self, objective: Objective, plane: Singles, curvature: Singles, features: Integers) -> None:
        self.columns, self.width = np.flatnonzero(np.isin(features, features[plane[:-1] != 0])), len(plane)
        """Those of the features that the plane weighs. The other arrays are over these."""
        chances = np.minimum(curvature * (MAX_ROWS / curvature.sum(dtype=np.float64)), 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances, dtype=np.float64)), prepend=0))
        weights = (curvature[rows] / chances[rows] / len(curvature)).astype(np.float32)
        self.mass = float(weights.sum()) + TINY
        points = objective.points.take(rows, axis=0).take(self.columns, axis=1)
        self.centre = weights @ points / np.float32(self.mass)
        points -= self.centre
        points *= np.sqrt(weights)[:, None]
        ridge = objective.decay[0] + RIDGE * self.mass
        self.hessian: Floats = (points.T @ points).astype(np.float64) + ridge * np.eye(len(self.columns))
        self.move_to(plane)

    def move_to(self, plane: Singles) -> None:
        """A plane near enough for the same curvature, on the same columns."""
        self.weights: Floats = plane[self.columns].astype(np.float64)
        self.level = plane[-1] + self.centre @ self.weights
        self.whole = float(self.weights @ self.hessian @ self.weights) + TINY

    def prices(self, conditions: Floats, ends: Integers, forced: Mask) -> Floats:
        """What the loss rises by as each group of (conditions, columns) comes to hold: conditions·weights = 0.

        The forced groups go first, and then the cheapest each time. No price is below an earlier one.
        """
        covariance = conditions @ np.linalg.solve(self.hessian, conditions.T)
        return _prices(conditions @ self.weights, covariance, ends, forced, self.whole)

    def within(self, directions: Floats) -> tuple[Singles, tuple[Integers, Floats]]:
        """The nearest plane in the span of orthonormal (columns, directions), and a metric that keeps descent there."""
        used, hessian = directions.any(axis=1), directions.T @ self.hessian @ directions
        pulls = directions.T @ self.hessian @ self.weights
        along = np.linalg.solve(hessian, pulls)
        weights = directions @ along * np.sqrt(self.whole / max(float(along @ pulls), 0.1 * self.whole))
        plane = np.zeros(self.width, np.float32)
        plane[self.columns], plane[-1] = weights, self.level - self.centre @ weights
        # The inverse covariance of the directions and the bias, under which descent is as quick in each.
        moves = np.vstack([directions[used], -self.centre @ directions])
        metric = moves @ np.linalg.solve(hessian / self.mass + DAMPING * np.eye(len(hessian)), moves.T)
        metric[-1, -1] += 1
        return plane, (np.append(self.columns[used], self.width - 1), metric)


def quadratics(objective: Objective, planes: Planes, features: Integers) -> list[Quadratic]:
    """`features` gives the feature of each column."""
    margins = objective.margins(planes)
    curvatures = np.zeros_like(margins)
    for part, weight in SCALES:
        curvatures += np.float32(weight) * objective.curvatures(margins * np.float32(part), planes.labels)
    return [Quadratic(objective, *pair, features) for pair in zip(planes.weights, curvatures, strict=True)]


def refitted(
    objective: Objective, planes: Planes, around: list[Quadratic], spans: list[Floats], updates: int
) -> Planes:
    """Each plane moved into its span, and all fitted again there."""
    weights, metrics = zip(*map(Quadratic.within, around, spans), strict=True)
    return objective.fit_within(Planes(np.array(weights), planes.labels), list(metrics), updates)


def free_directions(conditions: Floats) -> Floats:
    """(columns, directions), orthonormal, along which all the conditions hold."""
    return np.asarray(null_space(conditions, 1e-9)) if len(conditions) else np.eye(conditions.shape[1])


@compiled
def _prices(values: Floats, covariance: Floats, ends: Integers, forced: Mask, whole: float) -> Floats:
    """Gaussian conditioning, one group at a time: the optimal brain surgeon of Hassibi and Stork (1993)."""
    prices, floors = np.full(len(ends) - 1, np.nan), 1e-9 * np.diag(covariance)
    explained, highest = whole, 0.0
    for _ in range(len(prices)):
        best, least = -1, np.inf
        for group in range(len(prices)):
            if np.isnan(prices[group]):
                start, stop = ends[group], ends[group + 1]
                block = covariance[start:stop, start:stop].copy()
                loss = _condition(values[start:stop].copy(), block, floors[start:stop], 0, stop - start)
                if best < 0 or (-1.0 if forced[group] else loss) < least:
                    best, least = group, -1.0 if forced[group] else loss
        loss = _condition(values, covariance, floors, ends[best], ends[best + 1])
        left = max(explained - loss, TINY)
        if not forced[best]:
            highest = max(highest, loss * whole**2 / (2 * explained * left), TINY)
        prices[best], explained = highest, left
    return prices


@compiled
def _condition(values: Floats, covariance: Floats, floors: Floats, start: int, stop: int) -> float:
    """Set these values to 0 and let the others make up for it, in place. Returns the sum of squares that is lost."""
    loss = 0.0
    for pivot in range(start, stop):
        variance, value, line = covariance[pivot, pivot], values[pivot], covariance[pivot].copy()
        if variance <= floors[pivot]:  # it follows from earlier conditions
            continue
        loss += value * value / variance
        for row in range(len(values)):
            if row != pivot and covariance[row, row] > floors[row]:
                factor, other = line[row] / variance, covariance[row]
                values[row] -= factor * value
                for column in range(len(values)):
                    other[column] -= factor * line[column]
        values[pivot] = covariance[pivot, pivot] = 0
    return loss
