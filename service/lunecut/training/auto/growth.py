"""Grow the list: one step for each class, and then steps split off from those that fit worst, while they pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lunecut.numeric.kernels import Singles
from lunecut.records import Integers
from lunecut.training.auto.planes import Objective, Planes

PATIENCE = 2
MAX_ROUNDS = 16
MAX_WORK = 1.5e8  # weights moved by the refits, which bounds the time whatever the table
ADDED_SHARE, LEAST_ADDED = 1 / 3, 2
TRIED_REMOVALS = 12  # of the steps that decide least; trying all would take time in the square of the length
TURNS = 3  # of a power iteration. The refit does the rest
SPLIT_ANGLE = 1.0  # log odds for each standard deviation along the new direction


@dataclass(frozen=True)
class Growth:
    objective: Objective
    step_cost: float
    """How much a step must lower the loss."""
    max_steps: int
    updates: int
    """Batches in each refit of the whole list."""
    leading_class: int | None
    """A class whose steps must stand before all others."""

    def grow(self, progress: Callable[[float], None]) -> Planes:
        window, first = self.objective.window(), self._one_step_a_class()
        planes = self.objective.fit(first, self.updates * min(len(first), 2), 1.5)
        cost, failures, work = window.loss(planes) + self.step_cost * len(planes), 0, 0.0
        for turn in range(MAX_ROUNDS):
            count = min(max(int(ADDED_SHARE * len(planes)), LEAST_ADDED), self.max_steps - len(planes))
            if not count or failures == PATIENCE or work >= MAX_WORK:
                break
            trial = self._split(window, planes, count)
            work += trial.weights.size * self.updates
            trial, trial_cost = pruned(window, self.objective.fit(trial, self.updates), self.step_cost)
            failures = 0 if trial_cost < cost - self.step_cost / 2 else failures + 1
            if trial_cost < cost:
                planes, cost = trial, trial_cost
            progress(min(max(1 - 0.8**turn, work / MAX_WORK), 1.0))
        return planes

    def _one_step_a_class(self) -> Planes:
        """Each at the log odds of its class among those that remain."""
        sizes = self.objective.targets.sum(axis=1, dtype=np.float64)
        labels = np.argsort(sizes, kind="stable") if len(sizes) == 2 else self._cleanest_first()
        if self.leading_class is not None:
            labels = np.append(self.leading_class, labels[labels != self.leading_class])
        weights = np.zeros((len(labels) - 1, len(self.objective.decay)), np.float32)
        weights[:, -1] = np.log(sizes[labels[:-1]] / np.cumsum(sizes[labels[::-1]])[::-1][1:])
        return Planes(weights, labels)

    def _cleanest_first(self) -> Integers:
        """The classes in the order in which one plane cuts each off most cleanly from those that remain."""
        window = self.objective.window()
        weights, planes = window.targets.sum(axis=0), []
        for target in window.targets:
            start = np.zeros((1, len(window.decay)), np.float32)
            start[0, -1] = np.log(target.sum() / (weights - target).sum())
            alone = replace(window, targets=np.array([weights - target, target]))
            planes.append(alone.fit(Planes(start, np.array([1, 0])), 80, 2.0).weights[0])
        gains = 2 * window.targets - weights
        won, stakes = gains * (np.array(planes) @ window.points.T > 0), gains.clip(0)
        remaining = np.ones_like(weights)
        order: list[int] = []
        for _ in planes:
            coverage = won @ remaining / (stakes @ remaining + 1)
            coverage[order] = -np.inf
            order.append(int(coverage.argmax()))
            remaining = (remaining * (1 - window.targets[order[-1]] / weights).clip(1e-3)).clip(1e-9)
        return np.array(order)

    def _split(self, window: Objective, planes: Planes, count: int) -> Planes:
        """Each new step is a turned copy of an old one, and stands before it.

        It either claims more rows for the same class, or faces the other way and takes rows off for a rival.
        """
        rng, margins = window.rng, window.margins(planes)
        slopes, curvatures = window.read(margins, planes.labels)[1], window.curvatures(margins, planes.labels)
        misfits = np.square(slopes).sum(axis=1, dtype=np.float64) / np.sqrt(curvatures.sum(axis=1)) + 1e-12
        grown = planes
        for step in np.sort(rng.choice(len(planes), count, p=misfits / misfits.sum()))[::-1]:
            label, rivals = planes.labels[step], window.targets @ curvatures[step]
            rivals[label] = -1
            rival = int(rivals.argmax())
            side = 1 if self.leading_class in (label, rival) else int(rng.choice([-1, 1]))
            weights = side * planes.weights[step] + _turn(window, -side * slopes[step], curvatures[step])
            grown = grown.with_step(step, weights, label if side > 0 else rival)
        return grown


def pruned(window: Objective, planes: Planes, step_cost: float) -> tuple[Planes, float]:
    """The list without the steps that do not pay, and its cost. Every class keeps a step, which ranks its rows."""
    margins, kept = window.margins(planes), np.arange(len(planes))

    def cost_of(steps: Integers) -> float:
        fewer = planes.only(steps)
        if len(set(fewer.labels)) < len(set(planes.labels)):
            return np.inf
        return window.loss(fewer, margins[steps]) + step_cost * len(steps)

    doubtful = kept[np.bincount(planes.labels)[planes.labels[:-1]] > 1]
    if len(doubtful) > TRIED_REMOVALS:
        doubtful = doubtful[
            np.argsort(window.curvatures(margins, planes.labels).sum(axis=1)[doubtful])[:TRIED_REMOVALS]
        ]
    cost = cost_of(kept)
    for alone, step in sorted((cost_of(kept[kept != step]), step) for step in doubtful):
        trial = alone if len(kept) == len(planes) or alone == np.inf else cost_of(kept[kept != step])
        if trial >= cost:
            break
        cost, kept = trial, kept[kept != step]
    return planes.only(kept), cost


def _turn(window: Objective, wanted: Singles, curvature: Singles) -> Singles:
    """A direction along which, among the rows near a plane, the far ones on one side want a larger margin."""
    points, shares = window.points, curvature / curvature.sum()
    centre = shares @ points
    direction = window.rng.standard_normal(len(centre), np.float32)
    for turn in range(TURNS + 1):
        direction[-1] = 0
        direction[-1] = -centre @ direction
        along = points @ direction
        spread = np.sqrt(shares @ along**2) + np.float32(1e-20)
        if turn < TURNS:
            pull = wanted * np.tanh(2 * along / spread) + 0.1 * np.abs(wanted).sum() * shares * along / spread
            direction = pull @ points - centre * pull.sum()
    direction *= SPLIT_ANGLE / spread
    direction[-1] -= 0.3 * SPLIT_ANGLE  # a little behind the old step, which keeps most of its rows
    return direction
