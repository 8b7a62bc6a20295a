"""What a list is fitted to: rows, real or made up from real ones, each with a weight for every class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.words import bags_in, with_bags
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.noise import MIN_GAIN
from lunecut.learning.evidence.repeats import Repeats
from lunecut.learning.evidence.rows import FoldedRows
from lunecut.learning.training.codes import special_codes

MIN_ROWS = 4096  # pin down a few hundred weights. Making up more gained nothing on public tables
HANDFUL = 6  # rows, under which held-out scores mean nothing and the labels are believed
# Real labels mend the members' faults, but a few are mostly luck. They are half with this many outside the largest
# class.
LABEL_ROWS = 3000
# A rarer class counts as this share of the rows, since each of its labels tells more. With a class of 3% in 15 public
# tables, that added 1.6 points of average precision.
RARE_SHARE = 1 / 6
SWAP = 0.15  # of a made-up row's cells come from another row, which shows each column's effect apart from the rest
STRAY = 0.5  # of the way to a neighbour: how far a made-up number moves


@dataclass(frozen=True)
class Lesson:
    raw: Floats
    folds: Integers
    """The fold of each row, or of the row that it was made from."""
    targets: Singles
    """(classes, rows): the probability of each label, times the real rows that the row stands for."""
    floor: float
    """The probability that noise gives every label."""
    label_share: float
    """How much of the targets comes from the rows' own labels."""

    def weighted(self, class_weights: Floats) -> Self:
        """It still stands for as many rows. A class of weight 0 is left out."""
        shares = class_weights[class_weights > 0] / class_weights.max()
        targets = self.targets[class_weights > 0] * shares[:, None].clip(1e-9) + 1e-12
        targets *= self.targets.sum() / targets.sum()
        return replace(self, targets=targets.astype(np.float32), floor=self.floor * float(shares.min()))


def is_telling(members: Members) -> bool:
    """Whether they do better than the classes' sizes on rows that they did not see, by more than their blend's luck."""
    codes, weights = members.sample.codes, members.row_weights
    by_size = -weights @ np.log(np.bincount(codes, weights) / weights.sum())[codes]
    by_members = -weights @ np.log(members.chances()[codes, np.arange(len(codes))])
    return bool(len(codes) <= 2 * HANDFUL or by_size - by_members > min(MIN_GAIN, by_size / 8))


def plain_lesson(rows: FoldedRows) -> Lesson:
    """The rows with their own labels."""
    targets = np.zeros((len(rows.classes), len(rows)), np.float32)
    targets[rows.codes, np.arange(len(rows))] = rows.weights
    return Lesson(rows.raw, rows.folds, targets, 0.0, 1.0)


def taught_lesson(members: Members, seed: int, repeats: Repeats | None = None) -> Lesson:
    """Each row's targets are what the members that never saw it say of it, and in part its own label.

    A short table gets more rows, made up from its own. With `repeats`, rows are learned by heart as far as fresh ones
    will be copies of them.
    """
    rows, real = members.sample, np.arange(len(members.sample))
    raw, sources, targets = rows.raw, real, members.chances()
    if (count := MIN_ROWS - len(rows)) > 0:
        doubt = np.sqrt(1 + 1e-4 - np.square(targets).sum(axis=0, dtype=np.float64))
        copied = in_proportion(doubt + doubt.mean(), count)  # half of them go where the class is in doubt
        made = with_bags(_made_up(members, copied, np.random.default_rng(seed)), bags_in(raw))
        targets = np.hstack([targets, members.blend.probabilities(members.scores(made, rows.folds[copied]))])
        raw, sources = with_bags(np.vstack([np.asfortranarray(raw), made]), bags_in(raw)), np.append(real, copied)

    # A handful of rows cannot check one another, so they are taken at their word.
    believed = 1 / (1 + (len(rows) / HANDFUL) ** 2)
    targets *= 1 - believed
    targets[rows.codes[sources], np.arange(len(sources))] += believed
    others = max(len(rows) - int(np.bincount(rows.codes).max()), RARE_SHARE * len(rows))
    label_share = min(others / (others + LABEL_ROWS), 0.5)
    targets *= (1 - label_share) / np.bincount(sources)[sources]
    targets[rows.codes, real] += label_share
    if repeats:
        targets *= 1 - repeats.share
        targets[:, real] += repeats.share * repeats.of_known
    targets *= members.row_weights[sources]
    return Lesson(raw, rows.folds[sources], targets, (1 - believed) * members.blend.noise / len(targets), label_share)


def _made_up(members: Members, sources: Integers, rng: np.random.Generator) -> Floats:
    """A row like each source. With neighbours, after MUNGE (Buciluă, Caruana and Niculescu-Mizil, 2006)."""
    cells, count, folds = np.asarray(members.sample.raw), len(sources), members.sample.folds
    # A category or text must come from the same fold, or the linear member would have seen its label.
    by_fold, sizes = np.argsort(folds, kind="stable"), np.bincount(folds)
    others = by_fold[(sizes.cumsum() - sizes)[folds[sources]] + rng.integers(sizes[folds[sources]])]
    is_swapped = rng.random((count, cells.shape[1])) < SWAP
    if members.ridges is None:
        return np.where(is_swapped, cells[others], cells[sources])

    # Where kernels have a say the classes follow the shape of the data, so made-up rows stay close to it.
    neighbours = members.ridges.laplace.neighbours
    donors, towards, one, other = neighbours[sources, rng.integers(neighbours.shape[1], size=(4, count))]
    made = np.asfortranarray(np.where(is_swapped, cells[donors], cells[sources]))  # it is used a column at a time
    wide = [each.feature for each in members.inputs if each.wide]
    made[:, wide] = np.where(is_swapped[:, wide], cells[:, wide][others], cells[:, wide][sources])
    pull, jitter = STRAY * rng.random(count), STRAY * rng.standard_normal(count)
    for feature in (each.feature for each in members.inputs if each.kind == "number"):
        codes, start = special_codes(cells[:, feature]), made[:, feature]
        numbers = np.where(np.isin(cells[:, feature], codes), np.nan, cells[:, feature])
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        if ((numbers > low) & (numbers < high)).any():  # a column of two values does not move
            with np.errstate(over="ignore", invalid="ignore"):
                moved = start + pull * (numbers[towards] - start) + jitter * (numbers[one] - numbers[other])
            made[:, feature] = np.where(np.isnan(moved) | np.isin(start, codes), start, moved.clip(low, high))
    return made


def in_proportion(weights: Floats | Singles, count: int) -> Integers:
    """`count` rows, each about as often as its weight asks."""
    ends = np.cumsum(weights, dtype=np.float64)
    return np.asarray(np.searchsorted(ends[:-1], (np.arange(count) + 0.5) * (ends[-1] / count)))
