"""By how many nats each part of a list must lower the loss to stay.

A price has two parts. Reading grows with the rows that are in doubt, so it asks for an effect of a certain size,
however long the table. Luck is what the rows' own labels would gain by chance, which no new row repeats.
"""

from typing import NamedTuple

import numpy as np

from lunecut.learning.training.auto.objective import Cards, Objective

READING = 1e-4  # of the doubt: a number must move the log odds of doubtful rows by about half a point of the 20
STEP_NUMBERS = 380  # at three fifths of this, ROC AUC was the same, and one retraining in ten changed its steps
# At a label share of 1. A weight gains half a nat by chance, and the members pass some luck on too.
# With less, idle columns got tables.
NUMBER_LUCK, TABLE_LUCK, STEP_LUCK = 0.8, 3.5, 12.0
LEAST_NUMBER, LEAST_STEP = 0.03, 0.4  # in a table so short that the other parts come to nothing
LEAST_TABLE = 0.5  # in a long table: what one idle weight gains by chance
TURN = 2.5  # a curve's second turn. The members have shrunk it already, so it stands about three standard errors out
# By which each round of thrift lowers the price of reading. That of luck is only halved: with less, tables of many weak
# columns lost a point of ROC AUC.
THRIFT = 3


class Prices(NamedTuple):
    number: float
    """Of a knot, or of a group of categories."""
    table: float
    """Beside that of its numbers."""
    step: float


def prices_of(objective: Objective, cards: Cards, softness: float, thrift: int = 0) -> Prices:
    """`thrift` counts the rounds in which a budget of tables was not spent."""
    sizes, classes = objective.targets.sum(axis=1, dtype=np.float64), len(objective.targets)
    chances = cards.reading.chances(objective.margins(cards), classes, softness)
    above, span = chances - cards.reading.floor, 1 - classes * cards.reading.floor
    clarity, fullness = span**2, objective.design.fullness  # the first is how much of any gain the noise leaves
    left = float((np.square(above * (1 - above / span)) / chances).sum(axis=0) @ objective.sizes)
    at_first = clarity * (sizes @ (1 - sizes / sizes.sum())) / 2
    # Between the two, or classes that part cleanly would get ever more numbers for the last few rows.
    reading = READING * fullness * float(np.sqrt(left * at_first / (classes - 1))) / THRIFT**thrift
    luck = (objective.label_share * fullness**2) ** 2 / (2 if thrift else 1)
    # Several classes make a long list, which must earn its length. But their steps are cheaper, since more pairs of
    # them have to be parted.
    number = (2 if classes > 2 else 1) * (reading + NUMBER_LUCK * luck) + LEAST_NUMBER * clarity
    table = number + max(TABLE_LUCK * luck, LEAST_TABLE * fullness**4)
    return Prices(number, table, (STEP_NUMBERS * reading + STEP_LUCK * luck) / (classes - 1) + LEAST_STEP)
