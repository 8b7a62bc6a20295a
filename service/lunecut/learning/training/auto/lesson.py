"""What a list is fitted to: rows, real or made up from real ones, each with a weight for every class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import rel_entr

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.words import bags_in, with_bags
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.rows import FoldedRows
from lunecut.learning.training.auto.soft import BATCH

MIN_ROWS, MAX_MADE_ROWS, MADE_FOR_EACH = 8192, 16_384, 3  # a list has a few hundred weights, which these pin down
FOCUS = 0.5  # the share of the made-up rows that goes where the class is in doubt
HANDFUL = 6  # rows, under which held-out scores mean nothing and the labels are believed
# Real labels mend the members' faults, but in a short table they are mostly luck. From these rows on, they are half.
LABEL_ROWS = 10_000
SWAP = 0.15  # of the cells come from any other row, which shows each column's effect apart from the rest
# Where kernels have a say the classes follow the shape of the data, so made-up rows stay close to it.
NEAR_SWAP, FAR_SWAP, PULL, LOCAL_JITTER, GLOBAL_JITTER = 0.2, 0.03, 0.5, 0.4, 0.1


@dataclass(frozen=True)
class Lesson:
    """Whole batches of rows, in random order."""

    raw: Floats
    folds: Integers
    """The fold of each row, or of the row that it was made from."""
    targets: Singles
    """(classes, rows): the probability of each label, times the row's weight. The weights average 1."""
    floor: float = 0.0
    """The probability that noise gives every label."""
    label_share: float = 1.0
    """How much of the targets comes from the rows' own labels."""

    def information(self) -> float:
        """What a row tells of its label, in nats."""
        joint = self.targets.astype(np.float64)
        return float(rel_entr(joint, np.outer(joint.mean(axis=1), joint.sum(axis=0))).sum() / len(self.raw))

    def entropy(self) -> float:
        """The least mean log loss that any list could have."""
        return float(-rel_entr(self.targets, self.targets.sum(axis=0)).sum(dtype=np.float64) / len(self.raw))

    def weighted(self, class_weights: Floats) -> Self:
        shares = (class_weights / class_weights.max()).clip(1e-9).astype(np.float32)
        return replace(
            self, targets=_normalised(self.targets * shares[:, None]), floor=self.floor * float(shares.min())
        )

    def of_classes(self, classes: Integers) -> Self:
        return replace(self, targets=_normalised(self.targets[classes] + np.float32(1e-9)))


def plain_lesson(rows: FoldedRows, rng: np.random.Generator) -> Lesson:
    """The rows with their own labels. Some come twice, to fill the last batch."""
    picks = rng.permutation(_whole_batches(len(rows))) % len(rows)
    targets = np.zeros((len(rows.classes), len(picks)), np.float32)
    targets[rows.codes[picks], np.arange(len(picks))] = (rows.weights / np.bincount(picks))[picks]
    return Lesson(rows.raw[picks], rows.folds[picks], _normalised(targets))


def taught_lesson(members: Members, rng: np.random.Generator) -> Lesson:
    """The members' rows and more made up from them, with the members' probabilities as the targets."""
    rows, real = members.sample, np.arange(len(members.sample))
    count = _whole_batches(max(MIN_ROWS, len(rows) + min(MADE_FOR_EACH * len(rows), MAX_MADE_ROWS))) - len(rows)
    held_out = members.blend.probabilities(members.held_out)
    doubt = np.sqrt(1 + 1e-4 - np.square(held_out).sum(axis=0, dtype=np.float64))
    sources = in_proportion(1 - FOCUS + FOCUS * doubt / doubt.mean(), count)
    neighbours = members.ridges.laplace.neighbours if members.ridges else None
    columns = np.hstack([np.ascontiguousarray(rows.raw.T), _made_up(members, sources, neighbours, rng)])
    raw, sources = with_bags(columns.T, bags_in(rows.raw)), np.append(real, sources)
    targets = members.blend.probabilities(members.scores(raw, rows.folds[sources], by_all_trees=True))

    # A handful of rows cannot check one another, so they are taken at their word.
    believed = 1 / (1 + (len(rows) / HANDFUL) ** 2)
    targets *= 1 - believed
    targets[rows.codes[sources], np.arange(len(sources))] += believed
    label_share = min(len(rows) / (len(rows) + LABEL_ROWS), 0.5)
    targets *= (1 - label_share) / np.bincount(sources)[sources]
    targets[rows.codes, real] += label_share
    targets *= members.row_weights[sources]
    order = rng.permutation(len(sources))
    floor = (1 - believed) * members.blend.noise / len(targets)
    raw = with_bags(columns.take(order, 1).T, bags_in(rows.raw))
    return Lesson(raw, rows.folds[sources[order]], _normalised(targets[:, order]), floor, label_share)


def _made_up(members: Members, sources: Integers, neighbours: Integers | None, rng: np.random.Generator) -> Floats:
    """(features, sources): a row like each source, laid out as the members read it, a column at a time.

    With neighbours, after MUNGE (Buciluă, Caruana and Niculescu-Mizil, 2006).
    """
    cells, count, folds = np.ascontiguousarray(members.sample.raw.T), len(sources), members.sample.folds
    # A category or text must come from the same fold, or the linear member would have seen its label.
    by_fold, sizes = np.argsort(folds, kind="stable"), np.bincount(folds)
    others = by_fold[(sizes.cumsum() - sizes)[folds[sources]] + rng.integers(sizes[folds[sources]])]
    draws, made = rng.random((count, len(cells)), np.float32), cells.take(sources, 1)

    def swap(is_swapped: Mask, donors: Integers) -> None:
        rows, features = np.nonzero(is_swapped)
        made[features, rows] = cells[features, donors[rows]]

    swap(draws < (SWAP if neighbours is None else FAR_SWAP), others)
    if neighbours is None:
        return made

    def nearby() -> Integers:
        return np.asarray(neighbours[sources, rng.integers(neighbours.shape[1], size=count)])

    draws[:, [each.feature for each in members.inputs if each.wide]] = 0
    swap(draws > 1 - NEAR_SWAP, nearby())
    first, second = rng.integers(cells.shape[1], size=(2, count))
    pull, towards = PULL * rng.random(count), nearby()
    local, one, other = LOCAL_JITTER * rng.standard_normal(count), nearby(), nearby()
    far = GLOBAL_JITTER * rng.standard_normal(count)
    for feature in (each.feature for each in members.inputs if each.kind == "number"):
        numbers, start = cells[feature], made[feature]
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        if ((numbers > low) & (numbers < high)).any():  # a column of two values does not move
            with np.errstate(over="ignore", invalid="ignore"):
                moved = start + pull * (numbers[towards] - start) + local * (numbers[one] - numbers[other])
                moved += far * (numbers[first] - numbers[second])
            made[feature] = np.where(np.isnan(moved), start, moved.clip(low, high))
    return made


def in_proportion(weights: Floats | Singles, count: int) -> Integers:
    """`count` rows, each about as often as its weight asks."""
    ends = np.cumsum(weights, dtype=np.float64)
    return np.asarray(np.searchsorted(ends[:-1], (np.arange(count) + 0.5) * (ends[-1] / count)))


def _normalised(targets: Singles) -> Singles:
    return np.ascontiguousarray(targets * np.float32(targets.shape[1] / targets.sum(dtype=np.float64)), np.float32)


def _whole_batches(rows: int) -> int:
    return -(-rows // BATCH) * BATCH
