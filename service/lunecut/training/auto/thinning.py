"""Keep in each plane only the terms that pay for themselves."""

import numpy as np

from lunecut.records import Floats, Integers, Mask
from lunecut.training.auto.planes import DAMPING, Objective, Planes
from lunecut.training.auto.soft import FLOOR, Singles, loss_and_slopes

STAGES = (0.3, 1.0)
NEW_TERM_COST = 1.0
CURVATURE = 0.4
MAX_BOUNDARY_ROWS = 2048
MAX_WEIGHTS = 96
PACE = 1.0
TEMPER = 0.5
RESCALE = 0.5
SHORT = 0.3


def thinned(objective: Objective, planes: Planes, weight_cost: float, updates: int) -> Planes:
    """Choose each plane's terms on a quadratic model of the loss, refit, and do so again at the full cost.

    A weight must lower the loss by `weight_cost`, and by more if no other plane uses its term.
    """
    for share in STAGES:
        curvatures = _curvatures(objective, planes)
        weights = planes.weights.copy()
        used = np.zeros(weights.shape, np.bool_) if share == STAGES[0] else weights != 0
        metrics = []
        for step, curvature in enumerate(curvatures):
            used[step] = False
            costs = share * weight_cost * np.where(used.any(axis=0), 1, 1 + NEW_TERM_COST)
            boundary = Boundary(objective, curvature)
            terms, values = boundary.sparse_like(weights[step], costs[:-1])
            weights[step], used[step, terms] = 0, True
            weights[step, terms] = values
            metrics.append((terms, boundary.metric(terms[:-1])))
        planes = _descended(objective, Planes(weights, planes.labels), metrics, updates)
    return planes


def refitted(objective: Objective, planes: Planes, updates: int) -> Planes:
    """The planes fitted again, each on the terms that it has."""
    metrics = []
    for plane, curvature in zip(planes.weights, _curvatures(objective, planes), strict=True):
        terms = np.flatnonzero(plane[:-1])
        metrics.append((np.append(terms, len(plane) - 1), Boundary(objective, curvature).metric(terms)))
    return _descended(objective, planes, metrics, updates)


def _descended(objective: Objective, planes: Planes, metrics: list[tuple[Integers, Floats]], updates: int) -> Planes:
    columns = np.unique(np.concatenate([terms for terms, _ in metrics]))
    width = max(len(terms) for terms, _ in metrics)
    free, padded = np.zeros((len(planes), width), np.intp), np.zeros((len(planes), width, width), np.float32)
    for step, (terms, metric) in enumerate(metrics):
        free[step, : len(terms)] = np.searchsorted(columns, terms)
        padded[step, : len(terms), : len(terms)] = metric
    narrow = Objective(objective.points.take(columns, axis=1), objective.targets, objective.decay[columns])
    weights = np.zeros_like(planes.weights)
    weights[:, columns] = narrow.fit(
        Planes(planes.weights[:, columns], planes.labels), updates, PACE, (free, padded)
    ).weights
    return Planes(weights, planes.labels)


class Boundary:
    """The rows near one plane, weighted by the curvature of the loss in their margins."""

    def __init__(self, objective: Objective, curvature: Singles) -> None:
        chances = np.minimum(curvature * (MAX_BOUNDARY_ROWS / curvature.sum(dtype=np.float64)), 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances, dtype=np.float64)), prepend=0))
        weights = (curvature[rows] / chances[rows] / len(curvature)).astype(np.float32)
        self.mass = float(weights.sum())
        self.points = objective.points[rows, :-1]
        self.centre = weights @ self.points / self.mass
        self.points -= self.centre
        self.points *= np.sqrt(weights)[:, None]
        self.decay = objective.decay[:-1]

    def sparse_like(self, plane: Singles, costs: Floats) -> tuple[Integers, Floats]:
        """The columns, the bias last, and the weights of a sparse plane that gives these rows nearly the same margins.

        Forward selection, by a Cholesky factor that grows a column at a time, and then backward elimination.
        """
        pulls = ((self.points @ plane[:-1]) @ self.points + self.decay * plane[:-1]).astype(np.float64)
        spreads = np.einsum("ij,ij->j", self.points, self.points).astype(np.float64) + self.decay
        floor, left = 1e-4 * spreads, pulls.copy()
        whole, explained = float(pulls @ plane[:-1]) + 1e-30, 1e-30
        factor = np.zeros((MAX_WEIGHTS, len(pulls)))
        chosen: list[int] = []
        while len(chosen) < MAX_WEIGHTS:
            ratios = left**2 / (2 * np.maximum(spreads, floor) * costs)
            ratios[chosen] = 0
            best = int(ratios.argmax())
            if ratios[best] * (whole / explained) ** 2 < SHORT:  # short of paying, since terms may pay only together
                break
            line = factor[len(chosen)]
            line += self.points[:, best] @ self.points - factor[: len(chosen), best] @ factor[: len(chosen)]
            line[best] = pivot = max(spreads[best], floor[best])
            line /= np.sqrt(pivot)
            left -= line * (left[best] / np.sqrt(pivot))
            spreads -= line**2
            explained += 2 * ratios[best] * costs[best]
            chosen.append(best)

        terms = np.array(chosen, np.intp)
        inverse = np.linalg.inv(self._gram(terms) + np.diag(self.decay[terms] + floor[terms]))
        weights, kept = inverse @ pulls[terms], np.ones(len(terms), np.bool_)
        while kept.sum() > 1:
            ratios = np.where(kept, weights**2 / (2 * inverse.diagonal().clip(1e-30) * costs[terms]), np.inf)
            least = ratios.argmin()
            fewer = max(explained - 2 * ratios[least] * costs[terms[least]], 1e-30)
            if ratios[least] * whole**2 >= explained * fewer:
                break
            explained = fewer
            line = inverse[least] / inverse[least, least]
            weights -= line * weights[least]
            inverse -= np.outer(line, inverse[least])
            kept[least] = False
        terms, weights = terms[kept], weights[kept] * (whole / explained) ** RESCALE
        bias = plane[-1] + self.centre @ plane[:-1] - self.centre[terms] @ weights
        return np.append(terms, len(pulls)), np.append(weights, bias)

    def metric(self, terms: Integers) -> Floats:
        """The inverse covariance of the terms and the bias, in which descent is as quick in every direction."""
        inner = np.eye(len(terms) + 1)
        inner[:-1, :-1] = np.linalg.inv(self._gram(terms) / self.mass + DAMPING * np.eye(len(terms)))
        uncentre = np.eye(len(terms) + 1)
        uncentre[-1, :-1] = -self.centre[terms]
        return uncentre @ inner @ uncentre.T

    def _gram(self, terms: Integers) -> Floats:
        points = self.points[:, terms].astype(np.float64)
        return points.T @ points


def _curvatures(objective: Objective, planes: Planes) -> Singles:
    """(steps, rows): about the second derivative of the loss in each margin, from the Fisher information."""
    gates = 1 / (1 + np.exp(-(TEMPER * objective.margins(planes)).clip(-16, 16)))
    ends = np.ones((len(planes) + 1, gates.shape[1]), np.float32)
    for step, gate in enumerate(gates):
        ends[step + 1] = (ends[step] * (1 - gate)).clip(1e-12)
        ends[step] *= gate
    shares = np.zeros_like(objective.targets)
    shares[planes.labels[-1]] = ends[-1]
    for step in reversed(range(len(planes))):
        share = shares[planes.labels[step]]
        gates[step] = ends[step] * (1 - gates[step]) - gates[step] * share  # the slope of the label's probability
        share += ends[step]
    own = shares[planes.labels[:-1]]
    return np.asarray(
        CURVATURE * objective.targets.sum(axis=0) * (gates**2 / ((own * (1 - own)).clip(0) + FLOOR) + 1e-9)
    )
