"""The default strategy, from the evidence to a list of scorecards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lunecut.core.progress import Progress, between
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.schema import Feature
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.rows import FoldedRows
from lunecut.learning.training.auto.design import Design
from lunecut.learning.training.auto.growth import Growth
from lunecut.learning.training.auto.lesson import Lesson, plain_lesson
from lunecut.learning.training.auto.planes import Objective, Planes
from lunecut.learning.training.auto.scorecards import POINTS, in_points
from lunecut.learning.training.auto.shaping import Shaping
from lunecut.learning.training.auto.soft import SHARPNESS
from lunecut.learning.training.auto.thinning import Thinning
from lunecut.learning.training.grown import Grown
from lunecut.model.soft_list import SoftShares

# Costs are in nats. Each is about where, on public tables, a smaller one stopped buying accuracy.
STEP_COST, TABLE_COST, DETAIL_COST = 0.06, 0.013, 0.002  # over the root of the rows
READING_COST = 3.4e-4  # of the loss, for each table that the list has for each class: a long list must earn its length
# That is for the usual rows. A shorter table needs more of its columns, since none of them is known well, and a longer
# one shows small effects to be real.
USUAL_ROWS, SHORT_POWER, LONG_POWER = 8000, 0.4, 0.33
MANY_CLASSES = 5  # past this, nobody reads the whole list, and the steps have to part every pair of classes
# Over the rows. The members' targets are smooth already, so the penalty follows the share of the real labels.
L2, LEAST_L2 = 0.22, 0.02
HEAVY_NOISE, LEAST_COST = 0.23, 0.15  # wrong labels shrink what every table gains, so its cost shrinks too
MOST_WIDE = 0.95  # so that a step can still pay in a table of wide inputs alone
UPDATES = 340  # for a lesson of 8,192 rows
LEAST_FLOOR = 1e-3  # of the rarest class's share, which keeps rows that are beyond doubt from pulling further
BLOCK_ROWS = 65_536


@dataclass(frozen=True)
class Constraints:
    """What the user asks of the list. Classes are indices into the rows' own."""

    class_weights: Floats
    max_steps: int | None
    max_tables: int | None
    time: int | None
    """The feature that says when a row happened."""
    monotone_class: int | None
    directions: dict[int, int]
    """For some features, 1 if that class's probability must rise with them, and −1 if it must fall."""


class _Costs(NamedTuple):
    """By how much each must lower the loss. A table costs `reading` more for each that the list has."""

    step: float
    table: float
    reading: float
    detail: float


def grow_auto(
    features: Sequence[Feature],
    members: Members,
    lesson: Lesson,
    rows: FoldedRows,
    noise_rate: float,
    constraints: Constraints,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Grown, SoftShares]:
    """`rows` begins with the members' sample. The calibration is over the rows' own classes."""
    sizes = lesson.weighted(constraints.class_weights).targets.sum(axis=1, dtype=np.float64)
    order = np.lexsort((-sizes, np.arange(len(sizes)) != constraints.monotone_class))
    classes = np.sort(order[: None if constraints.max_steps is None else constraints.max_steps + 1])
    design = Design(members, lesson, constraints.time)
    monotone, leading = constraints.monotone_class, None
    if monotone is not None and len(sizes) > 2:
        leading = int(np.searchsorted(classes, monotone))

    def direction(label: int, feature: int) -> int:
        wanted = 0 if monotone is None else constraints.directions.get(feature, 0)
        return wanted if classes[label] == monotone else -wanted

    def barred(label: int) -> Integers:
        """Among several classes, one's probability follows the others' steps in no one direction."""
        return np.array([] if leading in (None, label) else list(constraints.directions), np.intp)

    def prepared(lesson: Lesson) -> Lesson:
        return lesson.weighted(constraints.class_weights).of_classes(classes)

    lesson, count = prepared(lesson), len(members.sample)
    shares = lesson.targets.mean(axis=1, dtype=np.float64)
    floor = max(lesson.floor / (1 - len(classes) * lesson.floor), 2 * shares.min() * max(LEAST_FLOOR, 1 / (count + 50)))
    penalty = max(L2 * lesson.label_share, LEAST_L2) / count * 2 / len(classes)
    decay = np.append(np.full(len(design.features), penalty), 0).astype(np.float32)
    objective = Objective(design.points(lesson.raw, lesson.folds), lesson.targets, floor, decay, rng)
    costs = _costs(lesson, members, len(rows), noise_rate)
    updates = int(UPDATES * (len(lesson.raw) / 8192) ** 0.5)

    white, mixes = objective.whitened()
    most = min(
        constraints.max_steps or len(lesson.raw),
        max((constraints.max_tables or len(lesson.raw)) // 3, len(classes) - 1),
    )
    planes = Growth(white, costs.step, most, updates, leading).grow(between(progress, 0, 0.5))
    planes = Planes(planes.weights @ mixes, planes.labels)
    del white
    planes = Thinning(
        objective, design.features, costs.table, costs.reading, constraints.max_tables, barred, updates
    ).thin(planes)
    progress(0.7)
    shaping = Shaping(design, costs.detail, direction)
    planes = shaping.shape(objective, planes, 2 * updates)

    if len(rows) > 2 * count:
        # Every row of a long table has its say: the planes are refitted to each block of them, and averaged.
        blocks = np.array_split(rng.permutation(len(rows)), -(-len(rows) // BLOCK_ROWS))
        total = np.zeros_like(planes.weights)
        for number, block in enumerate(blocks):
            plain = prepared(plain_lesson(rows[block], rng))
            labelled = Objective(design.points(plain.raw, plain.folds), plain.targets, floor, decay, rng)
            total += shaping.refit(labelled, planes, updates).weights
            progress(0.7 + 0.3 * (number + 1) / len(blocks))
        planes = Planes((total + planes.weights) / np.float32(len(blocks) + 1), planes.labels)

    grown = in_points(features, design, Planes(planes.weights, classes[planes.labels]), shaping.log_odds(planes))
    # A class without a step keeps about its share of the rows.
    lifts = np.where(np.isin(np.arange(len(sizes)), classes), floor, sizes / sizes[classes].sum()) ** 2
    ends = (np.eye(len(sizes))[classes[planes.labels]] + lifts) / (1 + lifts.sum())
    return grown, SoftShares(sharpness=[SHARPNESS / POINTS] * len(planes), shares=ends.tolist(), root=True)


def _costs(lesson: Lesson, members: Members, rows: int, noise_rate: float) -> _Costs:
    shares = lesson.targets.mean(axis=1, dtype=np.float64)
    # What chance alone would gain falls as the rows grow, and with the loss of guessing, which is low for a rare class.
    chance = float(np.clip(4 * (1 - np.linalg.norm(shares)), 1e-6, 1) / np.sqrt(len(members.sample)))
    discount = max(1 - (noise_rate / HEAVY_NOISE) ** 2, LEAST_COST)
    by_rows = min((rows / USUAL_ROWS) ** SHORT_POWER, (USUAL_ROWS / rows) ** LONG_POWER)
    reading = discount * by_rows * READING_COST * lesson.entropy() / len(shares) / max(len(shares) / MANY_CLASSES, 1)
    step = STEP_COST * chance * (1 + 2 * lesson.label_share)  # a new step can also fit the luck in real labels
    # The list learns a wide input from each fold's weights and serves their mean. One plane makes the same of both, but
    # further steps bend where only the folds' scores lie. So they cost more if wide inputs hold most of what is known.
    wide = np.average([bool(each.wide) for each in members.inputs], weights=members.trees.relevance())
    step /= 1 - MOST_WIDE * float(wide) ** 3
    return _Costs(step, discount * TABLE_COST * chance, reading, DETAIL_COST * chance + reading)
