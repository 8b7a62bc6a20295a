"""Each scorecard's points in SQL, line for line as the card lists them."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lunecut.data.cells.feature import Feature
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList
from lunecut.model.export.sql.cells import category_column, distance_column, number_column, part_column
from lunecut.model.export.sql.writer import Writer, among, case, number, plus, total
from lunecut.model.scorecards import NAMES, PointsTable, scorecard
from lunecut.model.terms import Term

MAX_NAMED = 300  # tables or steps with a column each, since Postgres allows 1,664 columns
MAX_NESTING = 8  # SQLite's parser ends at about 30

Weighed = list[tuple[Term, float]]


class Card(NamedTuple):
    steps: list[int]
    points: str
    tables: dict[int, str]
    """The points of each feature that it weighs, by the feature's index."""
    usual: dict[int, float]
    """The same for an average row."""


def card_columns(sql: Writer, model: DecisionList) -> list[Card]:
    steps: dict[int, list[int]] = {}
    for place, step in enumerate(model.steps):
        steps.setdefault(place if step.scorecard_of is None else step.scorecard_of, []).append(place)
    weighed = {owner: _by_feature(model, model.steps[owner].weights) for owner in steps}
    cells = _cell_columns(sql, model, _by_feature(model, np.any([model.steps[own].weights for own in steps], axis=0)))

    sql.section("tables", "The points of each feature in each step, as the scorecard lists them.")
    places = {feature.name: index for index, feature in enumerate(model.features)}
    tables: dict[int, dict[int, str]] = {owner: {} for owner in steps}
    is_named = sum(map(len, weighed.values())) <= MAX_NAMED
    for owner in steps:
        for table in scorecard(model, model.steps[owner]):
            index = places[table.feature]
            points = _points(sql, model, model.features[index], table, weighed[owner][index], cells[index])
            tables[owner][index] = sql.let(table.feature, f"step_{owner}", points) if is_named else points

    sql.section("sums", "The row's points in each step.")
    return [
        Card(
            own,
            sql.let("points", str(owner), sql.double(total(list(tables[owner].values())))),
            tables[owner],
            {index: sum(term.mean * weight for term, weight in terms) for index, terms in weighed[owner].items()},
        )
        for owner, own in steps.items()
    ]


def lead_of(sql: Writer, label: int, labels: list[int], logits: list[str], far: float) -> str:
    """As `model.probabilities` defines it. `labels` ends with the default's. The result may lie beyond ±far."""
    is_own, operands, depth = labels[-1] == label, list[str](), 0
    for step in reversed(range(len(logits))):
        if (labels[step] == label) != is_own:
            if operands:
                lead, depth = (sql.greatest if is_own else sql.least)(operands), depth + 1
                is_deep = depth % (MAX_NESTING if sql.dialect else 1) == 0
                operands = [sql.let("lead", f"from_{step + 1}", lead) if is_deep else lead]
            is_own = not is_own
        elif not operands:  # a last step that gives what the default gives changes nothing
            continue
        operands.insert(0, logits[step] if is_own else f"-{logits[step]}")
    if not operands:
        return sql.double(number(far if is_own else -far))
    return (sql.greatest if is_own else sql.least)(operands)


def _by_feature(model: DecisionList, weights: list[float]) -> dict[int, Weighed]:
    weighed: dict[int, Weighed] = {}
    for place in np.flatnonzero(weights).tolist():
        weighed.setdefault(model.terms[place].feature, []).append((model.terms[place], weights[place]))
    return weighed


def _cell_columns(sql: Writer, model: DecisionList, weighed: dict[int, Weighed]) -> dict[int, dict[str, str]]:
    """For each weighed feature, the column of its `value`, and that of each part of a date."""
    sql.section(
        "cells",
        "Each cell as Lunecut reads it: NULL if it is missing, a date as days since 1970, and a category as training "
        "spelled it. The scorecards come next.",
    )
    by_name, cells = {feature.name: feature for feature in model.features}, {}
    spellings = Counter(name.lower() for name in by_name)
    for index, terms in sorted(weighed.items()):
        feature = model.features[index]
        if spellings[feature.name.lower()] > 1 and sql.dialect not in ("postgres", "snowflake"):
            raise InvalidInput(
                f"Most engines cannot tell {feature.name[:40]!r} from a feature that differs only in letter case. "
                "Rename one and train again, or give the dialect postgres or snowflake."
            )
        if feature.kind == "categorical":
            codes = {code for term, _ in terms for code, _ in term.points}
            codes |= {term.category for term, _ in terms if term.kind == "category"}
            weighs_gaps = any(term.kind == "missing" for term, _ in terms)
            value = category_column(sql, feature, dict.fromkeys(sorted(codes)), weighs_gaps)
        else:
            value = number_column(sql, feature)
        if feature.before:
            value = distance_column(sql, feature, value, number_column(sql, by_name[feature.before.column]))
        parts = dict.fromkeys(term.cycle for term, _ in terms)
        cells[index] = {"value": value} | {part: part_column(sql, feature, value, part) for part in parts if part}
    return cells


def _points(
    sql: Writer, model: DecisionList, feature: Feature, table: PointsTable, terms: Weighed, cells: dict[str, str]
) -> str:
    value, gap = cells["value"], sum(weight for term, weight in terms if term.kind == "missing")
    if feature.kind == "categorical":
        whens = [f"{among(value, map(sql.text, each.values))} THEN {number(each.points)}" for each in table.groups]
        return case([*whens, *[f"{value} IS NULL THEN {number(gap)}"] * bool(gap)], "0")
    if model.is_scorecards and table.is_flat_beyond and all(term.kind != "square" for term, _ in terms):
        parts = [_curve(table, value)]
    else:
        parts = [_term(feature, term, weight, value) for term, weight in terms if not term.cycle]
    for part, groups in table.cycles.items():
        whens = [
            f"{among(cells[part], (str(NAMES[part].index(name)) for name in each.values))} THEN {number(each.points)}"
            f"  -- {' '.join(each.values)}"
            for each in groups
        ]
        parts.append(case(whens, "0"))
    return total(parts)


def _curve(table: PointsTable, value: str) -> str:
    def points(exact: float) -> str:
        return number(round(exact, 10))

    whens = [f"{value} IS NULL THEN {points(table.missing)}"]
    whens += [
        f"{among(value, (number(float(code)) for code in each.values))} THEN {points(each.points)}"
        for each in table.groups
    ]
    if not table.knots:
        return case(whens, "0")
    lines = [points(table.knots[0].points)]
    for start, end in pairwise(table.knots):
        rise, run = round(end.points - start.points, 10), float(f"{end.value - start.value:.13g}")
        slope = f" {'-' if rise < 0 else '+'} {number(abs(rise))} * ({plus(value, -start.value)}) / {number(run)}"
        lines.append(points(start.points) + slope * bool(rise))
    for knot, line in zip(table.knots, lines, strict=True):
        whens.append(f"{value} < {number(knot.value)} THEN {line}" + (f"  -- before {knot.date}" if knot.date else ""))
    return case(whens, points(table.knots[-1].points))


def _term(feature: Feature, term: Term, weight: float, value: str) -> str:
    if term.kind in ("missing", "code"):
        holds = "IS NULL" if term.kind == "missing" else f"= {number(term.code)}"
        return f"CASE WHEN {value} {holds} THEN {number(weight)} ELSE 0 END"
    value = f"COALESCE({value}, {number(feature.fill)})"
    ends = [(sign, number(end)) for sign, end in (("<", term.low), (">", term.high)) if end is not None]
    if ends:
        value = f"CASE {''.join(f'WHEN {value} {sign} {end} THEN {end} ' for sign, end in ends)}ELSE {value} END"
    scaled = f"(({plus(value, -term.centre)}) / {term.scale!r})"
    return f"{number(weight)} * {scaled}" + (f" * {scaled}" if term.kind == "square" else "")
