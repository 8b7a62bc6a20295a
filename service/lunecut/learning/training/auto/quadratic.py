"""A quadratic model of the loss around one card, which prices each way of simplifying it.

Every way sets a weight to 0 or two alike, and the other weights then make up for it as well as they can (Hassibi and
Stork's optimal brain surgeon, 1993).
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular
from scipy.optimize import nnls

from lunecut.core.records import Floats, Integers
from lunecut.learning.training.auto.design import Design, Table
from lunecut.learning.training.auto.objective import Root
from lunecut.learning.training.auto.prices import TURN

WIDE_NUMBERS = 6  # about as many groups as a wide table is rounded to


class Quadratic:
    """It counts only the card's own columns, from 1. Place 0 stands for all the others, and its weight is always 0."""

    def __init__(self, design: Design, weights: Floats, ties: Integers, root: Root) -> None:
        self.columns = np.append(-1, root.columns)
        self.places = np.zeros(design.size, np.intp)
        self.places[root.columns] = np.arange(1, len(self.columns))
        self.weights, self.ties = np.append(0, weights[root.columns]), np.append(0, self.places[ties[root.columns]])
        self.covariance = np.pad(root.directions @ root.directions.T, (1, 0))
        self.units = np.append(1, 1 / design.widths[root.columns])
        """Times these, the weights of ramps are their slopes."""
        self.tables = [table for table in design.tables if self.places[table.columns].any()]
        self.spent = 0.0
        """What the loss should have risen by so far."""

    def card(self) -> tuple[Floats, Integers]:
        """The weights and the ties, over all the design's columns."""
        return np.where(self.ties > 0, self.weights, 0)[self.places], self.columns[self.ties][self.places]

    def numbers(self, table: Table) -> int:
        """How many a reader has to take in."""
        if not (ties := self.ties[self.places[table.columns]]).any():
            return 0
        if table.input.kind == "number":
            knots = np.count_nonzero(np.diff(ties[: table.basis.levels], prepend=0, append=0))
            return int(knots) + len(table.codes)
        # A line that lists many categories takes long to read, and chance has many ways to group them.
        return max(len(np.unique(ties[ties > 0])), table.basis.levels // 3) if table.wide is None else WIDE_NUMBERS

    def worth(self, table: Table) -> float:
        """What the loss would rise by without it."""
        return self._worth(self._free(table.columns))

    def drop(self, table: Table) -> None:
        self._zero(self._free(table.columns))

    def join(self, price: float) -> None:
        """Drop the knots, and join the categories, that are worth less than this."""
        pairs = np.concatenate([np.zeros((0, 2), np.intp), *map(self._neighbours, self.tables)])
        while len(pairs := pairs[self.ties[pairs[:, 0]] != self.ties[pairs[:, 1]]]):
            if not self._join_cheapest(pairs, price):
                return

    def hold(self, table: Table, direction: int) -> None:
        """Make a curve rise, if `direction` is 1, or fall, if it is −1, by the least change."""
        if (self.weights[free := self._free(table.levels)] * direction < 0).any():
            self._zero(free[self._shaped(free, np.full(len(free), direction))[1] == 0])

    def straighten(self, table: Table, price: float) -> None:
        """Level a curve's turns, the cheapest first. One turn costs two knots at `price`, and any further one more."""

        def cost(signs: Integers) -> float:
            turns = int(np.count_nonzero(np.diff(signs)))
            return 2 * price * min(turns, 1) + (price + TURN) * max(turns - 1, 0)

        while len(set(signs := np.where(self.weights[free := self._free(table.levels)] > 0, 1, -1))) > 1:
            runs = np.cumsum(np.diff(signs, prepend=signs[0]) != 0)
            options = [np.where(runs == run, -signs, signs) for run in range(runs[-1] + 1)]
            shaped = [self._shaped(free, option) for option in options]
            totals = [loss + cost(option) for (loss, _), option in zip(shaped, options, strict=True)]
            loss, sizes = shaped[np.argmin(totals)]
            if min(totals) >= cost(signs) or sizes.all():
                return
            # A level stretch inside a curve keeps both its knots, so it may be better to run straight through it.
            pairs = [(free[at], free[at + way]) for at in np.flatnonzero(sizes[1:-1] == 0) + 1 for way in (-1, 1)]
            if not pairs or not self._join_cheapest(np.array(pairs), loss + 2 * price):
                self._zero(free[sizes == 0])

    def _join_cheapest(self, pairs: Integers, price: float) -> bool:
        """Set one of these (pairs, 2) of weights alike, if that costs less than the price."""
        (first, second), covariance = pairs.T, self.covariance
        one, other = self.units[first], self.units[second]
        gaps = self.weights[first] * one - self.weights[second] * other
        variances = covariance[first, first] * one**2 + covariance[second, second] * other**2
        variances = (variances - 2 * covariance[first, second] * one * other).clip(1e-300)
        if (costs := gaps**2 / variances / 2)[pair := costs.argmin()] > price:
            return False
        self.spent += costs[pair]
        way = covariance[first[pair]] * one[pair] - covariance[second[pair]] * other[pair]
        self.weights -= way * (gaps[pair] / variances[pair])
        covariance -= np.outer(way, way / variances[pair])
        kept, gone = sorted(self.ties[pairs[pair]])
        self.ties[self.ties == gone] = kept
        return True

    def _shaped(self, free: Integers, signs: Integers) -> tuple[float, Floats]:
        """The least rise in the loss that gives these weights these signs, and their sizes then."""
        root = cholesky(self.covariance[free[:, None], free], lower=True)
        whitening = solve_triangular(root, np.eye(len(free)), lower=True)
        sizes, miss = nnls(whitening * signs, whitening @ self.weights[free])
        return miss**2 / 2, sizes

    def _neighbours(self, table: Table) -> Integers:
        """(pairs, 2): the weights that may be set alike. A curve is level beyond its ends, and a code always stays."""
        levels = self.places[table.levels]
        if table.wide is not None:
            pairs = [(place, 0) for place in levels]
        else:
            line = (
                np.pad(levels, 1) if table.input.kind == "number" else levels[self.weights[levels].argsort(stable=True)]
            )
            pairs = list(pairwise(line))
        if table.input.has_gaps:
            pairs.append((self.places[table.start + table.basis.levels], 0))
        return np.array(pairs, np.intp).reshape(-1, 2)

    def _free(self, columns: Integers) -> Integers:
        """The place of one of each set of these columns that are tied together."""
        places = self.places[columns]
        return np.asarray(places[(self.ties[places] == places) & (places > 0)])

    def _worth(self, free: Integers) -> float:
        return float(self.weights[free] @ np.linalg.solve(self.covariance[free[:, None], free], self.weights[free]) / 2)

    def _zero(self, free: Integers) -> None:
        self.spent += self._worth(free)
        making_up = np.linalg.solve(self.covariance[free[:, None], free], self.covariance[free])
        self.weights -= self.weights[free] @ making_up
        blas.dgemm(-1.0, making_up.T, self.covariance[free], 1.0, self.covariance.T, overwrite_c=True)  # in place
        self.ties[np.isin(self.ties, free)] = 0
