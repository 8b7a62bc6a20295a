"""Grow the list: cut off one class at a time, then add steps where it errs, for as long as they pay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lunecut.model.walk import first_claims
from lunecut.records import Floats, Integers
from lunecut.training.auto.planes import Objective, Planes
from lunecut.training.auto.soft import BATCH, Singles

CUT_UPDATES = 80
CUT_ROWS = 16 * BATCH
CUT_BALANCE = 0.25
PROPOSALS = 3
PATIENCE = 3
MAX_ROUNDS = 30
ADDED_SHARE = 0.25
ANY_PLACE = 0.3


@dataclass(frozen=True)
class Proposal:
    place: int
    label: int
    weights: Singles
    gains: Singles
    """What each row gains by the step: 0 where it is not claimed."""


class Growth:
    def __init__(
        self, objective: Objective, step_cost: float, max_steps: int, updates: int, rng: np.random.Generator
    ) -> None:
        """A step must lower the loss by `step_cost`. Each round refits all the steps with `updates` batches."""
        self.objective, self.step_cost, self.max_steps, self.updates = objective, step_cost, max_steps, updates
        self.rng = rng
        self.rows = np.arange(len(objective.points))
        self.best_labels, self.best_targets = objective.targets.argmax(axis=0), objective.targets.max(axis=0)

    def grow(self, work: float, progress: Callable[[float], None]) -> Planes:
        """Stops early once the refits have moved `work` weights, which bounds the time whatever the table."""
        planes, cost = self._pruned(self.objective.fit(self._one_step_a_class(), 2 * self.updates))
        failures, spent = 0, 0.0
        for turn in range(MAX_ROUNDS):
            if failures >= PATIENCE or spent >= work:
                break
            # A full list gives up its least step, in case a new one does better.
            trial = planes.without(self._by_worth(planes)[:1]) if len(planes) == self.max_steps else planes
            wanted = min(int(ADDED_SHARE * len(trial) / (1 + failures)) + 1, self.max_steps - len(trial))
            trial, trial_cost = self._pruned(self.objective.fit(self._extended(trial, wanted), self.updates))
            failures = 0 if trial_cost < cost - wanted * self.step_cost / 4 else failures + 1
            if trial_cost < cost:
                planes, cost = trial, trial_cost
            spent += trial.weights.size * self.updates
            progress(min(max(1 - 0.85**turn, spent / work), 1.0))
        return planes

    def _one_step_a_class(self) -> Planes:
        """The classes in the order in which they cut off most cleanly from those that remain."""
        targets = self.objective.targets
        weights, masses = targets.sum(axis=0), targets.sum(axis=1)
        left = np.argsort(-masses, kind="stable")[: self.max_steps + 1]
        if len(left) == 2:
            plane = self._cut(targets[left[1]], weights - targets[left[1]])
            return Planes(plane[None], left[::-1].copy())
        planes = np.array([self._cut(targets[label], weights - targets[label]) for label in left])
        gains = (2 * targets[left] - weights) * (planes @ self.objective.points.T > 0)
        stakes = (2 * targets[left] - weights).clip(0)
        remaining = np.ones_like(weights)
        order: list[int] = []
        for _ in left:
            coverage = gains @ remaining / (stakes @ remaining + 1)
            coverage[order] = -np.inf
            order.append(int(coverage.argmax()))
            remaining *= 1 - targets[left[order[-1]]] / weights
        return Planes(planes[order[:-1]], left[order])

    def _extended(self, planes: Planes, wanted: int) -> Planes:
        """The list with the best of some new steps, each proposed for a row that it gets wrong."""
        claims = self.objective.claims(planes)
        earned = self.objective.targets[planes.labels[claims], self.rows]
        regrets = (self.best_targets - earned).astype(np.float64)
        if not regrets.any():
            return planes
        seeds = self.rng.choice(len(regrets), PROPOSALS + 2 * wanted - 1, p=regrets / regrets.sum())
        proposals = [self._propose(seed, claims, earned) for seed in seeds]
        gains = np.array([proposal.gains for proposal in proposals])
        chosen: list[int] = []
        for _ in range(wanted):
            totals = gains.sum(axis=1)
            totals[chosen] = -np.inf
            chosen.append(int(totals.argmax()))
            gains[:, gains[chosen[-1]] > 0] = 0
        for proposal in sorted((proposals[index] for index in chosen), key=lambda proposal: -proposal.place):
            planes = planes.with_step(proposal.place, proposal.weights, proposal.label)
        return planes

    def _propose(self, seed: int, claims: Integers, earned: Singles) -> Proposal:
        """A step for the seed's class, aimed at the rows near it that the same step gets wrong."""
        points, label = self.objective.points, int(self.best_labels[seed])
        place = 0 if self.rng.random() < ANY_PLACE else int(claims[seed])
        gains = (self.objective.targets[label] - earned) * (claims >= place)
        alike = np.flatnonzero((gains > 0) & (claims == claims[seed]))
        nearest = np.argsort(np.square(points[alike] - points[seed]).sum(axis=1), kind="stable")
        aimed = alike[nearest[: int(self.rng.uniform(0.25, 1) * len(alike)) + 1]]
        wanted = np.zeros_like(gains)
        wanted[aimed] = gains[aimed]
        weights = self._cut(wanted, (-gains).clip(0), gains)
        return Proposal(place, label, weights, gains * (points @ weights > 0))

    def _cut(self, wanted: Singles, unwanted: Singles, gains: Singles | None = None) -> Singles:
        """A plane that claims the wanted weight and not the unwanted, placed where its rows gain the most."""
        points = self.objective.points
        inside = int(CUT_BALANCE * CUT_ROWS)
        order = self.rng.permutation(CUT_ROWS)
        rows = np.append(_spread(wanted, inside), _spread(unwanted, CUT_ROWS - inside))[order]
        targets = np.array([order < inside, order >= inside], np.float32) * np.sqrt(wanted.mean() + np.float32(1e-6))
        start = Planes(np.zeros((1, points.shape[1]), np.float32), np.arange(2))
        plane: Singles = Objective(points[rows], targets, self.objective.decay).fit(start, CUT_UPDATES).weights[0]
        margins = points @ plane
        ranked = np.argsort(-margins)
        plane[-1] -= margins[ranked[np.cumsum((wanted - unwanted if gains is None else gains)[ranked]).argmax()]]
        return plane

    def _pruned(self, planes: Planes) -> tuple[Planes, float]:
        """The list without the steps that do not pay, and its loss with the cost of the rest."""
        loss, refusals = self.objective.loss(planes), 0
        kept, doubtful = np.arange(len(planes)), self._by_worth(planes)
        for step in doubtful:
            if refusals == PATIENCE or len(planes) == 1:
                break
            trial = planes.without(np.flatnonzero(kept == step))
            if (trial_loss := self.objective.loss(trial)) < loss + self.step_cost:
                planes, loss, kept = trial, trial_loss, kept[kept != step]
            else:
                refusals += 1
        return planes, loss + self.step_cost * len(planes)

    def _by_worth(self, planes: Planes) -> Integers:
        """The steps, from the one whose rows would lose least by going on to the next that claims them."""
        margins: Floats = self.objective.margins(planes)  # type: ignore[assignment]
        first = first_claims(margins)
        claimed = np.flatnonzero(first < len(planes))
        margins[first[claimed], claimed] = -1
        targets, labels = self.objective.targets, planes.labels
        losses = targets[labels[first], self.rows] - targets[labels[first_claims(margins)], self.rows]
        return np.argsort(np.bincount(first, losses, len(labels))[:-1], kind="stable")


def _spread(weights: Singles, count: int) -> Integers:
    """`count` rows, each about as often as its weight asks."""
    ends = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(ends[:-1], (np.arange(count) + 0.5) * (ends[-1] / count))
