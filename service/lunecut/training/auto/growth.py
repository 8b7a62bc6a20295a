"""Grow the list: cut off one class at a time, then add steps where it errs, for as long as they pay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lunecut.model.walk import first_claims
from lunecut.records import Floats
from lunecut.training.auto.cuts import Cutter
from lunecut.training.auto.planes import Objective, Planes

PATIENCE = 3
MAX_ROUNDS = 30
MAX_WORK = 1e8  # weights moved by the refits, which bounds the time whatever the table
ADDED_SHARE = 0.3
WINDOW_ROWS = 16_384
FIRST_PACE = 2.0


@dataclass(frozen=True)
class Growth:
    objective: Objective
    step_cost: float
    """How much a step must lower the loss."""
    luck: float
    """The share of the loss that a step removes by fitting chance, which it must also make up."""
    max_steps: int
    updates: int
    """Batches in each refit of the whole list."""
    rng: np.random.Generator

    def grow(self, progress: Callable[[float], None]) -> Planes:
        first = Cutter(self.objective, self.rng).one_step_a_class(self.max_steps)
        planes, cost = self._pruned(self.objective.fit(first, 2 * self.updates, FIRST_PACE))
        failures, work = 0, 0.0
        for turn in range(MAX_ROUNDS):
            if failures == PATIENCE or work >= MAX_WORK:
                break
            # A full list gives up its least step, in case a new one does better.
            trial = planes if len(planes) < self.max_steps else planes.only(np.sort(self._worths(planes).argsort()[1:]))
            count = min(int(ADDED_SHARE * len(trial) / (1 + failures)) + 1, self.max_steps - len(trial))
            trial = Cutter(self._window(), self.rng).extended(trial, count)
            work += trial.weights.size * self.updates
            trial, trial_cost = self._pruned(self.objective.fit(trial, self.updates))
            failures = 0 if trial_cost < cost - count * self.step_cost / 4 else failures + 1
            if trial_cost < cost:
                planes, cost = trial, trial_cost
            progress(min(max(1 - 0.85**turn, work / MAX_WORK), 1.0))
        return self.objective.fit(planes, 2 * self.updates)

    def _window(self) -> Objective:
        """Some of the rows: enough to aim a new step."""
        start = self.rng.integers(max(len(self.objective.points) - WINDOW_ROWS, 0) + 1)
        rows = slice(start, start + WINDOW_ROWS)
        return Objective(self.objective.points[rows], self.objective.targets[:, rows], self.objective.decay)

    def _cost(self, planes: Planes) -> float:
        return self.objective.loss(planes) * (1 + self.luck * len(planes)) + self.step_cost * len(planes)

    def _pruned(self, planes: Planes) -> tuple[Planes, float]:
        """The list without the steps that do not pay, and its cost. The least are tried first, several at a time."""
        cost, worths = self._cost(planes), self._worths(planes)
        doubtful, kept = np.argsort(worths, kind="stable"), np.arange(len(planes))
        count, refusals = max(int((worths < self.step_cost).sum()) // 2, 1), 0
        while len(doubtful) and refusals < PATIENCE and len(kept) > count:
            fewer = np.setdiff1d(kept, doubtful[:count])
            if (trial_cost := self._cost(planes.only(fewer))) < cost:
                kept, cost, doubtful = fewer, trial_cost, doubtful[count:]
            elif count == 1:
                doubtful, refusals = doubtful[1:], refusals + 1
            count = max(count // 2, 1)
        return planes.only(kept), cost

    def _worths(self, planes: Planes) -> Floats:
        """The accuracy that each step's rows would lose by going on to the next step that claims them."""
        window = self._window()
        margins, rows = window.margins(planes), np.arange(len(window.points))
        first = first_claims(margins)  # type: ignore[arg-type]
        margins[first[first < len(planes)], first < len(planes)] = -1
        second = first_claims(margins)  # type: ignore[arg-type]
        losses = window.targets[planes.labels[first], rows] - window.targets[planes.labels[second], rows]
        return np.bincount(first, losses, len(planes) + 1)[:-1] / len(rows)
