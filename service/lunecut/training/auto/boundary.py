"""A quadratic model of the loss around one plane, on which its terms are chosen."""

import numpy as np

from lunecut.records import Floats, Integers
from lunecut.training.auto.planes import DAMPING, Objective
from lunecut.training.auto.soft import Singles

MAX_ROWS = 2048
MAX_WEIGHTS = 96
ADMISSION = 0.3  # the part of its cost that a term must repay to be tried, since terms may pay only together
COLLINEAR = 1e-4
TINY = 1e-30


class Boundary:
    """A sample of the rows near a plane, centred and weighted by the curvature of the loss in their margins.

    If a sparse plane explains E of the whole plane's sum of squares Q over these rows, then stretched back to the same
    steepness it adds Q·(Q/E − 1) / 2 to the loss. Without the stretch, a plane of no weights would look cheap.
    """

    def __init__(self, objective: Objective, curvature: Singles) -> None:
        chances = np.minimum(curvature * (MAX_ROWS / curvature.sum(dtype=np.float64)), 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances)), prepend=0))
        weights = (curvature[rows] / chances[rows] / len(curvature)).astype(np.float32)
        self.mass = float(weights.sum())
        self.points = objective.points[rows, :-1]
        self.centre = weights @ self.points / self.mass
        self.points -= self.centre
        self.points *= np.sqrt(weights)[:, None]
        self.decay = objective.decay[:-1].astype(np.float64)

    def sparse_like(self, plane: Singles, costs: Floats) -> tuple[Integers, Floats]:
        """The terms that repay their costs in imitating the plane, and their weights followed by the bias."""
        pulls = (self.points @ plane[:-1]) @ self.points + self.decay * plane[:-1]
        whole = float(pulls @ plane[:-1]) + TINY
        terms = self._admitted(pulls, whole, costs)
        gram = self._gram(terms)
        inverse = np.linalg.inv(gram + np.diag(self.decay[terms] + COLLINEAR * gram.diagonal()))
        weights, kept = inverse @ pulls[terms], np.ones(len(terms), np.bool_)
        explained = float(weights @ pulls[terms]) + TINY
        while kept.sum() > 1:
            parts = np.where(kept, weights**2 / inverse.diagonal().clip(TINY), np.inf)
            least = (parts / costs[terms]).argmin()
            fewer = max(explained - parts[least], TINY)
            if parts[least] * whole**2 >= 2 * costs[terms[least]] * explained * fewer:
                break
            line = inverse[least] / inverse[least, least]
            weights -= line * weights[least]
            inverse -= np.outer(line, inverse[least])
            explained, kept[least] = fewer, False
        terms, weights = terms[kept], weights[kept] * np.sqrt(whole / explained)
        return terms, np.append(weights, plane[-1] + self.centre @ plane[:-1] - self.centre[terms] @ weights)

    def metric(self, terms: Integers) -> Floats:
        """The inverse covariance of the terms and the bias, under which descent is as quick in every direction."""
        inner, uncentre = np.eye(len(terms) + 1), np.eye(len(terms) + 1)
        inner[:-1, :-1] = np.linalg.inv(self._gram(terms) / self.mass + DAMPING * np.eye(len(terms)))
        uncentre[-1, :-1] = -self.centre[terms]
        return uncentre @ inner @ uncentre.T

    def _admitted(self, pulls: Floats, whole: float, costs: Floats) -> Integers:
        """Forward selection, by a Cholesky factor that grows a column at a time."""
        spreads = np.einsum("ij,ij->j", self.points, self.points) + self.decay
        floors, left, explained = COLLINEAR * spreads, pulls.copy(), TINY
        factor = np.zeros((MAX_WEIGHTS, len(pulls)))
        chosen: list[int] = []
        for count, line in enumerate(factor):
            pivots = np.maximum(spreads, floors)
            parts = left**2 / pivots
            parts[chosen] = 0
            best = int((parts / costs).argmax())
            if parts[best] * whole**2 <= 2 * ADMISSION * costs[best] * explained**2:
                break
            line += self.points[:, best] @ self.points - factor[:count, best] @ factor[:count]
            line[best] = pivots[best]
            line /= np.sqrt(pivots[best])
            left -= line * (left[best] / line[best])
            spreads -= line**2
            explained += parts[best]
            chosen.append(best)
        return np.array(chosen, np.intp)

    def _gram(self, terms: Integers) -> Floats:
        points = self.points[:, terms].astype(np.float64)
        return points.T @ points
