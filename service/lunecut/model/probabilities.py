"""From a row's margins to class probabilities, by each class's lead.

To find a class's lead, go up the list from its end. At a step of that class, the lead is the larger of the step's
margin and the lead so far. At any other, it is the smaller of minus the margin and the lead so far. So it is positive
exactly when the walk gives the class, and one step decides it. The probability is the logistic of the lead. With more
than two classes, these are scaled to add up to 1.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from operator import mul
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field, NonNegativeInt

from lunecut.core.records import Floats, Integers, Mask, Record

FAR = 500.0  # log odds past which nothing changes, and short of where exp overflows
MAX_SHARPNESS = 1e12
FEW_LEADS = 200  # steps times classes, up to which it is quickest to go up the list once for each class
ROWS_A_CLIMB = 64  # with this many rows for each class, that is quickest on a list of any length
Sharpness = Annotated[float, Field(ge=1e-90, le=MAX_SHARPNESS)]
Number = TypeVar("Number", float, Floats)


class Odds(Record):
    sharpness: list[Sharpness]
    """For each step, the log odds in a unit of its margin."""
    floors: list[Annotated[float, Field(ge=0, le=1)]]
    """The least probability of each class, which noise or the lack of a step gives it. The leads share out the rest."""
    apart: NonNegativeInt | None = None
    """A class whose share is its logistic, unscaled, so that no later step can turn it back."""

    def check(self, labels: list[int], classes: int) -> None:
        """`labels` holds the class of each step and then the default's."""
        if len(self.sharpness) != len(labels) - 1 or len(self.floors) != classes or sum(self.floors) > 1 + 1e-9:
            raise ValueError("the calibration does not fit the steps and classes")
        if self.apart is not None and not set(labels) > {self.apart}:
            raise ValueError("a class that stands apart needs a step, and so does another")

    def lead_for(self, label: int, probability: float) -> float:
        """The log odds at which one of two classes has this probability."""
        above, below = probability - self.floors[label], 1 - sum(self.floors) + self.floors[label] - probability
        return -FAR if above <= 0 else FAR if below <= 0 else math.log(above / below)


class Calibrator(ABC):
    """Margins are (steps, rows), and `steps` holds the one that gave each row its label."""

    sharpness: Floats

    @abstractmethod
    def chances(self, margins: Floats) -> Floats:
        """(classes, rows): the probabilities that a decision goes by."""

    @abstractmethod
    def both(self, margins: Floats, steps: Integers) -> tuple[Floats, Floats]:
        """The probability of each row's label, and the (rows, classes) probabilities."""

    @abstractmethod
    def likeliest_step(self, margins: Floats, allowed: Mask) -> Integers:
        """Of the (steps + 1, rows) allowed ones, that at which each row comes nearest to ending."""

    def probabilities(self, margins: Floats, steps: Integers) -> Floats:
        return self.both(margins, steps)[1]

    def confidence(self, margins: Floats, steps: Integers) -> Floats:
        return self.both(margins, steps)[0]

    def logits(self, margins: Floats) -> Floats:
        """NaN passes the step, as in the walk."""
        with np.errstate(over="ignore"):
            logits: Floats = margins * self.sharpness
        return np.fmin(np.fmax(logits, -FAR, out=logits), FAR, out=logits)


class Leads(Calibrator):
    def __init__(self, odds: Odds, labels: Integers) -> None:
        """`labels` holds the class of each step and then the default's."""
        self.odds, self.labels, self.listed = odds, labels, labels.tolist()
        self.sharpness, self.floors = np.array(odds.sharpness)[:, None], np.array(odds.floors)[:, None]
        self.span = max(1 - sum(odds.floors), 0.0)
        self.given = sorted(set(self.listed))
        """The classes that have a step or the default."""
        self.climbers = self.given[:1] if len(self.given) == 2 else self.given
        """Those for which to go up the list. Of two classes, one's lead is minus the other's."""
        self.is_short = len(self.climbers) * len(labels) <= FEW_LEADS
        self.by_class = np.argsort(labels, kind="stable")
        self.class_starts = np.searchsorted(labels[self.by_class], self.given)

    def chances(self, margins: Floats) -> Floats:
        shares: Floats = 1 / (1 + np.exp(-self.leads(margins)))
        if self.odds.apart is not None:
            others = np.not_equal(self.given, self.odds.apart)
            shares[others] *= (1 - shares[~others]) / shares[others].sum(axis=0)
        elif len(self.given) > 2:  # two add up as they are
            shares /= shares.sum(axis=0)
        shares *= self.span
        if len(self.given) == len(self.floors):
            return np.asarray(shares + self.floors)
        chances = self.floors.repeat(margins.shape[1], axis=1)
        chances[self.given] += shares
        return chances

    def leads(self, margins: Floats) -> Floats:
        """(given classes, rows)"""
        logits = self.logits(margins)
        if not self.is_short and margins.shape[1] < ROWS_A_CLIMB * len(self.climbers):
            return np.maximum.reduceat(reaches(logits, self.labels)[self.by_class], self.class_starts)
        leads = np.empty((len(self.given), margins.shape[1]))
        for place, lead in enumerate(self._leads(list(logits), np.maximum, np.minimum)):
            leads[place] = lead
        return leads

    def both(self, margins: Floats, steps: Integers) -> tuple[Floats, Floats]:
        if len(steps) == 1 and self.is_short and self.odds.apart is None:
            row = self._of_one(margins.ravel().tolist())
            return np.array([row[self.listed[steps.item()]]]), np.array([row])
        chances = self.chances(margins)
        own = chances.take(self.labels.take(steps) * len(steps) + np.arange(len(steps)))
        return own, np.ascontiguousarray(chances.T)

    def likeliest_step(self, margins: Floats, allowed: Mask) -> Integers:
        steps: Integers = np.where(allowed, reaches(self.logits(margins), self.labels), -np.inf).argmax(axis=0)
        return steps

    def _leads(
        self, logits: Sequence[Number], larger: Callable[..., Number], smaller: Callable[..., Number]
    ) -> list[Number | float]:
        """Of each given class."""
        leads: list[Number | float] = []
        for own in self.climbers:
            lead: Number | float = FAR if self.listed[-1] == own else -FAR
            for step in reversed(range(len(logits))):
                lead = larger(lead, logits[step]) if self.listed[step] == own else smaller(lead, -logits[step])
            leads.append(lead)
        return [leads[0], -leads[0]] if len(self.given) == 2 else leads

    def _of_one(self, margins: list[float]) -> list[float]:
        """For one row, plain Python is several times as quick. `max` and `min` pass over a NaN that comes second."""
        leads = self._leads(list(map(mul, margins, self.odds.sharpness)), max, min)
        logistics = [1 / (1 + math.exp(-lead if lead > -FAR else FAR)) for lead in leads]
        chances, scale = self.odds.floors.copy(), self.span / sum(logistics)
        for place, label in enumerate(self.given):
            chances[label] += logistics[place] * scale
        return chances


class LeadsInPasses(Leads):
    """The same for a list that goes through its scorecards again and again, from the first pass's margins alone.

    From pass to pass a step's margin rises, and so do those of its rivals before it. So its class's lead is largest in
    one of the two passes where the one overtakes minus the others.
    """

    def __init__(self, odds: Odds, labels: Integers, drops: Integers) -> None:
        """`drops` holds the whole points by which each pass's cut-offs lie below the first's. Steps are alike sharp."""
        super().__init__(odds, labels)
        self.drops, self.count, self.is_short = drops, len(odds.sharpness) // len(drops), False
        self.first = labels[: self.count]
        self.by_card_class = np.argsort(self.first, kind="stable")
        self.card_starts = np.searchsorted(self.first[self.by_card_class], self.given)
        self.places, self.default = np.searchsorted(self.given, self.first), self.given.index(self.listed[-1])
        self.earlier, self.own = np.append(-np.inf, drops), np.append(drops, np.inf)
        # The pass in which that happens, by how far the sum of the two margins lies below 0: for a rival that stands
        # before the step in its own pass, and for one in the pass before.
        depths = np.arange(2 * drops[-1] + 2)
        self.own_turns, self.earlier_turns = (
            np.searchsorted(drops + each, depths) for each in (drops, self.earlier[:-1])
        )

    def claims(self, margins: Floats) -> Integers:
        """The step that claims each row."""
        passes = self.drops.searchsorted(-np.fmax.reduce(margins, initial=-np.inf), "right")
        cards = (margins > -self.drops.take(passes, mode="clip")).argmax(axis=0)
        return np.asarray(passes * self.count + cards)

    def leads(self, margins: Floats) -> Floats:
        far = 2 * FAR / self.odds.sharpness[0] + self.drops.item(-1)
        margins = np.fmin(np.fmax(margins[: self.count], -far), far)
        by_class = self._by_class(margins)
        rows, winners = np.arange(margins.shape[1]), by_class.argmax(axis=0)
        others = by_class[winners, rows][None].repeat(len(by_class), axis=0)  # the best of the other classes
        by_class[winners, rows] = -np.inf
        others[winners, rows] = by_class.max(axis=0)
        anywhere = others.take(self.places, axis=0)
        if len(by_class) == self.count:
            before = np.empty_like(margins)
            before[0] = -far
            np.maximum.accumulate(margins[:-1], out=before[1:])
        else:
            before = _rivals(margins, np.append(self.first, -2), far)[:-1]
        turns = np.minimum(_turns(self.own_turns, before + margins), _turns(self.earlier_turns, anywhere + margins))
        earlier = self.earlier.take(turns)
        before += self.own.take(turns)
        anywhere += earlier
        margins += earlier
        np.negative(np.maximum(before, anywhere, out=before), out=before)
        leads = self._by_class(np.maximum(margins, before, out=margins))
        leads[self.default] = np.maximum(leads[self.default], -others[self.default] - self.earlier[-1])
        leads *= self.odds.sharpness[0]
        return np.minimum(np.maximum(leads, -FAR, out=leads), FAR, out=leads)

    def _by_class(self, by_card: Floats) -> Floats:
        ordered = by_card.take(self.by_card_class, axis=0)
        return ordered if len(self.given) == self.count else np.maximum.reduceat(ordered, self.card_starts)


def _turns(by_depth: Integers, sums: Floats) -> Integers:
    return by_depth.take(np.negative(np.floor(sums, out=sums), out=sums).astype(np.intp), mode="clip")


def reaches(logits: Floats, labels: Integers) -> Floats:
    """(steps + 1, rows): by how much a row clears each step and the default, and stays short of every other class's
    step before it. A class's lead is the largest of its steps'."""
    return np.asarray(np.minimum(np.vstack([logits, np.full(logits.shape[1], FAR)]), -_rivals(logits, labels, FAR)))


def _rivals(logits: Floats, labels: Integers, far: float) -> Floats:
    """(steps + 1, rows): the most that another class's step has before each step and the default."""
    edge = np.full((1, logits.shape[1]), far)
    own, labels = np.vstack([logits, edge]), labels[:, None]
    best = np.maximum.accumulate(np.vstack([-edge, logits]))
    records = np.where(logits > best[:-1], np.arange(1, len(own))[:, None], 0)
    holders = np.append(-1, labels).take(np.maximum.accumulate(np.vstack([np.zeros_like(edge, np.intp), records])))
    is_rival = holders != labels
    # Where two classes meet, the lower is a runner-up, and the highest of those is the best of the other classes.
    second = np.maximum.accumulate(np.where(is_rival, np.minimum(own, best), -far))
    return np.where(is_rival, best, second)
