"""What `from_version` keeps of a list of scorecards, and the tables that `set` fixes in it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from lunecut.core.options.training import TrainOptions
from lunecut.core.records import Record
from lunecut.data.cells.columns import Categories, Columns, Texts
from lunecut.data.cells.dates import DatePart
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.data.cells.spelling import Spellings
from lunecut.errors import InvalidInput, listed
from lunecut.model.decision_list import POINTS_TO_DOUBLE, DecisionList, Step
from lunecut.model.probabilities import Odds
from lunecut.model.scorecards import NAMES, Group, Knot, PointsTable, scorecard
from lunecut.model.terms import Term
from lunecut.model.wording import date_text, number_text

MAX_KNOTS = 200  # and as many codes, well within what an import allows a curve
MAX_POINTS = 1e6  # the fit counts in single precision, which cannot tell one point from the next far past this


class SetTable(Record):
    """A points table to fix, written as a scorecard gives it. With only `step` and `feature`, it is removed."""

    step: NonNegativeInt
    feature: str
    kind: Literal["numeric", "categorical", "text"] | None = None
    unit: str | None = Field(None, exclude=True)
    knots: list[Knot] = Field([], max_length=MAX_KNOTS)
    is_flat_beyond: Literal[True] = True
    groups: list[Group] = []
    cycles: dict[DatePart, list[Group]] = {}
    missing: float | None = None
    """Left out, a missing number has the points of the training median, and any other missing cell has 0."""
    unseen: float = 0.0

    @property
    def is_removal(self) -> bool:
        return not (self.knots or self.groups or self.cycles or self.unseen) and self.missing is None


@dataclass(frozen=True)
class CardOutline:
    """One scorecard. Its tables go by their features' names."""

    step: Step
    earlier: dict[str, PointsTable]
    learned: dict[str, PointsTable]
    """Those of the earlier tables whose points are learned again."""
    fixed: dict[str, SetTable]


@dataclass(frozen=True)
class Outline:
    model: DecisionList
    cards: list[CardOutline]

    @classmethod
    def of(cls, model: DecisionList, changes: Sequence[SetTable] = ()) -> Self:
        owners = [step for step in model.steps if step.scorecard_of is None]
        tables = [{table.feature: table for table in scorecard(model, step)} for step in owners]
        if not model.steps:
            raise InvalidInput.of("from_version", "That version has no step, so there is no shape to keep.")
        is_flat = all(table.is_flat_beyond for own in tables for table in own.values())
        if not (model.is_scorecards and is_flat and owners == model.steps[: len(owners)]):
            cause = "That version's steps are no scorecards: the strict strategy or 0.1.0 made it. Train one afresh."
            raise InvalidInput.of("from_version", cause)
        changed: list[dict[str, SetTable]] = [{} for _ in owners]
        for change in changes:
            _check(change, model, tables)
            if changed[change.step].setdefault(change.feature, change) is not change:
                raise _fault(change, "is given twice. Keep one")
        cards = []
        for place, (step, earlier, own) in enumerate(zip(owners, tables, changed, strict=True)):
            fixed = {name: table for name, table in own.items() if not table.is_removal}
            learned = {name: table for name, table in earlier.items() if name not in own}
            if own and not learned and not any(any(_all_points(table)) for table in fixed.values()):
                raise InvalidInput.of("set", f"Step {place} would have no points left. Keep one of its tables.")
            cards.append(CardOutline(step, earlier, learned, fixed))
        return cls(model, cards)

    @property
    def is_contest(self) -> bool:
        """Whether the steps pass through the scorecards again and again."""
        return len(self.cards) < len(self.model.steps)

    @property
    def points_to_double(self) -> float:
        return self.model.points_to_double if isinstance(self.model.calibration, Odds) else POINTS_TO_DOUBLE

    @property
    def weighed(self) -> list[Feature]:
        names = {name for card in self.cards for name in (*card.learned, *card.fixed)}
        return [feature for feature in self.model.features if feature.name in names]

    def require_data(self, kinds: Mapping[str, str], classes: Collection[str]) -> None:
        """`kinds` holds the columns that may be learned from."""
        for feature in self.weighed:
            if (kind := kinds.get(feature.name)) != feature.kind:
                fault = f"is {kind} here, not {feature.kind}" if kind else "is absent, excluded or left out here"
                cause = f"That version weighs {feature.name[:40]!r}, which {fault}. Remove its tables with set."
                raise InvalidInput.of("from_version", cause)
        find = Spellings(list(classes)).find
        for label in (self.model.classes[ending.label] for ending in self.model.endings):
            if find(label) is None:
                raise InvalidInput.of("from_version", f"That version has a step for {label[:40]!r}, and no row has it.")

    def require_options(self, options: TrainOptions) -> None:
        for name in ("strategy", "max_steps", "max_tables"):
            if getattr(options, name) != TrainOptions.model_fields[name].default:
                cause = f"from_version keeps a version's steps and tables, so {name} has no effect."
                raise InvalidInput(cause, "Leave one of them out.", **{name: (), "from_version": ()})
        if (monotone := options.monotone) is None:
            return
        label, labels = Spellings(self.model.classes).find(monotone.label), [card.step.label for card in self.cards]
        has_several = len({*labels, self.model.default.label}) > 2
        leads = label in labels and labels[: labels.count(label)] == [label] * labels.count(label)
        if has_several and (self.is_contest or not leads):
            cause = f"It needs the steps of {monotone.label!r} to come first, and that version's do not. Train afresh."
            raise InvalidInput.of("monotone", cause)
        directions = dict.fromkeys(monotone.rises_with, 1) | dict.fromkeys(monotone.falls_with, -1)
        for card in self.cards:
            sign = 1 if card.step.label == label else 0 if has_several else -1
            for name, table in card.fixed.items():
                way = sign * directions.get(name, 0)
                if way and (table.cycles or (way * np.diff([knot.points for knot in table.knots]) < 0).any()):
                    raise _fault(table, "turns back, which monotone forbids. Change it, or give another monotone")

    def adapted(self, feature: Feature, few_categories: int) -> Feature:
        """A feature of new rows, so that it knows what the tables list, though no row has that any more."""
        earlier = next((each for each in self.weighed if each.name == feature.name), None)
        if earlier is None:
            return feature
        if _unit(earlier) != _unit(feature):
            cause = f"That version reads {feature.name[:40]!r} in other units than these rows give it. Train afresh."
            raise InvalidInput.of("from_version", cause)
        fixed = [card.fixed[feature.name] for card in self.cards if feature.name in card.fixed]
        if feature.kind == "text":  # what a word counts depends on which others are known
            return earlier if fixed or earlier.cutting != feature.cutting else feature
        named = [value for table in fixed for group in table.groups for value in group.values if earlier.categories]
        named += earlier.categories if len(earlier.categories) <= few_categories else []
        return feature.model_copy(update={"categories": list(dict.fromkeys([*feature.categories, *named]))})


def kinds_of(columns: Columns) -> dict[str, str]:
    """Of those that may be learned from."""
    return {
        name: "text" if isinstance(cells, Texts) else "categorical" if isinstance(cells, Categories) else "numeric"
        for name, cells in columns.by_name.items()
        if name not in columns.left_out
    }


def ramp(index: int, low: float, high: float) -> Term:
    """From 0 at one knot to 1 at the next."""
    return Term(feature=index, kind="value", low=low, high=high, centre=low, scale=high - low)


def terms_of(table: PointsTable | SetTable, index: int, feature: Feature) -> dict[Term, float]:
    """The weights that give the feature at this index the table's points. A level stretch has the weight 0."""
    terms: dict[Term, float] = {}
    values, heights = np.array([(knot.value, knot.points) for knot in table.knots] or [(0.0, 0.0)]).T

    def at(value: float) -> float:
        return float(np.interp(value / 2, values / 2, heights))

    if heights[0] or len(table.knots) == 1:
        first, unit = table.knots[0].value, abs(table.knots[0].value) or 1.0
        # Ramps start from 0 points. Clipped to one value, this is 1 for every cell.
        terms[Term(feature=index, kind="value", low=first, high=first, centre=first - unit, scale=unit)] = at(first)
    for start, end in pairwise(table.knots):
        terms[ramp(index, start.value, end.value)] = end.points - start.points
    lists: dict[DatePart | None, tuple[list[Group], list[str]]] = {
        part: (groups, NAMES[part]) for part, groups in table.cycles.items()
    }
    if feature.kind == "numeric":
        for code, points in ((float(text), group.points) for group in table.groups for text in group.values):
            terms[Term(feature=index, kind="code", code=code)] = points - at(code)
    else:
        lists[None] = table.groups, feature.categories or feature.words
    for part, (groups, names) in lists.items():
        given = {value: group.points for group in groups for value in group.values}
        if entries := tuple((place, given[name]) for place, name in enumerate(names) if given.get(name)):
            terms[Term(feature=index, kind="points", cycle=part, points=entries)] = 1.0
    if table.missing is not None and (gap := round(table.missing - at(feature.fill), 12)):
        terms[Term(feature=index, kind="missing")] = gap
    if table.unseen:
        terms[Term(feature=index, kind="code", code=UNSEEN)] = table.unseen
    return terms


def _unit(feature: Feature) -> object:
    return feature.kind, bool(feature.date_format), feature.before and feature.before.column


def _all_points(table: SetTable) -> list[float]:
    entries: list[Knot | Group] = [*table.knots, *table.groups, *(g for own in table.cycles.values() for g in own)]
    return [*(entry.points for entry in entries), table.missing or 0.0, table.unseen]


def _fault(table: SetTable, text: str) -> InvalidInput:
    return InvalidInput.of("set", f"The table of {table.feature[:40]!r} in step {table.step} {text}.")


def _check(table: SetTable, model: DecisionList, tables: list[dict[str, PointsTable]]) -> None:
    features = {feature.name: feature for feature in model.features}
    if table.step >= len(model.steps):
        raise InvalidInput.of("set", f"Step {table.step} has no scorecard. The last that has is {len(tables) - 1}.")
    if (owner := model.steps[table.step].scorecard_of) is not None:
        raise InvalidInput.of("set", f"Step {table.step} shares the scorecard of step {owner}. Set the table there.")
    if (feature := features.get(table.feature)) is None:
        cause = f"{table.feature[:40]!r} is no feature of that version. Those are {listed(features, table.feature)}."
        raise InvalidInput.of("set", cause)
    if table.is_removal and table.feature not in tables[table.step]:
        raise _fault(table, f"cannot be removed. The step has {listed(tables[table.step], table.feature)}")
    fitting = {"knots": feature.kind == "numeric", "cycles": feature.date_format, "unseen": feature.kind == "text"}
    for name, fits in (fitting | {"kind": table.kind == feature.kind}).items():
        if getattr(table, name) and not fits:
            raise _fault(table, f"has {name} that a {feature.kind} feature like this cannot have")
    if max(map(abs, _all_points(table))) > MAX_POINTS:
        raise _fault(table, f"has points past ±{MAX_POINTS:,.0f}")
    if feature.kind == "numeric":
        _check_curve(table)
    else:
        _check_groups(table, table.groups, feature.categories or feature.words)
    for part, groups in table.cycles.items():
        _check_groups(table, groups, NAMES[part])


def _check_curve(table: SetTable) -> None:
    for start, end in pairwise(knot.value for knot in table.knots):
        if not 0 < end - start < math.inf:
            raise _fault(table, f"needs knots in rising order, and has {number_text(end)} after {number_text(start)}")
    for knot in table.knots:
        if knot.date is not None and knot.date != (meant := date_text(knot.value)):
            raise _fault(table, f"has the date {knot.date[:40]!r} at a value that means {meant}. Change both")
    try:
        codes = [float(text) for group in table.groups for text in group.values]
    except ValueError:
        codes = [math.nan]
    if not np.isfinite(codes).all() or not len(set(codes)) == len(codes) <= MAX_KNOTS:
        raise _fault(table, f"needs its special codes as numbers, each once, and {MAX_KNOTS} at the most")


def _check_groups(table: SetTable, groups: list[Group], names: list[str]) -> None:
    known, met = set(names), set[str]()
    for value in (value for group in groups for value in group.values):
        if value not in known:
            raise _fault(table, f"lists {value[:40]!r}, which that version never saw. It knows {listed(names, value)}")
        if value in met:
            raise _fault(table, f"lists {value[:40]!r} twice")
        met.add(value)
