"""What a list is fitted to: rows, real or made up near real ones, each with a weight for every class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import rel_entr

from lunecut.features.schema import Feature
from lunecut.records import Floats, Integers
from lunecut.training.auto.cuts import spread
from lunecut.training.auto.soft import BATCH, Singles
from lunecut.training.auto.teacher import Teacher

MIN_ROWS = 8192
ROWS_PER_ROW = 4
FOCUS = 0.7
HANDFUL = 6
TRUST_ROWS = 20_000
MAX_TRUST = 0.4
SWAP = 0.2
PULL = 0.5
LOCAL_JITTER = 0.4
GLOBAL_JITTER = 0.1


@dataclass(frozen=True)
class Lesson:
    """Whole batches of rows, in random order."""

    raw: Floats
    targets: Singles
    """(classes, rows): the probability of each true class, times the row's weight. The weights average 1."""
    noise: float = 0.0
    """The share of labels that seem drawn at random, which the targets leave out."""
    luck: float = 0.0
    """How much of single labels' variance is left in a mean of the targets: 1 / rows if they are the labels."""

    def as_labelled(self) -> Singles:
        """The targets with that noise put back."""
        return np.asarray((1 - self.noise) * self.targets + self.noise * self.targets.mean(axis=0))

    def information(self) -> float:
        """What a row tells of its label, in nats."""
        joint = self.as_labelled().astype(np.float64)
        return float(rel_entr(joint, np.outer(joint.mean(axis=1), joint.sum(axis=0))).sum() / len(self.raw))

    def weighted(self, class_weights: Floats) -> Self:
        """Unequal weights move the boundary to where noise and overlap cannot be told apart, so the noise returns."""
        shares = (class_weights / class_weights.max()).clip(1e-9).astype(np.float32)
        if shares.min() > 0.99:
            return self
        targets = self.as_labelled() * shares[:, None]
        return replace(self, targets=targets / np.float32(targets.sum(dtype=np.float64) / len(self.raw)), noise=0.0)


def plain_lesson(raw: Floats, codes: Integers, class_count: int) -> Lesson:
    """The shuffled rows with their own labels. Some come twice, to fill the last batch."""
    rows = np.arange(_whole_batches(len(raw))) % len(raw)
    targets = np.zeros((class_count, len(rows)), np.float32)
    targets[codes[rows], np.arange(len(rows))] = len(rows) / len(raw) / np.bincount(rows)[rows]
    return Lesson(raw[rows], targets, luck=1 / len(raw))


def taught_lesson(
    features: Sequence[Feature],
    teacher: Teacher,
    raw: Floats,
    codes: Integers,
    most_rows: int,
    rng: np.random.Generator,
) -> Lesson:
    """The teacher's rows and more made up around them, with its beliefs as the targets."""
    real = np.arange(len(raw))
    count = _whole_batches(min(max(MIN_ROWS, ROWS_PER_ROW * len(raw)), most_rows)) - len(raw)
    # More rows are made where the class is in doubt, and each weighs less for it.
    doubt = np.sqrt(1 + np.float32(1e-4) - teacher.held_out[real, codes])
    sources = spread(1 - FOCUS + FOCUS * doubt / doubt.mean(), count)
    rows = np.concatenate([raw, _near(features, raw, sources, teacher.laplace.neighbours, rng)])
    sources = np.append(real, sources)
    targets = teacher.beliefs(rows, sources)

    # A handful of rows cannot check one another, so they are taken at their word.
    faith = 1 / (1 + (len(raw) / HANDFUL) ** 2)
    targets *= 1 - faith
    targets[np.arange(len(rows)), codes[sources]] += faith
    # The longer the table, the more its own labels can add. Each counts by the chance that it is right.
    judged = teacher.held_out + np.float32(1e-9)
    judged[real, codes] *= 1 + (1 - teacher.noise) / teacher.noise * targets.shape[1]
    trust = min(len(raw) / (len(raw) + TRUST_ROWS), MAX_TRUST)
    targets *= ((1 - trust) / np.bincount(sources)[sources])[:, None]
    targets[real] += trust * judged / judged.sum(axis=1, keepdims=True)
    order = rng.permutation(len(rows))
    targets = np.ascontiguousarray(targets[order].T) * (len(rows) / len(raw))
    return Lesson(rows[order], targets, teacher.noise, trust**2 / len(raw))


def _near(
    features: Sequence[Feature], raw: Floats, sources: Integers, neighbours: Integers, rng: np.random.Generator
) -> Floats:
    """A row like each source: some cells are a neighbour's, and numbers move as the rows around it differ.

    After MUNGE (Buciluă, Caruana and Niculescu-Mizil, 2006).
    """
    count = len(sources)
    raw = np.ascontiguousarray(raw)

    def nearby() -> Integers:
        return np.asarray(neighbours[sources, rng.integers(neighbours.shape[1], size=count)])

    made = np.where(rng.random((count, len(features)), np.float32) < SWAP, raw[nearby()], raw[sources])
    lows, highs = np.array([(feature.low, feature.high) for feature in features]).T
    moving = np.flatnonzero(((raw > lows) & (raw < highs)).any(axis=0))  # neither categories nor two-valued columns
    numbers, start = np.ascontiguousarray(raw[:, moving]), made[:, moving]
    first, second = rng.integers(len(raw), size=(2, count))
    with np.errstate(over="ignore", invalid="ignore"):
        moved = start + PULL * rng.random((count, 1)) * (numbers[nearby()] - start)
        moved += LOCAL_JITTER * rng.standard_normal((count, 1)) * (numbers[nearby()] - numbers[nearby()])
        moved += GLOBAL_JITTER * rng.standard_normal((count, 1)) * (numbers[first] - numbers[second])
    made[:, moving] = np.where(np.isnan(moved), start, moved.clip(lows[moving], highs[moving]))
    return made


def _whole_batches(rows: int) -> int:
    return -(-rows // BATCH) * BATCH
