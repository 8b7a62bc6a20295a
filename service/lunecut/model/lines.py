"""How many training rows fall on each line of a scorecard, and how many of those have the step's class."""

import numpy as np

from lunecut.core.records import Floats, Integers, Record
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.dates import DatePart, date_part
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.data.cells.schema import raw_matrix
from lunecut.model.decision_list import DecisionList
from lunecut.model.scorecards import NAMES, Group, PointsTable, scorecard

MAX_TABLES = 300  # that are counted: nobody reads a longer document
CHUNK_CELLS = 2**23


class Line(Record):
    rows: int
    of_class: int
    """Those of them that carry the step's label."""


class TableLines(Record):
    """All the training rows, whichever step claims them. The lists follow those of the scorecard's table."""

    step: int
    feature: str
    stretches: list[Line]
    """Below the first knot, and then from each knot up to the next or beyond. Special codes are not among them."""
    groups: list[Line]
    """Empty for a text, whose rows have many words."""
    other: Line
    """Cells on no stretch and in no group. For a text, all that are not missing."""
    cycles: dict[DatePart, list[Line]]
    """For each group, and then for all other dates."""
    missing: Line


def count_lines(model: DecisionList, columns: Columns, codes: Integers) -> list[TableLines]:
    """`codes` holds each row's class, or −1 to leave it out."""
    tables: list[tuple[int, PointsTable]] = []
    for place, step in enumerate(model.steps):
        if step.scorecard_of is None and len(tables) < MAX_TABLES and model.is_scorecards:
            tables += [(place, table) for table in scorecard(model, step)]
    by_name = {feature.name: feature for feature in model.features}
    names = {table.feature for _, table in tables}
    partners = {feature.before.column for name in names if (feature := by_name[name]).before}
    features = [by_name[name] for name in sorted(names | partners)]
    places, kept = {feature.name: index for index, feature in enumerate(features)}, np.flatnonzero(codes >= 0)
    sums: list[dict[DatePart | None, Integers]] = [{} for _ in tables]
    for rows in np.array_split(kept, len(kept) * len(features) // CHUNK_CELLS + 1) if tables else []:
        raw = np.asarray(raw_matrix(features, columns[rows]))
        for (place, table), own in zip(tables, sums, strict=True):
            cells, is_of_class = raw[:, places[table.feature]], codes[rows] == model.steps[place].label
            for part, (lines, count) in _lines_of(table, by_name[table.feature], cells).items():
                counted = np.bincount(2 * lines + is_of_class, minlength=2 * count).reshape(count, 2)
                own[part] = own.get(part, 0) + counted
    return [_described(place, table, own) for (place, table), own in zip(tables, sums, strict=True)]


def _lines_of(table: PointsTable, feature: Feature, cells: Floats) -> dict[DatePart | None, tuple[Integers, int]]:
    """Each cell's line and the number of lines, which end with `other` and `missing`. The table's own go by None."""
    found: dict[DatePart | None, tuple[Integers, int]] = {
        part: _grouped(groups, NAMES[part], date_part(cells, part)) for part, groups in table.cycles.items()
    }
    if table.kind != "numeric":
        return {None: _grouped(table.groups if table.kind == "categorical" else [], feature.categories, cells)}
    stretches = len(table.knots) + bool(table.knots)
    other = stretches + len(table.groups)
    lines = np.searchsorted([knot.value for knot in table.knots], cells, "right") + other * (not stretches)
    for line, group in enumerate(table.groups, stretches):
        lines[np.isin(cells, list(map(float, group.values)))] = line
    return found | {None: (np.where(np.isnan(cells), other + 1, lines), other + 2)}


def _grouped(groups: list[Group], names: list[str], cells: Floats) -> tuple[Integers, int]:
    lines, other = {value: line for line, group in enumerate(groups) for value in group.values}, len(groups)
    by_code = np.array([*(lines.get(name, other) for name in names), other])
    known = np.where((cells >= 0) & (cells < len(names)), cells, UNSEEN).astype(np.intp)
    return np.where(np.isnan(cells), other + 1, by_code[known]), other + 2


def _described(step: int, table: PointsTable, counts: dict[DatePart | None, Integers]) -> TableLines:
    lines = {
        part: [Line(rows=rest + own, of_class=own) for rest, own in counted.tolist()]
        for part, counted in counts.items()
    }
    (*listed, other, missing), stretches = lines[None], len(table.knots) + bool(table.knots)
    return TableLines(
        step=step,
        feature=table.feature,
        stretches=listed[:stretches],
        groups=listed[stretches:],
        other=other,
        cycles={part: own[:-1] for part, own in lines.items() if part},
        missing=missing,
    )
