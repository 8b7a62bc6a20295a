"""A list in the making, and the objective that it is fitted to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lunecut.model.walk import first_claims
from lunecut.records import Integers
from lunecut.training.auto.soft import BATCH, Singles, descend, loss_and_slopes

RATE = 0.35
DAMPING = 0.05  # added to variances before they are inverted
BLOCK_ROWS = 8 * BATCH
ALL_FREE = np.empty((0, 0), np.intp), np.empty((0, 0, 0), np.float32)


@dataclass(frozen=True)
class Planes:
    weights: Singles
    """(steps, columns). The last column is the bias."""
    labels: Integers
    """One for each step, and then the default's."""

    def __len__(self) -> int:
        return len(self.weights)

    def with_step(self, place: int, weights: Singles, label: int) -> Self:
        return type(self)(np.insert(self.weights, place, weights, axis=0), np.insert(self.labels, place, label))

    def only(self, steps: Integers) -> Self:
        return type(self)(self.weights[steps], self.labels[np.append(steps, -1)])


@dataclass(frozen=True)
class Objective:
    """The soft list's mean loss, plus an L2 penalty."""

    points: Singles
    """(rows, columns), in whole batches. The last column is 1."""
    targets: Singles
    """(classes, rows)"""
    decay: Singles
    """The penalty of each column."""

    def loss(self, planes: Planes) -> float:
        total = sum(
            loss_and_slopes(
                planes.weights @ self.points[start : start + BLOCK_ROWS].T, planes.labels, self.targets, start
            )
            for start in range(0, len(self.points), BLOCK_ROWS)
        )
        return float(total / len(self.points) + (planes.weights**2 @ self.decay).sum() / 2)

    def on_columns(self, columns: Integers) -> Self:
        return type(self)(self.points.take(columns, axis=1), self.targets, self.decay[columns])

    def mixed_with(self, other: Self, rng: np.random.Generator) -> Self:
        """The other's rows and as many of these, shuffled."""
        rows = len(other.points)
        points, targets = (
            np.vstack([self.points[:rows], other.points]),
            np.hstack([self.targets[:, :rows], other.targets]),
        )
        order = rng.permutation(len(points))
        return type(self)(points[order], targets.take(order, axis=1), self.decay)

    def margins(self, planes: Planes) -> Singles:
        return planes.weights @ self.points.T

    def claims(self, planes: Planes) -> Integers:
        return first_claims(self.margins(planes))  # type: ignore[arg-type]

    def fit(
        self, planes: Planes, updates: int, pace: float = 1.0, freedom: tuple[Integers, Singles] = ALL_FREE
    ) -> Planes:
        """All the planes, moved together. `freedom` is the `free` and `metrics` of `descend`."""
        weights = np.array(planes.weights, np.float32, order="C")
        if len(weights):
            descend(weights, planes.labels, self.points, self.targets, self.decay, *freedom, int(updates), RATE * pace)
        return Planes(weights, planes.labels)


def with_ones(points: Singles) -> Singles:
    extended = np.ones((len(points), points.shape[1] + 1), np.float32)
    extended[:, :-1] = points
    return extended
