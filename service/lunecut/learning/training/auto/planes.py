"""A list in the making, and the objective that it is fitted to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.learning.training.auto.soft import BATCH, LANES, descend, slopes, walk_forward, work_lines

RATE = 0.3  # of a step along whitened slopes, so it suits any table
DAMPING = 0.05  # added to variances before they are inverted, so that descent does not chase directions with no rows
SAMPLE_ROWS = 8192  # enough to compare two lists
BLOCK_ROWS = 8 * BATCH  # small enough to stay in the cache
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
    """The soft list's mean log loss, plus an L2 penalty."""

    points: Singles
    """(rows, columns), in whole batches and in random order. The last column is 1."""
    targets: Singles
    """(classes, rows): each class's probability, times the row's weight."""
    floor: float
    decay: Singles
    """The penalty of each column."""
    rng: np.random.Generator

    def sample(self) -> Self:
        return replace(self, points=self.points[:SAMPLE_ROWS], targets=self.targets[:, :SAMPLE_ROWS].copy())

    def on_columns(self, columns: Integers) -> Self:
        return replace(self, points=self.points.take(columns, axis=1), decay=self.decay[columns])

    def margins(self, planes: Planes) -> Singles:
        return planes.weights @ self.points.T

    def chances(self, margins: Singles, labels: Integers) -> Singles:
        """(classes, rows) probabilities."""
        chances = np.empty_like(self.targets)
        for rows, block, work in self._blocks(margins):
            walk_forward(block, labels, len(chances), self.floor, work)
            chances[:, rows] = work[: len(chances)]
        return chances

    def slopes(self, margins: Singles, labels: Integers, targets: Singles | None = None) -> Singles:
        """(steps, rows): of the loss in the margins."""
        found = np.empty_like(margins)
        for rows, block, work in self._blocks(margins):
            slopes(block, labels, self.targets if targets is None else targets, rows.start, self.floor, work)
            found[:, rows] = block
        return found

    def _blocks(self, margins: Singles) -> Iterator[tuple[slice, Singles, Singles]]:
        """Some rows, a copy of their margins, and room for the kernels to work in."""
        lines = work_lines(len(margins), len(self.targets))
        for start in range(0, margins.shape[1], BLOCK_ROWS):
            block = margins[:, (rows := slice(start, start + BLOCK_ROWS))].copy()
            yield rows, block, np.empty((lines, block.shape[1]), np.float32)

    def loss(self, planes: Planes, margins: Singles | None = None) -> float:
        chances = self.chances(self.margins(planes) if margins is None else margins, planes.labels)
        fit = -(self.targets * np.log(chances)).sum(dtype=np.float64) / len(self.points)
        return float(fit + (planes.weights**2 @ self.decay).sum() / 2)

    def curvatures(self, margins: Singles, labels: Integers) -> Singles:
        """(steps, rows): Fisher's information on each margin.

        Slopes are linear in the targets, so their square at targets of ±√p, with random signs, has it as its mean.
        """
        chances = self.chances(margins, labels)
        roots = np.sqrt(chances * self.targets.sum(axis=0))
        if len(chances) == 2:  # opposite signs, and the cross term is known
            found = self.slopes(margins, labels, roots * np.array([[1], [-1]], np.float32)) ** 2
            found /= 1 + 2 * np.sqrt(chances[0] * chances[1])
        else:
            signs = 2 * self.rng.integers(2, size=roots.shape, dtype=np.int8) - 1
            found = self.slopes(margins, labels, roots * signs) ** 2
        return np.asarray(found + np.float32(1e-12))

    def fit(
        self, planes: Planes, updates: int, pace: float = 1.0, freedom: tuple[Integers, Singles] = ALL_FREE
    ) -> Planes:
        """All the planes, moved together. `freedom` is the `free` and `metrics` of `descend`."""
        weights = np.array(planes.weights, np.float32, order="C")
        if len(weights):
            problem = self.points, self.targets, self.floor, self.decay
            descend(weights, planes.labels, *problem, *freedom, updates, RATE * pace, int(self.rng.integers(2**20)))
        return Planes(weights, planes.labels)

    def fit_within(self, planes: Planes, metrics: list[tuple[Integers, Floats]], updates: int) -> Planes:
        """Each plane moves only in its given columns, the last of which is the bias, and under its metric."""
        columns = np.unique(np.concatenate([own for own, _ in metrics]))
        width = max(len(own) for own, _ in metrics)
        free, padded = np.zeros((len(planes), width), np.intp), np.zeros((len(planes), width, width), np.float32)
        for step, (own, metric) in enumerate(metrics):
            free[step, : len(own)], padded[step, : len(own), : len(own)] = np.searchsorted(columns, own), metric
        filled = np.pad(columns, (0, -len(columns) % LANES))  # with columns that have no weight and are not free
        start, weights = planes.weights[:, filled], np.zeros_like(planes.weights)
        start[:, len(columns) :] = 0
        moved = self.on_columns(filled).fit(Planes(start, planes.labels), updates, 0.5, (free, padded))
        weights[:, columns] = moved.weights[:, : len(columns)]
        return Planes(weights, planes.labels)

    def whitened(self) -> tuple[Self, Singles]:
        """On uncorrelated mixes of the columns, in which descent is about as quick in every direction.

        Weights on those, times the (mixes, columns) matrix, are weights on these. All penalties must be equal.
        """
        sample = self.points[:SAMPLE_ROWS, :-1]
        spreads, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        count = np.count_nonzero(spreads > 1e-4)
        count += -(count + 1) % LANES  # as far as there are axes
        spreads, axes = spreads[-count:] + DAMPING, axes[:, -count:]
        mixes = np.zeros((len(spreads) + 1, len(axes) + 1), np.float32)
        mixes[:-1, :-1], mixes[-1, -1] = (axes / np.sqrt(spreads)).T, 1
        decay = np.append(self.decay[0] / spreads, 0).astype(np.float32)
        return replace(self, points=self.points @ mixes.T, decay=decay), mixes
