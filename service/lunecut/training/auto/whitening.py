"""Coordinates in which descent is about as quick in every direction."""

import numpy as np

from lunecut.records import Floats
from lunecut.training.auto.planes import DAMPING, Objective, Planes, with_ones


class Whitening:
    """An objective on uncorrelated mixes of its leading columns. The others are left out."""

    def __init__(self, objective: Objective, priors: Floats, l2: float) -> None:
        """There is a prior for each leading column, whose weight is penalised by `l2` over that prior squared."""
        self.columns = objective.points.shape[1]
        self.centre = objective.points[:, : len(priors)].mean(axis=0)
        centred = objective.points[:, : len(priors)] - self.centre
        spreads, axes = np.linalg.eigh(centred.T @ centred / len(centred) * priors * priors[:, None])
        spreads, axes = spreads[spreads > 1e-5] + DAMPING, axes[:, spreads > 1e-5]
        self.mixes = (priors[:, None] * axes / np.sqrt(spreads)).astype(np.float32)
        decay = np.append(l2 / spreads, 0).astype(np.float32)
        self.objective = Objective(with_ones(centred @ self.mixes), objective.targets, decay)

    def undo(self, planes: Planes) -> Planes:
        """The same planes on the first objective's columns."""
        weights = np.zeros((len(planes), self.columns), np.float32)
        weights[:, : len(self.mixes)] = leading = planes.weights[:, :-1] @ self.mixes.T
        weights[:, -1] = planes.weights[:, -1] - leading @ self.centre
        return Planes(weights, planes.labels)
