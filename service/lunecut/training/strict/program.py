"""The linear programme of García-Palomares and Manzanilla-Salazar (2012), for one class S."""

from dataclasses import dataclass

import numpy as np

from lunecut.records import Floats, Integers, Mask
from lunecut.training.strict.solver import OPTIMAL, add_columns, add_rows, largest, new_solver

TOLERANCE = 1e-6
MAX_ROUNDS = 200


@dataclass(frozen=True)
class Loss:
    """The cost of a row of S at height h: the mean of max(0, level − h) over the levels."""

    levels: tuple[float, ...]
    l1: float = 0.0
    max_weight: float | None = None


class Program:
    """With h = w·x − θ, minimises Σ weight · loss(h) over S, plus l1·‖w‖₁, subject to h ≤ −1 on the other rows.

    HiGHS gets the dual, which has one row for each term and one column for each hinge (a row of S with a level, or
    another row). Only the hinges near their kink have columns. Those of S that fall short of it are linear there,
    so they share one column, and the rest are left out. Any that then end on the wrong side get columns of their
    own, until none does: the result is the optimum of the whole programme. The basis is kept for the next call.
    """

    def __init__(self, points: Floats, own: Mask, loss: Loss, sum_sign: int = 0) -> None:
        """A `sum_sign` of ±1 adds the constraint ±Σw ≥ 1, which rules out w = 0."""
        self.points, self.loss = points, loss
        members = np.flatnonzero(own)
        self.rows = np.concatenate([np.flatnonzero(~own), np.tile(members, len(loss.levels))])
        self.first_own = len(points) - len(members)
        self.levels = np.concatenate([np.ones(self.first_own), np.repeat(loss.levels, len(members))])
        self.signs = np.where(own[self.rows], 1.0, -1.0)
        self.pool: Integers = np.empty(0, np.intp)
        self.caps = np.full(len(self.rows), np.nan)
        self.binding = np.ones(len(self.rows), np.bool_)
        self.plane = np.zeros(points.shape[1] + 1)

        terms = points.shape[1]
        self.solver = new_solver(presolve="off", simplex_scale_strategy=0, simplex_dual_edge_weight_strategy=1)
        slack = np.append(np.full(terms, loss.l1), 0.0)
        add_rows(self.solver, -slack, slack, np.empty((terms + 1, 0)))
        self._add([0.0], [1.0], np.zeros((1, terms + 1)))  # the shared column
        if sum_sign:
            self._add([1.0], [np.inf], np.append(np.full(terms, sum_sign), 0.0)[None])
        if loss.max_weight is not None:
            axes = np.eye(terms, terms + 1)
            self._add([-loss.max_weight] * 2 * terms, [np.inf] * 2 * terms, np.vstack([axes, -axes]))
        self.first_hinge = self.solver.getNumCol()

    def solve(self, weights: Floats, guess: Floats | None = None) -> Floats:
        """w, for one weight for each row. A row of weight 0 is absent. `guess` is heights near the answer's."""
        caps = weights[self.rows] / len(self.loss.levels)
        caps[: self.first_own] = np.where(caps[: self.first_own] > 0, np.inf, 0.0)
        present = caps > 0
        changed = caps != self.caps
        self.caps = caps
        if not (changed & (self.binding | present)).any():
            return self.plane[:-1]  # only rows that did not hold the optimum up have left

        batch = 2 * len(self.plane) + 10
        shortfall = self._shortfall(self.points @ self.plane[:-1] + self.plane[-1] if guess is None else guess)
        self._trim(present, batch)
        outside = present.copy()
        outside[self.pool] = False
        shared = outside & (shortfall > 0) & (self.signs > 0)
        wrong = np.flatnonzero(outside[: self.first_own]) if guess is not None or not len(self.pool) else self.pool[:0]
        shared_changed = True
        for _ in range(MAX_ROUNDS):
            entering = self._most_wrong(np.where(shared, -shortfall, shortfall), wrong, batch)
            if shared_changed or shared[entering].any():
                shared[entering] = False
                self._share(np.flatnonzero(shared))
            shared_changed = outside[entering] = False
            self.pool = np.append(self.pool, entering)
            self._add(self.levels[entering], caps[entering], self._vectors(entering))
            self.solver.run()
            if self.solver.getModelStatus() != OPTIMAL:
                self.solver.clearSolver()  # the caller checks any plane against the rows, so the last one will do
                break
            self.plane = -np.array(self.solver.getSolution().row_dual)
            shortfall = self._shortfall(self.points @ self.plane[:-1] + self.plane[-1])
            wrong = np.flatnonzero(outside & (np.where(shared, -shortfall, shortfall) > TOLERANCE))
            if not len(wrong):
                break
        self.binding = shared
        self.binding[self.pool] = np.array(self.solver.getSolution().col_value)[self.first_hinge :] > 0
        return self.plane[:-1]

    def _shortfall(self, heights: Floats) -> Floats:
        return np.asarray(self.levels - self.signs * heights[self.rows])

    def _most_wrong(self, amounts: Floats, wrong: Integers, count: int) -> Integers:
        others, own = np.split(wrong, [wrong.searchsorted(self.first_own)])
        return np.append(largest(amounts, others, count), largest(amounts, own, count))

    def _trim(self, present: Mask, batch: int) -> None:
        """Drops the columns that are absent or far from their kink, and brings the bounds of the rest up to date."""
        if not len(self.pool):
            return
        costs = np.abs(np.array(self.solver.getSolution().col_dual)[self.first_hinge :])
        basic = self.solver.getBasicVariables()[1]
        keep = np.zeros(len(self.pool), np.bool_)
        keep[largest(-costs, np.flatnonzero(present[self.pool]), 2 * batch)] = True
        keep[basic[basic >= self.first_hinge] - self.first_hinge] = True
        leaving = np.flatnonzero(~keep) + self.first_hinge
        self.solver.deleteCols(len(leaving), leaving.astype(np.int32))
        self.pool = self.pool[keep]
        columns = np.arange(len(self.pool), dtype=np.int32) + self.first_hinge
        self.solver.changeColsBounds(len(columns), columns, np.zeros(len(columns)), self.caps[self.pool])

    def _share(self, hinges: Integers) -> None:
        """Makes the first column the weighted mean of these hinges of S."""
        total = self.caps[hinges].sum()
        shares = self.caps[hinges] / (total or 1.0)
        mean = np.bincount(self.rows[hinges], shares, len(self.points)) @ self.points
        for place, entry in enumerate([*mean.tolist(), 1.0]):
            self.solver.changeCoeff(place, 0, entry)
        self.solver.changeColCost(0, -float(shares @ self.levels[hinges]))
        self.solver.changeColBounds(0, 0.0, total)

    def _vectors(self, hinges: Integers) -> Floats:
        return np.column_stack([self.points[self.rows[hinges]], np.ones(len(hinges))]) * self.signs[hinges, None]

    def _add(self, gains: Floats | list[float], caps: Floats | list[float], columns: Floats) -> None:
        add_columns(self.solver, -np.asarray(gains), np.zeros(len(columns)), np.asarray(caps), columns)
