"""The list as scorecards, or as formulas, for people to read."""

import math
import re

from lunecut.data.cells.schema import Feature
from lunecut.model.decision_list import POINTS_TO_DOUBLE, DecisionList
from lunecut.model.rules import Rule, readable_steps
from lunecut.model.scorecards import Group, Knot, PointsTable
from lunecut.model.wording import json_quoted, name_text, number_text, rounded, value_text

WIDTH = 100
MAX_NAME_WIDTH = 24
# A longer table shows its two ends, and a longer group its commonest values.
MAX_GROUPS, MAX_VALUES, FEW_VALUES = 8, 4, 24


def to_text(model: DecisionList) -> str:
    rules = readable_steps(model)
    if any(step.spread is None for step in model.steps):
        blocks = ["The first step that holds gives the label. Numbers are rounded.", *map(_formula, rules)]
        blocks += _notes_on_formulas(model, rules)
    else:
        gapped = {model.features[term.feature].name for term in model.terms if term.kind == "missing"}
        blocks = [_opening(rules), *(_scorecard(model, rule, gapped) for rule in rules)]
        blocks += _note_on_missing(model, _numbers(rules) - gapped)
    if model.decision:
        label, threshold = (
            json_quoted(model.classes[model.decision.label]),
            number_text(rounded(100 * model.decision.threshold)),
        )
        rule = f"A decision overrules the steps: a row is {label} when the chance of that is {threshold}% or more."
        blocks.insert(1, _wrapped(f"{rule} {_on_decision(model)}".split(), 0))
    return "\n\n".join(blocks) + "\n"


def _opening(rules: list[Rule]) -> str:
    tables = [table for rule in rules for table in rule.scorecard]
    sentences = [
        "Add up a row's points in each step. The first step whose cut-off it reaches gives the label.",
        f"The odds of that label are about even at the cut-off, and double with every {POINTS_TO_DOUBLE} points.",
    ]
    if any(table.knots for table in tables):
        sentences.append("Points run in a straight line from one number to the next, and stay level beyond the ends.")
    if any(rule.rows < sum(other.rows for other in rules) / 200 for rule in rules[:-1]):
        sentences.append("A step that few rows reach is there to rank the rows that come near it.")
    if any(table.kind == "text" for table in tables):
        sentences.append("A text has the points of its words, over the square root of how many different words it has.")
    return _wrapped(" ".join(sentences).split(), 0)


def _on_decision(model: DecisionList) -> str:
    """With two classes, a threshold is nearly the same as other cut-offs."""
    assert model.decision
    threshold = model.decision.threshold
    if len(model.classes) > 2 or not model.calibration.root or not 0 < threshold < 1:
        return ""
    # What one step alone would need, given the least that it leaves to each class.
    most, least = (float(f(shares[model.decision.label] for shares in model.calibration.shares)) for f in (max, min))
    if not least < (share := threshold**2 / (threshold**2 + (1 - threshold) ** 2)) < most:
        return ""
    shift = math.log((most - share) / (share - least)) / model.calibration.sharpness[0]
    label, size = json_quoted(model.classes[model.decision.label]), abs(round(shift))
    lower, higher = ("lower", "higher") if shift > 0 else ("higher", "lower")
    others = f", and the others {size} {higher}" if any(s.label != model.decision.label for s in model.steps) else ""
    if all(step.label != model.decision.label for step in model.steps):
        return f"That is about the same as cut-offs {size} points {higher}."
    return f"That is about the same as cut-offs for {label} {size} points {lower}{others}."


def _record(rule: Rule) -> str:
    if not rule.rows:
        return "(no training row ends here)"
    return f"({rule.rows:,} training {'row' if rule.rows == 1 else 'rows'}, {rule.purity:.1%} pure)"


def _scorecard(model: DecisionList, rule: Rule, gapped: set[str]) -> str:
    """`gapped` names the features whose missing cells have points of their own."""
    if rule.threshold is None:
        return f"{rule.step}. otherwise {json_quoted(rule.label)}  {_record(rule)}"
    features = {feature.name: feature for feature in model.features}
    lines = [
        line for table in rule.scorecard for line in _lines(features[table.feature], table, table.feature in gapped)
    ]
    width = min(max((len(name) for name, _ in lines), default=0), MAX_NAME_WIDTH) + 2
    cut_off = number_text(round(rule.threshold))
    head = f"{rule.step}. {json_quoted(rule.label)} at {cut_off} points or more  {_record(rule)}"
    body = (
        _wrapped([f"   {name:{width - 1}}", *(f"{e}," for e in entries[:-1]), entries[-1]], width + 3)
        for name, entries in lines
    )
    return "\n".join([head, *body])


def _lines(feature: Feature, table: PointsTable, has_gaps: bool) -> list[tuple[str, list[str]]]:
    """The name and the entries of the table, and of each part of a date."""
    name, entries = name_text(table.feature), []
    if table.knots:
        entries = [f"{number_text(knot.points)} at {_place(knot)}" for knot in table.knots]
        if table.knots[0].value > feature.low:
            entries[0] += " or before" if feature.date_format else " or less"
        if table.knots[-1].value < feature.high:
            entries[-1] += " or later" if feature.date_format else " or more"
    elif table.groups:
        entries = _grouped(table.groups, "word" if table.kind == "text" else "value")
    if has_gaps and (table.missing or table.knots):
        entries.append(f"{number_text(round(table.missing))} if missing")
    if entries and not table.knots:
        entries.append("0 for anything else")
    cycles = [(f"{name}, {part}", [*_grouped(groups, ""), "0 otherwise"]) for part, groups in table.cycles.items()]
    return ([(name, entries)] if entries else []) + cycles


def _place(knot: Knot) -> str:
    return knot.date or number_text(knot.value)


def _grouped(groups: list[Group], noun: str) -> list[str]:
    is_long = sum(len(group.values) for group in groups) > FEW_VALUES

    def entry(group: Group) -> str:
        shown = group.values[: MAX_VALUES if is_long else None]
        more = f" and {len(group.values) - len(shown):,} more" if len(shown) < len(group.values) else ""
        return f"{number_text(group.points)} for {' '.join(map(json_quoted, shown) if noun else shown)}{more}"

    if not is_long or len(groups) <= MAX_GROUPS + 1:
        return list(map(entry, groups))
    top, between, bottom = (
        groups[: MAX_GROUPS // 2],
        groups[MAX_GROUPS // 2 : -MAX_GROUPS // 2],
        groups[-MAX_GROUPS // 2 :],
    )
    reach = f"{number_text(between[0].points)} to {number_text(between[-1].points)}"
    return [
        *map(entry, top),
        f"{reach} for {sum(len(group.values) for group in between):,} more {noun}s",
        *map(entry, bottom),
    ]


def _formula(rule: Rule) -> str:
    if rule.threshold is None:
        return f"{rule.step}. otherwise {json_quoted(rule.label)}  {_record(rule)}"
    # Break before an operator, but never inside quotes or brackets.
    pieces = re.findall(r'(?:"(?:\\.|[^"\\])*"|\((?:"(?:\\.|[^"\\])*"|[^")])*\)|(?! (?:[-+]|or) ).)+| ', rule.text)
    condition = _wrapped([f"{rule.step}. if", *(piece for piece in pieces if piece != " ")])
    return f"{condition}\n   then {json_quoted(rule.label)}  {_record(rule)}"


def _notes_on_formulas(model: DecisionList, rules: list[Rule]) -> list[str]:
    notes = []
    if any(weight.text in rule.text and weight.text.startswith("[") for rule in rules for weight in rule.weights):
        notes.append("[...] is 1 where it holds, and otherwise 0.")
    return notes + _note_on_missing(model, _numbers(rules))


def _numbers(rules: list[Rule]) -> set[str]:
    return {weight.feature for rule in rules for weight in rule.weights if weight.kind in ("value", "square")}


def _note_on_missing(model: DecisionList, names: set[str]) -> list[str]:
    fills = [
        f"{name_text(f.name)} = {value_text(f, rounded(f.fill, f.high - f.low))}"
        for f in model.features
        if f.name in names
    ]
    if not fills:
        return []
    return [_wrapped(["A missing number counts as", *(f"{fill}," for fill in fills[:-1]), f"{fills[-1]}."])]


def _wrapped(pieces: list[str], indent: int = 6) -> str:
    lines = [pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) >= WIDTH:
            lines.append(" " * indent + piece)
        else:
            lines[-1] += f" {piece}"
    return "\n".join(lines)
