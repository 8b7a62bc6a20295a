"""Keep in each plane only the terms that pay for themselves."""

import numpy as np

from lunecut.records import Floats, Integers
from lunecut.training.auto.boundary import Boundary
from lunecut.training.auto.planes import Objective, Planes
from lunecut.training.auto.soft import Singles

CURVATURE = 0.4  # of the root loss, as a part of the log loss's
CURVATURE_FLOOR = 1e-4


def thinned(objective: Objective, planes: Planes, weight_cost: float, updates: int) -> Planes:
    """Choose each plane's terms at part of the cost and refit; then do so again at the full cost.

    A weight must lower the loss by `weight_cost`, or by twice that if no other plane uses its term.
    """
    used = np.zeros((len(planes), len(objective.decay) - 1), np.bool_)
    for cost in (0.3 * weight_cost, weight_cost):
        weights, metrics = np.zeros_like(planes.weights), []
        for step, curvature in enumerate(_curvatures(objective, planes)):
            used[step] = False
            boundary = Boundary(objective, curvature)
            terms, values = boundary.sparse_like(planes.weights[step], np.where(used.any(axis=0), cost, 2 * cost))
            weights[step, np.append(terms, -1)], used[step, terms] = values, True
            metrics.append((terms, boundary.metric(terms)))
        planes = _descended(objective, Planes(weights, planes.labels), metrics, updates)
    return planes


def refitted(objective: Objective, planes: Planes, updates: int) -> Planes:
    """The planes fitted again, each on the terms that it has."""
    metrics = []
    for plane, curvature in zip(planes.weights, _curvatures(objective, planes), strict=True):
        terms = np.flatnonzero(plane[:-1])
        metrics.append((terms, Boundary(objective, curvature).metric(terms)))
    return _descended(objective, planes, metrics, updates)


def _descended(objective: Objective, planes: Planes, metrics: list[tuple[Integers, Floats]], updates: int) -> Planes:
    """Moves each plane's bias and given terms only, under its metric."""
    bias = len(objective.decay) - 1
    columns = np.unique(np.concatenate([[bias], *(terms for terms, _ in metrics)]))
    width = max(len(metric) for _, metric in metrics)
    free, padded = np.zeros((len(planes), width), np.intp), np.zeros((len(planes), width, width), np.float32)
    for step, (terms, metric) in enumerate(metrics):
        free[step, : len(metric)] = np.searchsorted(columns, np.append(terms, bias))
        padded[step, : len(metric), : len(metric)] = metric
    narrow, weights = Planes(planes.weights[:, columns], planes.labels), np.zeros_like(planes.weights)
    weights[:, columns] = objective.on_columns(columns).fit(narrow, updates, freedom=(free, padded)).weights
    return Planes(weights, planes.labels)


def _curvatures(objective: Objective, planes: Planes) -> Singles:
    """(steps, rows): about the second derivative of the loss in each margin, from the Fisher information.

    It is taken at half the margins, so that it also counts the rows that a sparser plane could bring near.
    """
    gates = 1 / (1 + np.exp(-(objective.margins(planes) / 2).clip(-16, 16)))
    ends = np.ones((len(planes) + 1, gates.shape[1]), np.float32)
    for step, gate in enumerate(gates):
        ends[step + 1] = (ends[step] * (1 - gate)).clip(1e-12)
        ends[step] *= gate
    shares, slopes = np.zeros_like(objective.targets), np.empty_like(gates)
    shares[planes.labels[-1]] = ends[-1]
    for step in reversed(range(len(planes))):
        later = shares[planes.labels[step]]
        slopes[step] = ends[step] * (1 - gates[step]) - gates[step] * later  # of the probability of the step's label
        later += ends[step]
    own = shares[planes.labels[:-1]]
    information = slopes**2 / ((own * (1 - own)).clip(0) + CURVATURE_FLOOR) + 1e-9
    return np.asarray(CURVATURE * objective.targets.sum(axis=0) * information)
