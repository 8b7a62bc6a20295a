"""The default strategy, from the evidence to a list of scorecards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lunecut.evidence.members import Members
from lunecut.evidence.rows import Rows
from lunecut.features.schema import Feature
from lunecut.model.probabilities import Calibration
from lunecut.records import Floats, Integers
from lunecut.training.auto.design import Design
from lunecut.training.auto.growth import Growth
from lunecut.training.auto.lesson import Lesson, plain_lesson
from lunecut.training.auto.planes import Objective, Planes
from lunecut.training.auto.scorecards import POINTS, in_points
from lunecut.training.auto.shaping import Shaping
from lunecut.training.auto.soft import SHARPNESS
from lunecut.training.auto.thinning import Thinning
from lunecut.training.grown import Grown

# Costs are in nats, over the root of the rows. Each is where, on public tables, a smaller one stopped buying accuracy.
H0, NN, MM, FF = 0, -0.2, 0, 0
STEP_COST = 0.08
TABLE_COST = 0.1
DETAIL_COST = 0.002
USUAL_TABLES = 12  # for each class
L2 = 0.02  # over the rows: the members have done the smoothing, so this only keeps idle weights small
UPDATES = 400  # for a lesson of 8,192 rows
LEAST_FLOOR = 1e-3  # of the rarest class's share, which keeps rows that are beyond doubt from pulling further
BLOCK_ROWS = 65_536


@dataclass(frozen=True)
class Wishes:
    """What the user asks of the list. Classes are indices into the rows' own."""

    class_weights: Floats
    max_steps: int | None
    max_tables: int | None
    time: int | None
    """The feature that says when a row happened."""
    monotone_class: int | None
    ways: dict[int, int]
    """For some features, 1 if that class's probability must rise with them, and −1 if it must fall."""


def grow_auto(
    features: Sequence[Feature],
    members: Members,
    lesson: Lesson,
    rows: Rows,
    wishes: Wishes,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> tuple[Grown, Calibration]:
    """`rows` begins with the members' sample. The calibration is over the rows' own classes."""
    sizes = lesson.weighted(wishes.class_weights).targets.sum(axis=1, dtype=np.float64)
    order = np.lexsort((-sizes, np.arange(len(sizes)) != wishes.monotone_class))
    classes = np.sort(order[: None if wishes.max_steps is None else wishes.max_steps + 1])
    design = Design(members, lesson, wishes.time)
    leading = (
        None
        if wishes.monotone_class is None or len(sizes) == 2
        else int(np.searchsorted(classes, wishes.monotone_class))
    )

    def way(label: int, feature: int) -> int:
        return (
            (wishes.monotone_class is not None)
            * wishes.ways.get(feature, 0)
            * (1 if classes[label] == wishes.monotone_class else -1)
        )

    def barred(label: int) -> Integers:
        """Among several classes, one's probability follows the others' steps in no one direction."""
        return np.array([] if leading in (None, label) else list(wishes.ways), np.intp)

    def prepared(lesson: Lesson) -> Lesson:
        lesson = lesson.weighted(wishes.class_weights).of_classes(classes)
        return lesson.favouring_rare_classes() if len(classes) > 2 and lesson.floor else lesson

    lesson, count = prepared(lesson), len(members.sample)
    shares = lesson.targets.mean(axis=1, dtype=np.float64)
    floor = max(
        lesson.floor / (1 - len(classes) * lesson.floor),
        2 * LEAST_FLOOR * shares.min(),
        FF / (count + 50) * shares.min() * 2,
    )
    decay = np.append(np.full(len(design.features), L2 / count * (2 / len(classes)) ** 0.5), 0).astype(np.float32)
    objective = Objective(design.points(lesson.raw, lesson.folds), lesson.targets, floor, decay, rng)
    # Costs fall as the rows grow, and with the loss of guessing, which is small when a class is rare.
    unit = (
        (2.5 * lesson.entropy() + H0 * min(4 * (1 - float(np.linalg.norm(shares))), 1))
        / 8000**0.5
        * (8000 / count) ** NN
    )
    few = (8000 / count) ** MM
    updates = int(UPDATES * (len(lesson.raw) / 8192) ** 0.5)

    white, mixes = objective.whitened()
    most = min(wishes.max_steps or len(lesson.raw), max((wishes.max_tables or len(lesson.raw)) // 3, len(classes) - 1))
    planes = Growth(white, STEP_COST * unit * few, most, updates, leading).grow(lambda share: progress(0.5 * share))
    planes = Planes(planes.weights @ mixes, planes.labels)
    del white
    costs = TABLE_COST * unit, USUAL_TABLES * len(classes), wishes.max_tables
    planes = Thinning(objective, design.features, *costs, barred, updates).thin(planes)
    progress(0.7)
    shaping = Shaping(design, DETAIL_COST * unit * few, way)
    planes = shaping.shape(objective, planes, 2 * updates)

    if len(rows) > 2 * count:
        # Every row of a long table has its say: the planes are refitted to each block of them, and averaged.
        blocks, total = (
            np.array_split(rng.permutation(len(rows)), -(-len(rows) // BLOCK_ROWS)),
            np.zeros_like(planes.weights),
        )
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
    return grown, Calibration(sharpness=[SHARPNESS / POINTS] * len(planes), shares=ends.tolist(), root=True)
