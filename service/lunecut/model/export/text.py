"""The list as scorecards, or as conditions, for people to read."""

import re
from itertools import groupby

from lunecut.data.cells.feature import Feature
from lunecut.model.decision_list import DecisionList
from lunecut.model.formula import formula
from lunecut.model.rules import Rule, readable_steps
from lunecut.model.scorecards import Group, Knot, PointsTable
from lunecut.model.wording import json_quoted, name_text, number_text, rounded, unit_text, value_text

WIDTH = 100
MAX_NAME_WIDTH = 32
# A longer table shows its two ends, and a longer group its commonest values.
END_GROUPS, MAX_VALUES, FEW_VALUES = 4, 4, 24
TOP_WORDS = 12  # groups at the top of a text's table, which say what the scorecard looks for


def to_text(model: DecisionList) -> str:
    rules = readable_steps(model)
    closing = ["\n".join(_wrapped(each.split(), 3) for each in sentences)] if (sentences := formula(model)) else []
    closing += _reasons(model)
    if not model.is_scorecards:
        blocks = ["The first step that holds gives the label. Numbers are rounded.", *map(_condition, rules)]
        return "\n\n".join(blocks + _notes_on_conditions(model, rules) + closing) + "\n"
    gapped = {model.features[term.feature].name for term in model.terms if term.kind == "missing"}
    blocks = [_opening(model, rules)] if model.steps else []
    # Steps that share a scorecard have a line each, so they stand together.
    for is_shared, run in groupby(rules, lambda rule: rule.scorecard_of is not None):
        cards = [_scorecard(model, rule, gapped) for rule in run]
        blocks += ["\n".join(cards)] if is_shared else cards
    return "\n\n".join(blocks + _note_on_missing(model, _numbers(rules) - gapped) + closing) + "\n"


def _reasons(model: DecisionList) -> list[str]:
    lines = [
        f"   {name_text(name)}: {' '.join(map(json_quoted, filter(None, [reason.code, reason.wording or name])))}"
        for name, reason in model.reasons.items()
    ]
    return ["\n".join(["As reasons, the features are called:", *lines])] if lines else []


def _opening(model: DecisionList, rules: list[Rule]) -> str:
    tables = [table for rule in rules for table in rule.scorecard]
    sentences = ["Add up a row's points in each step. The first step whose cut-off it reaches gives the label."]
    if any(table.knots for table in tables):
        sentences.append("Points run in a straight line from one number to the next, and stay level beyond the ends.")
    if any(table.kind == "numeric" and table.groups for table in tables):
        sentences.append("A code stands outside that line, and has its own points.")
    if any(table.kind == "text" for table in tables):
        sentences.append("A text has the points of its words, over the square root of how many different words it has.")
    if any(feature.cutting == "phrases" and feature.words for feature in model.features):
        sentences.append('Two words in a row count too, and a word that training did not know counts by parts: "ca…".')
    return _wrapped(" ".join(sentences).split(), 0)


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
    source = "" if rule.scorecard_of is None else f" in step {rule.scorecard_of}'s scorecard"
    head = f"{rule.step}. {json_quoted(rule.label)} at {rule.cut_off} points or more{source}  {_record(rule)}"
    body = (
        _wrapped([f"   {name:{width - 1}}", *(f"{e}," for e in entries[:-1]), entries[-1]], width + 3)
        for name, entries in lines
    )
    return "\n".join([head, *body])


def _lines(feature: Feature, table: PointsTable, has_gaps: bool) -> list[tuple[str, list[str]]]:
    """The name and the entries of the table, and of each part of a date."""
    name, entries = name_text(table.feature) + _unit(feature), []
    if table.knots:
        entries = [f"{number_text(knot.points)} at {_place(knot)}" for knot in table.knots]
        if table.knots[0].value > feature.low:
            entries[0] += " or before" if feature.date_format else " or less"
        if table.knots[-1].value < feature.high:
            entries[-1] += " or later" if feature.date_format else " or more"
    if table.kind == "numeric":
        entries += [f"{number_text(round(one.points))} for code {' '.join(one.values)}" for one in table.groups]
    elif table.groups:
        entries = _grouped(table.groups, "word" if table.kind == "text" else "value")
    if table.unseen:
        entries.append(f"{number_text(table.unseen)} if nothing in it is known")
    if has_gaps and (table.missing or table.knots):
        entries.append(f"{number_text(round(table.missing))} if missing")
    if entries and not table.knots:
        listed = {value for group in table.groups for value in group.values}
        rest = [json_quoted(category) for category in feature.categories if category not in listed]
        entries.append(
            f"0 for {' '.join(rest)} or anything else" if 0 < len(rest) <= MAX_VALUES else "0 for anything else"
        )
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

    first = TOP_WORDS if noun == "word" else END_GROUPS
    if not is_long or len(groups) <= first + END_GROUPS + 1:
        return list(map(entry, groups))
    top, between, bottom = groups[:first], groups[first:-END_GROUPS], groups[-END_GROUPS:]
    reach = f"{number_text(between[0].points)} to {number_text(between[-1].points)}"
    return [
        *map(entry, top),
        f"{reach} for {sum(len(group.values) for group in between):,} more {noun}s",
        *map(entry, bottom),
    ]


def _condition(rule: Rule) -> str:
    if rule.threshold is None:
        return f"{rule.step}. otherwise {json_quoted(rule.label)}  {_record(rule)}"
    # Break before an operator, but never inside quotes or brackets.
    pieces = re.findall(r'(?:"(?:\\.|[^"\\])*"|\((?:"(?:\\.|[^"\\])*"|[^")])*\)|(?! (?:[-+]|or) ).)+| ', rule.text)
    condition = _wrapped([f"{rule.step}. if", *(piece for piece in pieces if piece != " ")])
    return f"{condition}\n   then {json_quoted(rule.label)}  {_record(rule)}"


def _notes_on_conditions(model: DecisionList, rules: list[Rule]) -> list[str]:
    notes = []
    if any(weight.text in rule.text and weight.text.startswith("[") for rule in rules for weight in rule.weights):
        notes.append("[...] is 1 where it holds, and otherwise 0.")
    return notes + _note_on_missing(model, _numbers(rules))


def _numbers(rules: list[Rule]) -> set[str]:
    return {weight.feature for rule in rules for weight in rule.weights if weight.kind in ("value", "square")}


def _unit(feature: Feature) -> str:
    return f" ({unit})" if (unit := unit_text(feature)) else ""


def _note_on_missing(model: DecisionList, names: set[str]) -> list[str]:
    fills = [
        f"{name_text(f.name)}{_unit(f)} = {value_text(f, rounded(f.fill, f.high - f.low))}"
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
