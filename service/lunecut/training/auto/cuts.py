"""Single planes, each fitted alone to claim rows of one class: the first steps of a list, and later ones."""

from dataclasses import dataclass

import numpy as np

from lunecut.records import Integers
from lunecut.training.auto.planes import Objective, Planes
from lunecut.training.auto.soft import BATCH, Singles

UPDATES = 80
PACE = 2.0
ROWS = 16 * BATCH
WANTED_ROWS = ROWS // 4
SPARE_PROPOSALS = 2
FRONT_CHANCE = 0.3


@dataclass(frozen=True)
class Proposal:
    place: int
    label: int
    weights: Singles
    gains: Singles
    """What each row gains by the step: 0 where it is not claimed."""


class Cutter:
    def __init__(self, objective: Objective, rng: np.random.Generator) -> None:
        self.objective, self.rng = objective, rng

    def one_step_a_class(self, max_steps: int) -> Planes:
        """The classes in the order in which they cut off most cleanly from those that remain."""
        targets = self.objective.targets
        weights = targets.sum(axis=0)
        labels = np.argsort(-targets.sum(axis=1), kind="stable")[: max_steps + 1]
        gains = 2 * targets[labels] - weights

        def cut_off(index: int) -> Singles:
            return self._cut(targets[labels[index]], weights - targets[labels[index]], gains[index])

        if len(labels) == 2:
            return Planes(cut_off(1)[None], labels[::-1].copy())
        planes = np.array([cut_off(index) for index in range(len(labels))])
        won, stakes = gains * (planes @ self.objective.points.T > 0), gains.clip(0)
        remaining = np.ones_like(weights)
        order: list[int] = []
        for _ in labels:
            coverage = won @ remaining / (stakes @ remaining + 1)
            coverage[order] = -np.inf
            order.append(int(coverage.argmax()))
            remaining *= (1 - targets[labels[order[-1]]] / weights).clip(1e-3)
            remaining.clip(1e-9, out=remaining)
        return Planes(planes[order[:-1]], labels[order])

    def extended(self, planes: Planes, count: int) -> Planes:
        """The list with the best `count` of some new steps, each proposed for a row that it gets wrong."""
        targets, claims = self.objective.targets, self.objective.claims(planes)
        earned = targets[planes.labels[claims], np.arange(len(claims))]
        regrets = (targets.max(axis=0) - earned).astype(np.float64)
        if not regrets.any():
            return planes
        seeds = self.rng.choice(len(regrets), 2 * count + SPARE_PROPOSALS, p=regrets / regrets.sum())
        proposals = [self._propose(seed, claims, earned) for seed in seeds]
        gains = np.array([proposal.gains for proposal in proposals])
        chosen: list[int] = []
        for _ in range(count):
            totals = gains.sum(axis=1)
            totals[chosen] = -np.inf
            chosen.append(int(totals.argmax()))
            gains[:, gains[chosen[-1]] > 0] = 0
        for proposal in sorted((proposals[index] for index in chosen), key=lambda proposal: -proposal.place):
            planes = planes.with_step(proposal.place, proposal.weights, proposal.label)
        return planes

    def _propose(self, seed: int, claims: Integers, earned: Singles) -> Proposal:
        """A step for the seed's class, aimed at the rows near it that the same step gets wrong."""
        points, targets = self.objective.points, self.objective.targets
        label = int(targets[:, seed].argmax())
        place = 0 if self.rng.random() < FRONT_CHANCE else int(claims[seed])
        gains = (targets[label] - earned) * (claims >= place)
        alike = np.flatnonzero((gains > 0) & (claims == claims[seed]))
        nearest = np.argsort(np.square(points[alike] - points[seed]).sum(axis=1), kind="stable")
        aimed = alike[nearest[: int(self.rng.uniform(0.25, 1) * len(alike)) + 1]]
        wanted = np.zeros_like(gains)
        wanted[aimed] = gains[aimed]
        weights = self._cut(wanted, (-gains).clip(0), gains)
        return Proposal(place, label, weights, gains * (points @ weights > 0))

    def _cut(self, wanted: Singles, unwanted: Singles, gains: Singles) -> Singles:
        """A plane turned to part the wanted weight from the unwanted, and placed where its rows gain the most."""
        points, order = self.objective.points, self.rng.permutation(ROWS)
        rows = np.append(spread(wanted, WANTED_ROWS), spread(unwanted, ROWS - WANTED_ROWS))[order]
        # A plane for few rows weighs little against the penalty, so it is kept smooth.
        targets = np.array([order < WANTED_ROWS, order >= WANTED_ROWS]) * np.sqrt(wanted.mean() + np.float32(1e-6))
        start = Planes(np.zeros((1, points.shape[1]), np.float32), np.arange(2))
        plane: Singles = Objective(points[rows], targets, self.objective.decay).fit(start, UPDATES, PACE).weights[0]
        margins = points @ plane
        ranked = np.argsort(-margins)
        plane[-1] -= margins[ranked[np.cumsum(gains[ranked]).argmax()]]
        return plane


def spread(weights: Singles, count: int) -> Integers:
    """`count` rows, each about as often as its weight asks."""
    ends = np.cumsum(weights, dtype=np.float64)
    return np.asarray(np.searchsorted(ends[:-1], (np.arange(count) + 0.5) * (ends[-1] / count)))
