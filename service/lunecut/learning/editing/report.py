"""What an edit found. Light enough for a process that only serves."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers, Mask, Record

MAX_REPORTED_NEIGHBORS = 8
NO_SUGGESTION = -1
NO_NEIGHBOR = -1
MAX_KINDS = 200  # a review's time grows with the cube, and its answers reach far fewer


class ClassCounts(Record):
    label: str
    rows: int
    """Rows with this label before the edit."""
    flagged: int
    """Of those, the rows that were flagged."""
    suggested: int
    """Flagged rows of other classes that seem to belong here."""
    kept: int
    """Rows with this label after the edit."""


class EditSummary(Record):
    rows: int
    flagged: int
    removed: int
    relabeled: int
    noise_rate: float
    """`auto`: the mean suspicion. Overlap can look like noise, so read it as "up to". Else the share flagged."""
    classes: list[ClassCounts]
    passes: list[int]
    """Rows flagged in each pass."""
    spared_classes: list[str]
    """Classes whose rows stay although they were all suspect, so that the class does not vanish."""
    max_neighbors: int | None
    """The bound on the neighbourhood, or None if the skeleton was exact."""
    notes: list[str]
    """What the reader should know, in plain sentences."""


class Estimate(Record):
    """What the answers so far say of the share of wrong labels."""

    answers: int
    share: float
    low: float
    """With `high`, a 90% interval. It is 0 until an answer finds a wrong label, which labels alone cannot prove."""
    high: float
    settled: bool
    """Whether more answers would change the flags little."""


@dataclass(frozen=True)
class Doubts:
    """What the default rule leaves for answers to settle. Each array has an entry for each row."""

    chances: NDArray[np.float32]
    """That the label is wrong. Over a half for the rows that the rule flags."""
    is_open: Mask
    """False for a row that may not be flagged."""
    classes: Integers
    suggested: Integers
    opposition: NDArray[np.float32]
    """The share of its skeleton neighbours that carry other labels."""
    alike: Integers
    """(rows, some): its nearest skeleton neighbours with the same label, padded with NO_NEIGHBOR."""

    @cached_property
    def kinds(self) -> Integers:
        """Numbers the pairs of a label and a suggestion, the most doubted first. Those past MAX_KINDS are one."""
        pairs = np.unique(self.classes.astype(np.int64) * 2**32 + self.suggested, return_inverse=True)[1]
        places = np.argsort(np.argsort(-np.bincount(pairs, self.chances), kind="stable"))
        return np.minimum(places, MAX_KINDS).astype(np.int32)[pairs]

    def reordered(self, rows: Integers) -> Self:
        """`rows` has every row once."""
        places = np.append(np.argsort(rows), NO_NEIGHBOR).astype(np.int32)
        taken = {each.name: getattr(self, each.name)[rows] for each in fields(self)}
        return type(self)(**taken | {"alike": places[taken["alike"]]})


@dataclass(frozen=True)
class Findings:
    """Rows count from 0 in the edited table, and a class code indexes `summary.classes`."""

    summary: EditSummary
    rows: Integers
    """(flagged,): the flagged rows, most suspect first. The next five arrays follow this order."""
    suggested: Integers
    """(flagged,): class codes, or NO_SUGGESTION for a row that the user's ruling removes."""
    scores: Floats
    """(flagged,): from 0 to 1. Auto: the probability that the label is wrong. Vote: the share of votes against it."""
    votes: NDArray[np.int32]
    """(flagged, classes): the row's skeleton neighbours in each class. All 0 for a ruling."""
    neighbors: Integers
    """(flagged, MAX_REPORTED_NEIGHBORS): skeleton neighbours of other classes, padded with NO_NEIGHBOR. Those of the
    suggested class come first, nearest first."""
    found_in_pass: Integers
    """(flagged,): counting from 1."""
    kept: Integers
    """The rows that stay, in their order."""
    labels: Integers
    """(kept,): their class codes, after any relabelling."""
    suspicion: Floats
    """(all rows,): the score of every row, flagged or not, in the table's order."""
    likeliest: Integers
    """(all rows,): the class that each row would be suggested, flagged or not."""
    doubts: Doubts | None
    """What answers can still move. None for another rule, or if the edit was given its answers."""
