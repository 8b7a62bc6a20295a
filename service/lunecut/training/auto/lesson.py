"""What a list is fitted to: rows, real or made up near real ones, each with a weight for every class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lunecut.features.schema import Feature
from lunecut.records import Floats, Integers
from lunecut.training.auto.soft import BATCH, Singles
from lunecut.training.auto.teacher import Teacher

MIN_ROWS = 6144
ROWS_PER_ROW = 4
SWAP = 0.25
PULL = 0.5
LOCAL_JITTER = 0.5
GLOBAL_JITTER = 0.15
FOCUS = 0.6
LABEL_TRUST_ROWS = 20_000


@dataclass(frozen=True)
class Lesson:
    """Whole batches of rows, in random order."""

    raw: Floats
    targets: Singles
    """(classes, rows): the probability of each true class, times the row's weight."""
    noise: float = 0.0
    """The share of labels that seem drawn at random, which the targets leave out."""
    jitter: float = 0.0
    """The variance of a mean of the targets that comes from the luck of single labels, per unit of theirs."""

    def as_labelled(self) -> Singles:
        """The targets with that noise put back."""
        return np.asarray((1 - self.noise) * self.targets + self.noise * self.targets.mean(axis=0))


def plain_lesson(raw: Floats, codes: Integers, class_weights: Floats) -> Lesson:
    """The shuffled rows as they are, for tables large enough to speak for themselves."""
    rows = np.arange(_whole_batches(len(raw))) % len(raw)
    targets = np.zeros((len(class_weights), len(rows)), np.float32)
    repeats = np.bincount(rows)[rows]
    targets[codes[rows], np.arange(len(rows))] = class_weights[codes[rows]] / repeats
    return Lesson(raw[rows], targets, jitter=1 / len(raw))


def taught_lesson(
    features: Sequence[Feature],
    teacher: Teacher,
    raw: Floats,
    codes: Integers,
    most_rows: int,
    rng: np.random.Generator,
) -> Lesson:
    """The teacher's rows and more made up around them, with its beliefs as the targets."""
    count = _whole_batches(min(max(MIN_ROWS, ROWS_PER_ROW * len(raw)), most_rows)) - len(raw)
    # More rows are made where the class is in doubt, and weigh less for it.
    doubt = np.sqrt(1 - teacher.held_out[np.arange(len(raw)), codes].astype(np.float64) + 1e-4)
    chances = (1 - FOCUS) / len(raw) + FOCUS * doubt / doubt.sum()
    sources = np.searchsorted(np.cumsum(chances)[:-1], (np.arange(count) + 0.5) / count)
    rows = np.concatenate([raw, _near(features, raw, sources, teacher.laplace.neighbours, rng)])
    sources = np.append(np.arange(len(raw)), sources)
    targets = teacher.beliefs(rows, sources)

    # The longer the table, the more its own labels can add to what the teacher saw in them.
    labelled = teacher.held_out * np.float32(teacher.noise / targets.shape[1])
    labelled[np.arange(len(raw)), codes] *= 1 + (1 - teacher.noise) / teacher.noise * targets.shape[1]
    labelled /= labelled.sum(axis=1, keepdims=True)
    trust = len(raw) / (len(raw) + LABEL_TRUST_ROWS)
    weights = (1 - trust) / np.bincount(sources)[sources]
    targets *= weights[:, None]
    targets[: len(raw)] += trust * labelled
    order = rng.permutation(len(rows))
    return Lesson(rows[order], np.ascontiguousarray(targets[order].T) * (len(rows) / len(raw)), teacher.noise, trust**2 / len(raw))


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
