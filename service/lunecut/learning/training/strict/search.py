"""The search for one class's hyperplane, cycle after cycle."""

from functools import cached_property

import numpy as np

from lunecut.core.options.strict import StrictOptions
from lunecut.core.records import Floats, Mask
from lunecut.learning.training.strict.cuts import Cut, Points, best_cut, cut_along, largest
from lunecut.learning.training.strict.program import Loss, Program

# The cross-entropy log(1 + e^−h) has slope −σ(−h), so it is a mean of hinges at the logistic distribution's quantiles.
_QUANTILES = (np.arange(5) + 0.5) / 5
ENTROPY_LEVELS = tuple(np.log(_QUANTILES / (1 - _QUANTILES)))
SEEDS = 32  # outermost rows that are tried as a corner
WIDENINGS = 4
THINNING_WEIGHT = 1e6  # so heavy that no claimed row is given up for a smaller weight


class Search:
    def __init__(self, points: Points, own: Mask, options: StrictOptions) -> None:
        self.points, self.own = points, own
        levels = ENTROPY_LEVELS if options.objective == "entropy" else (1.0,)
        self.loss = Loss(levels, options.l1, options.max_weight)
        self.untaken: Cut | None = None
        self.age = 0

    @cached_property
    def whole(self) -> Program:
        return Program(self.points, self.own, self.loss)

    @cached_property
    def forced(self) -> list[Program]:
        return [Program(self.points, self.own, self.loss, sign) for sign in (1, -1)]

    @cached_property
    def local(self) -> Program:
        return Program(self.points, self.own, Loss((1.0,)))

    def optimum(self, weights: Floats) -> Cut | None:
        """The programme's hyperplane for the rows of positive weight, if it claims any."""
        return self._cut(self.whole.solve(weights), weights)

    def fallback(self, weights: Floats, patience: int = 0) -> Cut | None:
        """For when w = 0 is optimal, as it is once the class's mean lies in the hull of the other rows.

        A hyperplane that was not taken stays pure, so its direction serves for up to `patience` more calls.
        """
        if self.untaken and self.age < patience and weights[self.untaken.claimed].all():
            self.age += 1
            self.untaken = self._cut(self.untaken.weights, weights)
        else:
            self.age = 0
            self.untaken = self._new_fallback(weights)
        return self.untaken

    def _new_fallback(self, weights: Floats) -> Cut | None:
        cuts = [*(self._cut(program.solve(weights), weights) for program in self.forced), self._corner(weights)]
        if not self.loss.l1:
            return best_cut(*cuts)
        # These do not come from the priced programme, so charge them for their weights here.
        found = [cut for cut in (self._thinned(best_cut(*cuts), weights), self._along_an_axis(weights)) if cut]
        return max(found, key=lambda cut: cut.size - self.loss.l1 * np.count_nonzero(cut.weights), default=None)

    def _thinned(self, cut: Cut | None, weights: Floats) -> Cut | None:
        """The hyperplane of least ‖w‖₁ that claims the same rows."""
        if cut is None:
            return None
        kept = np.where(self.own, 0.0, weights)
        kept[cut.claimed] = THINNING_WEIGHT
        program = Program(self.points, self.own, Loss((1.0,), l1=1.0))
        return best_cut(self._cut(program.solve(kept, self.points @ cut.weights + cut.bias), weights), cut)

    def _along_an_axis(self, weights: Floats) -> Cut | None:
        own, others = self.points[self.own], self.points[~self.own & (weights > 0)]
        beyond = np.stack([own > others.max(axis=0), own < others.min(axis=0)])
        side, axis = divmod(int((weights[self.own] @ beyond).argmax()), own.shape[1])
        return self._cut(np.where(np.arange(own.shape[1]) == axis, 1.0 - 2 * side, 0.0), weights)

    def _corner(self, weights: Floats) -> Cut | None:
        """Cuts off the most promising of the class's outermost rows, then widens the cut while it claims more."""
        own, others = self.own & (weights > 0), ~self.own & (weights > 0)
        seeds, mean = self.points.outermost(weights > 0, own, SEEDS)
        directions = self.points[seeds] - mean
        heights = self.points @ directions.T
        clearance = heights[own] - heights[others].max(axis=0)
        direction = directions[np.lexsort([clearance.max(axis=0), weights[own] @ (clearance > 0)])[-1]]
        best = self._cut(direction, weights)
        for _ in range(WIDENINGS):
            wider = self._widened(direction, best, weights)
            if wider is None or best_cut(best, wider) is best:
                break
            best, direction = wider, wider.weights
        return best

    def _widened(self, direction: Floats, cut: Cut | None, weights: Floats) -> Cut | None:
        """Solves the programme for the claimed rows and, with less and less weight, those next in line."""
        heights = self.points @ direction
        count = len(cut.claimed) if cut else 1
        front = largest(heights, np.flatnonzero(self.own & (weights > 0)), 2 * count + 2 * len(direction))
        local = np.where(self.own, 0.0, weights)
        ranks = np.arange(1, len(front) + 1)
        local[front] = weights[front] * np.where(ranks <= count, 1.0, (count / ranks / 2) ** 2)
        return self._cut(self.local.solve(local, heights - heights[front[count - 1]]), weights)

    def _cut(self, direction: Floats, weights: Floats) -> Cut | None:
        return cut_along(direction, self.points, self.own, weights)
