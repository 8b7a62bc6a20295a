"""Keep an earlier list's shape and learn its points again, around any tables that an expert has fixed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.spelling import Spellings
from lunecut.learning.evidence.basis import Basis
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.rows import FoldedRows
from lunecut.learning.training.auto.design import Design, Table, without_codes
from lunecut.learning.training.auto.objective import Cards, Objective
from lunecut.learning.training.auto.prices import prices_of
from lunecut.learning.training.auto.simplifying import SOFTNESS, Simplifier
from lunecut.learning.training.auto.strategy import Constraints, as_list, lesson_and_floor, with_all_rows
from lunecut.learning.training.grown import Grown
from lunecut.learning.training.leads import Reading
from lunecut.model.outline import CardOutline, Outline, ramp, terms_of
from lunecut.model.probabilities import Odds
from lunecut.model.scorecards import NAMES, PointsTable
from lunecut.model.terms import Encoder, Term

START_ROWS = 4096  # on which the earlier points are put in terms of the design. The fit only starts from there
FITS = 2  # the second steers by the curvature near the end, which a fixed table may have moved far from the start


class KeptCard(NamedTuple):
    """A card's outline in terms of the new rows' features."""

    label: int
    """An index into the rows' own classes."""
    learned: dict[int, PointsTable]
    bends: dict[Term, float]
    """Weights of 0 for the learned tables' codes and sloping stretches, which stay whatever their points come to."""
    fixed: dict[Term, float]
    earlier: dict[Term, float]
    bias: float


class KeptDesign(Design):
    def __init__(self, members: Members, features: Sequence[Feature], cards: list[KeptCard], worth: float) -> None:
        """A unit of log odds is `worth` points."""
        self.features, self.cards, self.worth = features, cards, worth
        super().__init__(members, self._tables(members))

    def _tables(self, members: Members) -> Iterator[Table]:
        """With the knots and codes of all the cards. A card ties the ramps between two of its own knots."""
        for each in members.inputs:
            if each.kind != "number":
                yield Table(Basis(each))
                continue
            tables = [card.learned[each.feature] for card in self.cards if each.feature in card.learned]
            knots = np.unique([knot.value for table in tables for knot in table.knots] or [each.fill])
            codes = np.unique([float(text) for table in tables for group in table.groups for text in group.values])
            yield Table(Basis(without_codes(each, members.sample.raw, codes)[0], knots), codes)

    def offsets(self, raw: Floats) -> Singles:
        return (_points(self.features, [card.fixed for card in self.cards], raw) / self.worth).astype(np.float32)

    def ties(self, card: KeptCard, is_contest: bool, monotone: set[int]) -> Integers:
        ties, free = np.full(self.size, -1), self.first_ties(card.label if is_contest else None)
        ties[-1] = self.size - 1
        for table in self.tables:
            each = table.input
            if (earlier := card.learned.get(each.feature)) is None:
                continue
            if table.wide is not None:  # too many to keep their groups, which are drawn anew
                ties[table.columns] = free[table.columns]
            elif each.kind == "number":
                ties[table.columns] = _curve_ties(table, earlier, card)
            elif not (each.part and each.feature in monotone):
                ties[table.columns] = _group_ties(table, earlier, self.features[each.feature])
        return ties


def keep_shape(
    outline: Outline,
    features: Sequence[Feature],
    names: list[str],
    members: Members,
    rows: FoldedRows,
    asked: Constraints,
    progress: Progress,
) -> tuple[Grown, Odds] | None:
    """As `grow_auto`. `names` are those of the table's classes. None if the rows lack the classes for any step."""
    find = Spellings([names[code] for code in rows.classes]).find
    labels = [find(name) for name in outline.model.classes]
    # The rows of a refit may lack a rare class. Its steps go, and if it was the default, so do the last class's.
    kept = [
        _kept(card, label, outline, features)
        for card in outline.cards
        if (label := labels[card.step.label]) is not None
    ]
    default = None if outline.is_contest else labels[outline.model.default.label]
    if default is None and kept and not outline.is_contest:
        default = kept.pop().label
    classes = np.unique([card.label for card in kept] + [default] * (default is not None)).astype(np.intp)
    if len(classes) < 2:
        return None

    class_weights = asked.class_weights * np.isin(np.arange(len(rows.classes)), classes)
    lesson, floor = lesson_and_floor(members, asked, class_weights)
    halves = 2 if outline.is_contest else 1  # a contest is fitted in half the log odds that its points count
    design = KeptDesign(members, features, kept, halves * asked.points_to_double / np.log(2))
    objective, places = Objective(design, lesson), {label: place for place, label in enumerate(classes.tolist())}
    monotone = places.get(asked.monotone)
    reading = Reading(
        np.array([places[card.label] for card in kept]),
        places.get(default),
        floor,
        monotone if len(classes) > 2 else None,
    )
    ties = np.array([design.ties(card, outline.is_contest, set(asked.directions)) for card in kept])
    earlier = _points(features, [card.earlier for card in kept], lesson.raw[:START_ROWS])
    earlier += np.array([card.bias for card in kept])[:, None]
    cards = _nearest(objective, ties, reading, earlier * np.log(2) / outline.points_to_double / halves)

    prices = prices_of(objective, cards, SOFTNESS)
    simplifier = Simplifier(objective, prices, None, monotone, asked.directions, straightens=False)
    for _ in range(FITS):
        cards = simplifier.shaped(simplifier.refitted(objective, cards))
    cards = with_all_rows(simplifier, cards, rows, class_weights, progress)
    fixed = [{term.feature for term in card.fixed} for card in kept]
    given = [card.bends | card.fixed for card in kept]
    return as_list(features, objective, cards, rows, class_weights, asked, given, fixed)


def _kept(card: CardOutline, label: int, outline: Outline, features: Sequence[Feature]) -> KeptCard:
    model, places = outline.model, {feature.name: index for index, feature in enumerate(features)}
    bends, fixed, earlier = dict[Term, float](), dict[Term, float](), dict[Term, float]()
    for place in (*np.flatnonzero(card.step.weights).tolist(), *card.step.idle):
        term = model.terms[place]
        is_bend = term.kind == "code" or (term.kind == "value" and term.low != term.high)
        if is_bend and (feature := model.features[term.feature]).kind == "numeric" and feature.name in card.learned:
            bends[term.model_copy(update={"feature": places[feature.name], "mean": 0.0})] = 0.0
    for name in card.fixed:
        fixed |= terms_of(card.fixed[name], places[name], features[places[name]])
    for name in (name for name in card.earlier if name in card.learned or name in card.fixed):
        earlier |= terms_of(card.earlier[name], places[name], features[places[name]])
    # A table that is gone leaves its average points behind.
    gone = card.earlier.keys() - card.learned.keys() - card.fixed.keys()
    weighed = zip(model.terms, card.step.weights, strict=True)
    bias = card.step.bias + sum(term.mean * own for term, own in weighed if model.features[term.feature].name in gone)
    return KeptCard(label, {places[name]: table for name, table in card.learned.items()}, bends, fixed, earlier, bias)


def _curve_ties(table: Table, earlier: PointsTable, card: KeptCard) -> Integers:
    ties, each = table.columns.copy(), table.input
    ties[: table.basis.levels] = -1
    for low, high in pairwise(knot.value for knot in earlier.knots):
        if ramp(each.feature, low, high) in card.bends:
            start, end = table.basis.knots.searchsorted([low, high])
            ties[start:end] = table.start + start
    if each.has_gaps and Term(feature=each.feature, kind="missing") not in card.earlier:
        ties[table.basis.levels] = -1
    return ties


def _group_ties(table: Table, earlier: PointsTable, feature: Feature) -> Integers:
    """Values that had the same points still do. Those that had none, and new ones, are what the rest count from."""
    part = table.input.part
    groups, names = (earlier.cycles.get(part, []), NAMES[part]) if part else (earlier.groups, feature.categories)
    given = {value: group.points for group in groups for value in group.values}
    points = [given.get(name, 0.0) for name in names] + [earlier.missing] * table.input.has_gaps
    return np.array([table.start + points.index(own) if own else -1 for own in points])


def _points(features: Sequence[Feature], cards: list[dict[Term, float]], raw: Floats) -> Floats:
    """(cards, rows)."""
    points = np.zeros((len(cards), len(raw)))
    for line, card in zip(points, cards, strict=True):
        if card:
            line += Encoder(features, list(card)).encode(raw) @ np.array(list(card.values()))
    return points


def _nearest(objective: Objective, ties: Integers, reading: Reading, margins: Floats) -> Cards:
    """The cards that come nearest to the leading rows' margins. A list has many minima, and must stay in its own."""
    cards, rows = Cards(np.zeros(ties.shape), ties, reading), slice(margins.shape[1])
    roots = objective.roots(cards, np.tile(objective.sizes, (len(cards), 1)))
    for weights, root, wanted in zip(cards.weights, roots, margins - objective.margins(cards)[:, rows], strict=True):
        lines = objective.points[root.columns, rows].T @ root.directions
        weights[root.columns] = root.directions @ np.linalg.lstsq(lines, wanted, rcond=1e-3)[0]
    return cards
