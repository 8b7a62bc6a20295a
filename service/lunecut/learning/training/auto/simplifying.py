"""Keep only the tables, knots, groups and turns that pay, and refit what is left until nothing more changes."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lunecut.learning.training.auto import growth
from lunecut.learning.training.auto.design import Table
from lunecut.learning.training.auto.objective import Cards, Objective
from lunecut.learning.training.auto.prices import Prices
from lunecut.learning.training.auto.quadratic import Quadratic

SOFTNESS = 0.3  # log odds, at which the rounded corners move a probability by 0.02 at the most
TOLERANCE = 1e-2  # of a number's price
MAX_ROUNDS = 4  # further ones drop a knot or two
FAR_ROWS = 0.1  # of the mean curvature is given to every row, so that what keeps a row far from a card is not free
SURPRISE = 5  # times the loss that was foreseen, past which a round is done again with that much more for far rows
PRIOR = 0.1  # of its precision. It would pay for two like columns where the rows ask for one


@dataclass(frozen=True)
class Simplifier:
    objective: Objective
    prices: Prices
    max_tables: int | None
    monotone: int | None
    directions: Mapping[int, int]
    """For some features, 1 if the probability of the class `monotone` must rise with them, and −1 if it must fall."""
    straightens: bool = True
    """Whether the other curves lose the turns that do not pay."""

    def simplified(self, cards: Cards) -> Cards:
        loss, turn, far_rows = self.objective.loss(cards, SOFTNESS), 0, FAR_ROWS
        while turn < MAX_ROUNDS:
            quadratics = self._quadratics(cards, SOFTNESS if turn else growth.SOFTNESS, far_rows)
            self._simplify(cards, quadratics, is_first=not turn)
            simpler = _cards_of(cards, quadratics)
            if turn > 1 and (simpler.ties == cards.ties).all():
                break
            simpler, new_loss = self.objective.fit(simpler, SOFTNESS, 10 * TOLERANCE * self.prices.number)
            # Where classes part cleanly the loss is flat until a table is nearly gone, and then the quadratics mislead.
            if new_loss - loss > SURPRISE * sum(each.spent for each in quadratics) + self.prices.step:
                far_rows *= SURPRISE
            else:
                cards, loss, turn = simpler, new_loss, turn + 1
        return self.shaped(self.refitted(self.objective, cards))

    def refitted(self, objective: Objective, cards: Cards) -> Cards:
        return objective.fit(cards, SOFTNESS, TOLERANCE * self.prices.number)[0]

    def shaped(self, cards: Cards) -> Cards:
        """With every curve in shape, which a fit may undo. To shape one moves the others, so it takes rounds."""
        quadratics = self._quadratics(cards, SOFTNESS, FAR_ROWS)
        while True:
            self._shape(cards, quadratics)
            before, cards = cards, _cards_of(cards, quadratics)
            if (before.ties == cards.ties).all():
                return cards

    def _quadratics(self, cards: Cards, softness: float, far_rows: float) -> list[Quadratic]:
        curvatures = self.objective.curvatures(cards, softness)
        roots = self.objective.roots(
            cards, curvatures + far_rows * (curvatures.mean(axis=1, keepdims=True) + 1e-6), PRIOR
        )
        return [Quadratic(self.objective.design, *card) for card in zip(cards.weights, cards.ties, roots, strict=True)]

    def _simplify(self, cards: Cards, quadratics: list[Quadratic], is_first: bool) -> None:
        """The quadratics hold only for small moves, so the first round takes only the tables that are plainly idle."""
        self._thin(quadratics, 0.5 if is_first else 1.0, is_joined=False)
        if is_first:
            return
        for quadratic in quadratics:
            quadratic.join(self.prices.number)
        self._shape(cards, quadratics)
        for quadratic in quadratics:
            quadratic.join(self.prices.number)
        self._thin(quadratics, 1.0, is_joined=True)

    def _shape(self, cards: Cards, quadratics: list[Quadratic]) -> None:
        reading = cards.reading
        for label, quadratic in zip(reading.labels.tolist(), quadratics, strict=True):
            # A class that stands apart feels no other class's steps, since its own come first.
            sign = 1 if label == self.monotone else -1 if reading.apart is None else 0
            for table in quadratic.tables:
                if table.input.kind != "number":
                    continue
                if direction := sign * self.directions.get(table.input.feature, 0):
                    quadratic.hold(table, direction)
                elif self.straightens:
                    quadratic.straighten(table, self.prices.number)

    def _thin(self, quadratics: list[Quadratic], share: float, is_joined: bool) -> None:
        """Drop the tables that gain less than this share of their price, the worst first, and any past the budget.

        Until its knots are joined, a table is priced as a straight line.
        """
        tables: list[tuple[Quadratic, Table]] = [
            (q, table) for q in quadratics for table in q.tables if q.numbers(table)
        ]
        budget = np.inf if self.max_tables is None or share < 1 else self.max_tables

        def entry(index: int) -> tuple[float, int]:
            quadratic, table = tables[index]
            price = self.prices.table + self.prices.number * (quadratic.numbers(table) if is_joined else 2)
            # Of tables that stand in for one another and so are all but free, the last goes first: chance has no say.
            return max(quadratic.worth(table) / price, share / 2), -index

        heapq.heapify(heap := [entry(index) for index in range(len(tables))])
        while heap and (heap[0][0] < share or len(heap) > budget):
            fresh = entry(index := -heapq.heappop(heap)[1])  # others have gone since it was priced
            if (fresh[0] < share or len(heap) >= budget) and (not heap or fresh <= heap[0]):
                tables[index][0].drop(tables[index][1])
            else:
                heapq.heappush(heap, fresh)


def _cards_of(cards: Cards, quadratics: list[Quadratic]) -> Cards:
    weights, ties = zip(*(quadratic.card() for quadratic in quadratics), strict=True)
    return replace(cards, weights=np.array(weights), ties=np.array(ties))
