"""The linear programme of García-Palomares and Manzanilla-Salazar (2012), for one class S."""

from dataclasses import dataclass

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.learning.training.strict.cuts import Points, largest
from lunecut.learning.training.strict.simplex import NO_KEY, Simplex

TOLERANCE = 1e-6
MAX_ROUNDS = 200
TERMS_AT_ONCE = 256  # a pivot costs the square of the terms in use
# A row's hinge has its index as its key. These are the keys of the others.
MEAN, L1, BOUND = NO_KEY - 1, NO_KEY - 2, NO_KEY - 3


@dataclass(frozen=True)
class Loss:
    """The cost of a row of S at height h: the mean of max(0, level − h) over the levels."""

    levels: tuple[float, ...]
    l1: float = 0.0
    max_weight: float | None = None


class Program:
    """With h = w·x − θ, minimises Σ weight · loss(h) over S, plus l1·‖w‖₁, subject to h ≤ −1 on the other rows.

    All of that is a sum of hinges: a constraint is one that costs more than breaking it could gain. The simplex gets
    only the hinges near their kink. Those of S that fall short are linear there, so their mean stands for them, and
    the rest are left out. Any that then end on the wrong side join, until none does: the result is the optimum of the
    whole programme. The terms of a wide table join in the same way. The next call starts where this one ended.
    """

    def __init__(self, points: Points, own: Mask, loss: Loss, sum_sign: int = 0) -> None:
        """A `sum_sign` of ±1 adds the constraint ±Σw ≥ 1, which rules out w = 0."""
        self.points, self.loss = points, loss
        members, terms = np.flatnonzero(own), points.shape[1]
        self.rows = np.concatenate([np.flatnonzero(~own), np.tile(members, len(loss.levels))])
        self.first_own = len(own) - len(members)
        self.levels = np.concatenate([np.ones(self.first_own), np.repeat(loss.levels, len(members))])
        self.signs = np.where(own[self.rows], 1.0, -1.0)
        self.weights = np.full(len(self.rows), np.nan)
        self.binding = np.ones(len(self.rows), np.bool_)
        self.plane = np.zeros(terms + 1)

        self.simplex = Simplex(terms + 1)
        self.simplex.release(np.array([terms]))  # −θ
        self._release(largest(np.abs(points.total(own - own.mean())), np.arange(terms), TERMS_AT_ONCE))
        if sum_sign:
            self.simplex.add(BOUND, np.append(np.full(terms, sum_sign), 0.0)[None], 1.0)

    def solve(self, row_weights: Floats, guess: Floats | None = None) -> Floats:
        """w, for one weight for each row. A row of weight 0 is absent. `guess` is heights near the answer's."""
        weights = row_weights[self.rows] / len(self.loss.levels)
        present, changed, self.weights = weights > 0, weights != self.weights, weights
        if not (changed & (self.binding | present)).any():
            return self.plane[:-1]  # only rows that did not hold the optimum up have left

        simplex, costs = self.simplex, self._costs()
        batch = 2 * len(simplex.free) + 10  # hinges of each side that join at once. Half as many is no faster.
        self._keep_nearest(present, 2 * batch)
        outside = present.copy()
        outside[simplex.keys[simplex.keys >= 0]] = False
        shortfalls = self._shortfalls(self.points @ self.plane[:-1] + self.plane[-1] if guess is None else guess)
        averaged = outside & (shortfalls > 0) & (self.signs > 0)
        is_cold = guess is not None or simplex.keys.max() < 0
        wrong = np.flatnonzero(outside & is_cold)
        for turn in range(MAX_ROUNDS):
            amounts = np.where(averaged, -shortfalls, shortfalls)
            others, own = np.split(wrong, [wrong.searchsorted(self.first_own)])
            entering = np.append(largest(amounts, others, batch), largest(amounts, own, batch))
            if not turn or averaged[entering].any():
                averaged[entering] = False
                costs[MEAN] = self._replace_mean(np.flatnonzero(averaged))
            outside[entering] = False
            vectors = np.column_stack([self.points[self.rows[entering]], np.ones(len(entering))])
            simplex.add(entering, vectors * self.signs[entering, None], self.levels[entering])
            self.plane, pulls = simplex.minimise(costs[simplex.keys])
            self.binding = averaged.copy()
            self.binding[simplex.keys[(simplex.keys >= 0) & (pulls > 0)]] = True
            shortfalls = self._shortfalls(self.points @ self.plane[:-1] + self.plane[-1])
            wrong = np.flatnonzero(outside & (np.where(averaged, -shortfalls, shortfalls) > TOLERANCE))
            if not len(wrong) and not self._release_pulled(pulls):
                break
        return self.plane[:-1]

    def _costs(self) -> Floats:
        """By key, so the negative keys count from the end."""
        costs = np.append(self.weights, np.zeros(-BOUND))
        total = self.weights[self.first_own :].sum()
        # Breaking a row's constraint by 1 gains no more than lifting all of S by 1. A weight moves h by `extent`.
        costs[: self.first_own] = np.where(costs[: self.first_own] > 0, 2 * total, 0.0)
        costs[L1], costs[BOUND] = self.loss.l1, 4 * (total * self.points.extent + self.loss.l1)
        return costs

    def _shortfalls(self, heights: Floats) -> Floats:
        return np.asarray(self.levels - self.signs * heights[self.rows])

    def _keep_nearest(self, present: Mask, count: int) -> None:
        """Of the rows' hinges, the simplex keeps this many: those that are present and nearest to their kink."""
        keys = self.simplex.keys
        gaps = np.abs(self.simplex.levels - self.simplex.vectors @ self.plane)
        wanted, of_rows = keys <= L1, np.flatnonzero(keys >= 0)
        wanted[largest(-gaps, of_rows[present[keys[of_rows]]], count)] = True
        self.simplex.keep(wanted)

    def _replace_mean(self, hinges: Integers) -> float:
        """Gives the simplex the weighted mean of these hinges of S, and returns their weight."""
        self.simplex.keys[self.simplex.keys == MEAN] = NO_KEY
        if total := float(self.weights[hinges].sum()):
            shares = self.weights[hinges] / total
            mean = self.points.total(np.bincount(self.rows[hinges], shares, self.points.shape[0]))
            self.simplex.add(MEAN, np.append(mean, 1.0)[None], shares @ self.levels[hinges])
        return total

    def _release_pulled(self, pulls: Floats) -> bool:
        """Whether any term that was held at 0 would lower the cost. Those that would most are let in."""
        if len(self.simplex.free) == len(self.plane):
            return False
        gains = np.abs(pulls @ self.simplex.vectors) - self.loss.l1
        gains[self.simplex.free] = 0
        if len(terms := largest(gains, np.flatnonzero(gains > TOLERANCE), TERMS_AT_ONCE)):
            self._release(terms)
        return bool(len(terms))

    def _release(self, terms: Integers) -> None:
        self.simplex.release(terms)
        axes = self.simplex.axes(terms)
        if self.loss.l1:
            self.simplex.add(L1, np.vstack([axes, -axes]), 0.0)
        if self.loss.max_weight is not None:
            self.simplex.add(BOUND, np.vstack([axes, -axes]), -self.loss.max_weight)
