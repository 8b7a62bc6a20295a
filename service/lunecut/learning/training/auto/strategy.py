"""The default strategy, from the evidence to a list of scorecards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lunecut.core.progress import Progress, between
from lunecut.core.records import Floats
from lunecut.core.rounding import roundest
from lunecut.data.cells.feature import Feature
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.repeats import Repeats
from lunecut.learning.evidence.rows import MAX_ROWS, FoldedRows
from lunecut.learning.training.auto import passes, texts
from lunecut.learning.training.auto.design import Design, offered_tables
from lunecut.learning.training.auto.growth import SOFTNESS, first_cards, grow
from lunecut.learning.training.auto.objective import Cards, Objective
from lunecut.learning.training.auto.prices import prices_of
from lunecut.learning.training.auto.scorecards import in_points
from lunecut.learning.training.auto.simplifying import Simplifier
from lunecut.learning.training.grown import Grown
from lunecut.learning.training.lesson import MIN_ROWS, Lesson, plain_lesson, taught_lesson
from lunecut.model.probabilities import Odds
from lunecut.model.terms import Term

MANY_CLASSES = 10  # past this, one pass through a list loses too many rows to the wrong class's step
THRIFT_ROUNDS = 2  # in which prices fall while a budget of tables is not spent
STEP_TABLES = 3  # a further step is no use with fewer


@dataclass(frozen=True)
class Constraints:
    """What the user asks of the list. Classes are indices into the rows' own."""

    class_weights: Floats
    max_steps: int | None
    max_tables: int | None
    time: int | None
    """The feature that says when a row happened."""
    monotone: int | None
    directions: dict[int, int]
    """For some features, 1 if the probability of the class `monotone` must rise with them, and −1 if it must fall."""
    seed: int
    points_to_double: float


def grow_auto(
    features: Sequence[Feature], members: Members, rows: FoldedRows, asked: Constraints, progress: Progress
) -> tuple[Grown, Odds]:
    """`rows` begins with the members' sample. The odds are over the rows' own classes."""
    sizes = rows.class_sizes() * asked.class_weights
    order = np.lexsort((-sizes, np.arange(len(sizes)) != asked.monotone))
    classes = np.sort(order[: None if asked.max_steps is None else asked.max_steps + 1])
    class_weights = asked.class_weights * np.isin(np.arange(len(sizes)), classes)
    monotone = None if asked.monotone is None else int(np.searchsorted(classes, asked.monotone))
    most = asked.max_steps or len(classes) + MAX_ROWS
    is_contest = len(classes) > MANY_CLASSES and monotone is None and most >= passes.PASSES[0] * len(classes)

    repeats = Repeats(features, members) if asked.max_tables else None  # a brief list has no room for them
    lesson, floor = lesson_and_floor(members, asked, class_weights, repeats)
    objective = Objective(Design(members, offered_tables(members, asked.time, set(asked.directions))), lesson)
    if is_contest and not asked.max_tables and texts.are_all(members.inputs):
        cards = texts.own_cards(objective.design, class_weights, floor)
    else:
        cards = first_cards(objective, floor, is_contest, monotone if len(classes) > 2 else None)
        simplifier = Simplifier(
            objective, prices_of(objective, cards, SOFTNESS), asked.max_tables, monotone, asked.directions
        )
        most = most // passes.PASSES[0] if is_contest else most
        cards = _within_budget(simplifier, cards, most, between(progress, 0, 0.8))
        cards = with_all_rows(simplifier, cards, rows, class_weights, between(progress, 0.8, 1))
    return as_list(features, objective, cards, rows, class_weights, asked)


def lesson_and_floor(
    members: Members, asked: Constraints, class_weights: Floats, repeats: Repeats | None = None
) -> tuple[Lesson, float]:
    """The floor is the least probability of a class."""
    lesson = taught_lesson(members, asked.seed, repeats).weighted(class_weights)
    # Even without noise, no chance is less than that of one more row of the rarest class that is not where expected.
    floor = max(lesson.floor, float(lesson.targets.sum(axis=1).min()) / (len(members.sample) + MIN_ROWS**0.5) ** 2)
    return lesson, roundest(floor, 0.8 * floor, min(1.2 * floor, 0.95 / len(lesson.targets)))


def as_list(
    features: Sequence[Feature],
    objective: Objective,
    cards: Cards,
    rows: FoldedRows,
    class_weights: Floats,
    asked: Constraints,
    given: Sequence[dict[Term, float]] = (),
    fixed: Sequence[set[int]] = (),
) -> tuple[Grown, Odds]:
    """`given` is as for `in_points`, and `fixed` holds each card's features whose tables are all in it."""
    reading, members, floor = cards.reading, objective.design.members, cards.reading.floor
    sizes, classes = rows.class_sizes() * asked.class_weights, np.flatnonzero(class_weights)
    labels = rows.classes[classes[np.append(reading.labels, reading.default or 0)]]
    worth = asked.points_to_double / np.log(2)
    if reading.default is None:  # a contest is fitted in half the log odds that its points count
        cards = replace(cards, weights=2 * cards.weights)
    grown = in_points(features, objective.design, cards, labels, worth, given)
    if reading.default is None:
        sums = (objective.margins(cards) + objective.offsets).astype(np.float64)  # so the offsets are doubled too
        levels = passes.cut_offs(sums, reading.labels, objective.targets, floor, asked.max_steps)
        grown = grown.in_passes(np.unique((worth * levels).round())[::-1])
    # A class without a step keeps its share of the rows.
    floors = np.where(class_weights > 0, floor * sizes[classes].sum(), sizes) / sizes.sum()
    apart = None if reading.apart is None else asked.monotone
    rates = np.bincount(rows.classes, (sizes / sizes.sum() - floors).clip(1e-9)).astype(np.float64)
    grown = texts.with_base_rates(grown, features, members, rates, worth, fixed)
    return grown, Odds(sharpness=[1 / worth] * len(grown.biases), floors=floors.tolist(), apart=apart)


def with_all_rows(
    simplifier: Simplifier, cards: Cards, rows: FoldedRows, class_weights: Floats, progress: Progress
) -> Cards:
    """Every row of a long table has its say: the cards are refitted to each share of them, and averaged."""
    if len(rows) <= 2 * len(simplifier.objective.design.members.sample):
        return cards
    count, weights = -(-len(rows) // MAX_ROWS), [cards.weights]
    for share in range(count):
        plain = plain_lesson(rows[share::count]).weighted(class_weights)
        weights.append(simplifier.refitted(Objective(simplifier.objective.design, plain), cards).weights)
        progress((share + 1) / count)
    return simplifier.shaped(replace(cards, weights=np.mean(weights, axis=0)))


def _within_budget(simplifier: Simplifier, cards: Cards, most: int, progress: Progress) -> Cards:
    """Grown to `most` cards at the most, and simplified. While `max_tables` is not spent, everything gets cheaper."""
    objective, budget, first = simplifier.objective, simplifier.max_tables, cards
    if budget:
        most = min(most, max(budget // STEP_TABLES, len(cards)))
    for turn in range(THRIFT_ROUNDS + 1):
        told = between(progress, 1 - 0.5**turn, 1 - 0.5**turn / 2)
        cards = grow(objective, cards, simplifier.prices.step, most, told)
        simple = simplifier.simplified(cards)
        tables = np.logical_or.reduceat(simple.ties >= 0, objective.design.starts, axis=1)[:, :-1].sum()
        if budget is None or tables >= budget:
            break
        simplifier = replace(simplifier, prices=prices_of(objective, first, SOFTNESS, turn + 1))
    return simple
