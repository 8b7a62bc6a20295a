"""By how many nats each part of a list must lower the loss to stay.

A price has two parts. Reading grows with the rows that are in doubt, so it asks for an effect of a certain size,
however long the table. Luck is what the rows' own labels would gain by chance, which no new row repeats.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lunecut.learning.training.auto.objective import Cards, Objective

READING = 1e-4  # of the doubt: a number must move the log odds of doubtful rows by about half a point of the 20
STEP_NUMBERS = 380  # at three fifths of this, ROC AUC was the same, and one retraining in ten changed its steps
# At a label share of 1. A weight gains half a nat by chance, and the members pass some luck on too.
# With less, idle columns got tables.
NUMBER_LUCK, TABLE_LUCK, STEP_LUCK = 0.8, 3.5, 12.0
LEAST_NUMBER, LEAST_STEP = 0.03, 0.4  # in a table so short that the other parts come to nothing
LEAST_TABLE = 0.5  # in a long table: what one idle weight gains by chance
TABLE_NUMBERS = 3  # what a table of two knots costs
TURN = 2.5  # a curve's second turn. The members have shrunk it already, so it stands about three standard errors out


@dataclass(frozen=True)
class Prices:
    reading: float
    luck: float
    classes: int
    clarity: float
    """How much of any gain the noise in the labels leaves."""
    fullness: float

    @classmethod
    def of(cls, objective: Objective, cards: Cards, softness: float, label_share: float) -> Self:
        sizes, classes = objective.targets.sum(axis=1, dtype=np.float64), len(objective.targets)
        chances = cards.reading.chances(objective.margins(cards), classes, softness)
        above, span = chances - cards.reading.floor, 1 - classes * cards.reading.floor
        left = float((np.square(above * (1 - above / span)) / chances).sum(axis=0) @ objective.sizes)
        at_first = span**2 * (sizes @ (1 - sizes / sizes.sum())) / 2
        # Between the two, or classes that part cleanly would get ever more numbers for the last few rows.
        doubt = objective.design.fullness * np.sqrt(left * at_first / (classes - 1))
        return cls(
            READING * doubt,
            (label_share * objective.design.fullness**2) ** 2,
            classes,
            span**2,
            objective.design.fullness,
        )

    @property
    def number(self) -> float:
        """Of a knot, or of a group of categories. Several classes make a long list, which must earn its length."""
        return (2 if self.classes > 2 else 1) * (self.reading + NUMBER_LUCK * self.luck) + LEAST_NUMBER * self.clarity

    @property
    def table(self) -> float:
        """Beside that of its numbers."""
        return (TABLE_NUMBERS - 2) * self.number + max(TABLE_LUCK * self.luck, LEAST_TABLE * self.fullness**4)

    @property
    def step(self) -> float:
        """With more classes, steps are cheaper, since more pairs of them have to be parted."""
        return float((STEP_NUMBERS * self.reading + STEP_LUCK * self.luck) / (self.classes - 1) + LEAST_STEP)
