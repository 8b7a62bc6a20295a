"""The list as one SQL expression, in the subset that SQLite and Postgres share."""

import re

from lunecut.errors import InvalidInput
from lunecut.features.schema import Feature
from lunecut.features.terms import Term
from lunecut.model.decision_list import DecisionList, Step

# SQLite refuses an expression more than 1,000 deep, and each + adds a level, so long sums are nested in groups.
GROUP = 50


def to_sql(model: DecisionList) -> str:
    """A CASE expression over columns named after the features. It gives the label as text.

    NULL is a missing value. A date column is a DATE, a TIMESTAMP or ISO 8601 text, in UTC, read to the second.
    """
    default = _text(model.classes[model.default.label])
    if not model.steps:
        return default + "\n"
    cases = [f"  WHEN {_margin(model, step)} > 0\n  THEN {_text(model.classes[step.label])}\n" for step in model.steps]
    return f"CASE\n{''.join(cases)}  ELSE {default}\nEND\n"


def _margin(model: DecisionList, step: Step) -> str:
    parts = []
    by_category: dict[int, dict[int, float]] = {}
    for weight, term in zip(step.weights, model.terms, strict=True):
        if weight and term.kind == "category":
            weights = by_category.setdefault(term.feature, {})
            weights[term.category] = weights.get(term.category, 0.0) + weight
        elif weight:
            parts.append(_weighted(model.features[term.feature], term, weight))
    parts += [_category_weight(model.features[index], weights) for index, weights in by_category.items()]
    parts.append(_double(repr(step.bias)))
    while len(parts) > GROUP:
        parts = [f"({_sum(parts[start : start + GROUP])})" for start in range(0, len(parts), GROUP)]
    return _sum(parts)


def _weighted(feature: Feature, term: Term, weight: float) -> str:
    cell = _number(feature) if feature.kind == "numeric" else _category(feature)
    if term.kind == "missing":
        return _double(f"CASE WHEN {cell} IS NULL THEN {weight!r} ELSE 0 END")
    value = f"COALESCE({cell}, {feature.fill!r})"
    ends = [(sign, end) for sign, end in (("<", term.low), (">", term.high)) if end is not None]
    if ends:  # the two databases have no name in common for the greater of two numbers
        value = f"CASE {''.join(f'WHEN {value} {sign} {end!r} THEN {end!r} ' for sign, end in ends)}ELSE {value} END"
    scaled = f"(({value} {'+' if term.centre < 0 else '-'} {abs(term.centre)!r}) / {term.scale!r})"
    return f"{weight!r} * {scaled}" + (f" * {scaled}" if term.kind == "square" else "")


def _category_weight(feature: Feature, weights: dict[int, float]) -> str:
    spellings = _spellings(feature.categories)
    cases = "".join(
        f" WHEN {_text(spelling)} THEN {weight!r}" for code, weight in weights.items() for spelling in spellings[code]
    )
    return _double(f"CASE {_category(feature)}{cases} ELSE 0 END")


def _category(feature: Feature) -> str:
    """As in the service, spaces around a cell and an empty cell mean nothing, unless they did in training."""
    text = f"CAST({_name(feature.name)} AS TEXT)"
    if all(category == category.strip() for category in feature.categories):
        text = f"TRIM({text})"
    return text if "" in feature.categories else f"NULLIF({text}, '')"


def _spellings(categories: list[str]) -> list[list[str]]:
    """How the databases print each category: a boolean as true or 1, and 7 in a REAL column as 7.0."""
    truths = [category.lower() for category in categories]
    if sorted(truths) in (["false"], ["true"], ["false", "true"]):
        pairs = zip(categories, truths, strict=True)
        return [sorted({category, truth, "1" if truth == "true" else "0"}) for category, truth in pairs]
    if all(re.fullmatch(r"-?[0-9]+", category) for category in categories):
        return [[category, f"{category}.0"] for category in categories]
    return [[category] for category in categories]


def _number(feature: Feature) -> str:
    if feature.date_format:
        return _days_since_epoch(f"NULLIF(CAST({_name(feature.name)} AS TEXT), '')")
    return f"NULLIF({_double(_name(feature.name))}, 'NaN')"  # Postgres can store NaN, which it ranks above all numbers


def _days_since_epoch(text: str) -> str:
    """The databases share no date function, so this is the Gregorian calendar in integer arithmetic."""
    year, month, day, hour, minute, second = (
        f"CAST('0' || substr({text}, {start}, {length}) AS INTEGER)"
        for start, length in ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 2))
    )
    # Years that start in March end with their leap day.
    march_year = f"({year} - (14 - {month}) / 12)"
    march_month = f"({month} + 9 - ({month} + 9) / 12 * 12)"
    before_year = f"{march_year} * 1461 / 4 - ({march_year} / 100 + 1) * 3 / 4"
    days = f"{before_year} + ({march_month} * 153 + 2) / 5 + {day} - 719469"
    return f"({days} + {_double(f'{hour} * 3600 + {minute} * 60 + {second}')} / 86400)"


def _sum(parts: list[str]) -> str:
    return "\n     + ".join(parts)


def _double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _name(name: str) -> str:
    if not name:
        raise InvalidInput("SQL cannot name a column whose name is empty. Name it and train again.")
    return _quoted(name, '"')


def _text(text: str) -> str:
    return _quoted(text, "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InvalidInput(f"SQL cannot hold the NUL character in {text[:40]!r}. Export another format.")
    return mark + text.replace(mark, mark * 2) + mark
