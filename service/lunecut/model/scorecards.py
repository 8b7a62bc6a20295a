"""A step as a scorecard: for each feature that it weighs, one curve or table of points in the user's units."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from lunecut.core.records import Floats, Integers, Record
from lunecut.data.cells.dates import DatePart
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.model.decision_list import DecisionList, Step
from lunecut.model.terms import Encoder, Term
from lunecut.model.walk import BLOCK_CELLS
from lunecut.model.wording import date_text, number_text, unit_text

NAMES: dict[DatePart, list[str]] = {
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "hour": [f"{hour}h" for hour in range(24)],
}
SAMPLES = 17  # across the training range, to draw a curve that has squares


class Knot(Record):
    value: float
    points: float
    date: str | None = None
    """For a date, whose value counts days since 1970."""


class Group(Record):
    points: float
    values: list[str]
    """Categories, words, values of a date's part, or a number's special codes. Commonest first."""


class PointsTable(Record):
    """A cell's points. Whatever is not listed has 0."""

    feature: str
    kind: Literal["numeric", "categorical", "text"]
    unit: str | None = Field(None, exclude_if=lambda unit: unit is None)
    """What a knot's value counts, where the cells do not show that: `days before snapshot`, or `seconds`."""
    knots: list[Knot] = []
    """Numeric: the points run straight from each to the next."""
    is_flat_beyond: bool = True
    """False where the step's `weights` go on past the knots, as those of the strict strategy do."""
    groups: list[Group] = []
    """Most points first. A text has its words' points added up, over the square root of how many words it has. A
    special code has these points in place of the curve's."""
    cycles: dict[DatePart, list[Group]] = {}
    """A date's further points, in UTC."""
    missing: float
    """The points of a missing cell."""
    unseen: float = 0.0
    """The points of a text in which nothing is known."""

    def span(self) -> float:
        """From its fewest points to its most."""
        cycles = [group for groups in self.cycles.values() for group in groups]
        points = [knot.points for knot in self.knots] + [group.points for group in (*self.groups, *cycles)]
        return max([*points, self.missing]) - min([*points, self.missing, *([] if self.knots else [0.0])])


def scorecard(model: DecisionList, step: Step) -> list[PointsTable]:
    """The table that can move the sum most comes first."""
    weighed: dict[int, list[tuple[Term, float]]] = {}
    for term, weight in zip(model.terms, model.weights_of(step), strict=True):
        if weight:
            weighed.setdefault(term.feature, []).append((term, weight))
    for term in (model.terms[place] for place in step.idle):
        if term.feature in weighed:
            weighed[term.feature].append((term, 0.0))
    with np.errstate(all="ignore"):
        tables = [_table(model.features[index], terms) for index, terms in weighed.items()]
    return sorted(tables, key=lambda table: -table.span())


def _table(feature: Feature, weighed: list[tuple[Term, float]]) -> PointsTable:
    curved = [(term, weight) for term, weight in weighed if term.kind in ("value", "square")]
    ends = [end for term, _ in curved for end in (term.low, term.high)]
    values = {end for end in ends if end is not None}
    is_flat = None not in ends
    if not is_flat:
        values |= {feature.low, feature.high}
    if any(term.kind == "square" for term, _ in curved):
        values.update((2 * np.linspace(min(values) / 2, max(values) / 2, SAMPLES)).tolist())
    codes = {term.code: weight for term, weight in weighed if term.kind == "code"}
    unseen = codes.pop(UNSEEN, 0.0) if feature.kind == "text" else 0.0
    cells = np.array([np.nan, *sorted(values), *codes])
    encoder = Encoder([feature], [term.model_copy(update={"feature": 0}) for term, _ in curved])
    weights, blocks = np.array([weight for _, weight in curved]), len(cells) * len(curved) // BLOCK_CELLS + 1
    sums = [encoder.encode(block[:, None]) @ weights for block in np.array_split(cells, blocks)]
    missing, *heights = np.nan_to_num(np.concatenate(sums)).tolist()
    heights = [round(height, 9) for height in heights] if is_flat else heights
    coded = (np.array(heights[len(values) :]) + list(codes.values())).round(9)
    groups = _groups(coded, list(map(number_text, codes)), np.arange(len(codes)))

    tables: dict[DatePart | None, Floats] = {}
    for term, weight in weighed:
        if term.kind == "missing":
            missing += weight
        elif term.kind == "points":
            tables[term.cycle] = tables.get(term.cycle, 0.0) + weight * term.table(feature)
        elif term.kind == "category":
            if None not in tables:
                tables[None] = np.zeros(len(feature.categories))
            tables[None][term.category] += weight
    if None in tables:
        groups = _groups(tables[None], feature.categories or feature.words, np.flatnonzero(tables[None]))
    return PointsTable(
        feature=feature.name,
        kind=feature.kind,
        unit=unit_text(feature),
        knots=[
            Knot(value=value, points=points, date=date_text(value) if feature.date_format else None)
            for value, points in zip(sorted(values), heights, strict=False)
        ],
        is_flat_beyond=is_flat,
        groups=groups,
        cycles={part: _groups(points, NAMES[part], np.flatnonzero(points)) for part, points in tables.items() if part},
        missing=round(float(np.nan_to_num(missing)), 9),
        unseen=unseen,
    )


def _groups(points: Floats, names: Sequence[str], listed: Integers) -> list[Group]:
    members: dict[float, list[str]] = {}
    for place, own in zip(listed.tolist(), np.nan_to_num(points[listed]).tolist(), strict=True):
        members.setdefault(own, []).append(names[place])
    return [Group(points=own, values=members[own]) for own in sorted(members, reverse=True)]
