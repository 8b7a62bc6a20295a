"""The list as rules for people to read."""

import re

from lunecut.model.decision_list import DecisionList
from lunecut.model.rules import Rule, readable_steps
from lunecut.model.wording import name_text, quoted, rounded, value_text

WIDTH = 100


def to_text(model: DecisionList) -> str:
    rules = readable_steps(model)
    blocks = ["The first step that holds gives the label. Numbers are rounded.", *map(_rule_text, rules)]
    weights = [weight for rule in rules for weight in rule.weights]
    if any(weight.text in rule.text and weight.text.startswith("[") for rule in rules for weight in rule.weights):
        blocks.append("[...] is 1 where it holds, and otherwise 0.")
    numeric = {weight.feature for weight in weights if weight.kind in ("value", "square")}
    fills = [
        f"{name_text(f.name)} = {value_text(f, rounded(f.fill, f.high - f.low))}"
        for f in model.features
        if f.name in numeric
    ]
    if fills:
        blocks.append(_wrapped(["A missing number counts as", *(f"{fill}," for fill in fills[:-1]), f"{fills[-1]}."]))
    return "\n\n".join(blocks) + "\n"


def _rule_text(rule: Rule) -> str:
    record = f"({rule.rows:,} training {'row' if rule.rows == 1 else 'rows'}, {rule.purity:.1%} pure)"
    if rule.threshold is None:
        return f"{rule.step}. otherwise {quoted(rule.label)}  {record}"
    # Break before an operator, but never inside quotes or brackets.
    pieces = re.findall(r'(?:"(?:\\.|[^"\\])*"|\((?:"(?:\\.|[^"\\])*"|[^")])*\)|(?! (?:[-+]|or) ).)+| ', rule.text)
    condition = _wrapped([f"{rule.step}. if", *(piece for piece in pieces if piece != " ")])
    return f"{condition}\n   then {quoted(rule.label)}  {record}"


def _wrapped(pieces: list[str]) -> str:
    lines = [pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) >= WIDTH:
            lines.append(" " * 5)
        lines[-1] += f" {piece}"
    return "\n".join(lines)
