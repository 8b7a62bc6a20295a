"""The steps in the user's own column names and units."""

from itertools import pairwise
from typing import Literal

import numpy as np

from lunecut.core.records import Floats, Record
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.model.curves import Curves
from lunecut.model.decision_list import TIE, DecisionList, Step
from lunecut.model.scorecards import PointsTable, scorecard
from lunecut.model.terms import Encoder, Term
from lunecut.model.wording import json_quoted, name_text, number_text, quantity_text, rounded, value_text

# Rounding the weight of a feature this many deviations from zero would move the hyperplane, so it is shown centred.
FAR_FROM_ZERO = 20
MAX_LISTED = 200  # categories in one condition
STEP_WEIGHTS = 20  # wording a step takes as long as wording this many weights
WORDS_A_WEIGHT = 25  # a word is only listed, while a category is also a `Weight`
NOT_SHOWN = "too long to show here: see the export"
LARGEST = float(np.finfo(np.float64).max)


class Weight(Record):
    """Multiplies a part of one feature. `value` is clip(x, low, high) − origin, with the feature's fill for a
    missing x, and `square` is its square. `missing`, `category` and `code` are 1 where that holds, and otherwise 0.
    A text's `code` is that it is unseen. `points` stands for its words or a part of a date, which only the scorecard
    lists."""

    feature: str
    kind: Literal["value", "square", "missing", "category", "code", "points"]
    weight: float
    text: str
    """The part, as the rule's text writes it."""
    category: str | None = None
    code: float | None = None
    low: float | None = None
    high: float | None = None
    origin: float = 0.0


class Rule(Record):
    step: int
    label: str
    rows: int
    """How many training rows ended here."""
    purity: float
    """The share of those rows that carry the label."""
    text: str
    """The condition, rounded for reading."""
    scorecard: list[PointsTable]
    """One table for each feature that the step weighs."""
    scorecard_of: int | None = None
    """The earlier step whose `scorecard` and `weights` this one shares. They are given only there."""
    weights: list[Weight]
    """The same as a flat sum, unrounded."""
    threshold: float | None
    """The step claims a row whose points add up to more than this. Null for the default. Between two classes, a
    decision has moved it."""
    cut_off: int | float | None
    """For a step whose points double the odds by the 20, the same as the least points that it claims."""


def readable_steps(model: DecisionList, most_weights: float = np.inf) -> list[Rule]:
    """One rule for each step, and the default last. Steps past `most_weights` in all are given without their terms."""
    per_weight = [WORDS_A_WEIGHT if model.features[term.feature].words else 1 for term in model.terms]
    sizes = 1 + np.divide([len(term.points) for term in model.terms], per_weight)
    steps, rules = applied_steps(model), list[Rule]()
    for index, ending in enumerate([*steps, model.default]):
        condition: tuple[str, list[Weight], float | None] = ("otherwise", [], None)
        tables, shared, cut_off = [], None, None
        if isinstance(ending, Step):
            shared, cut_off = ending.scorecard_of, None if ending.spread is None else _cut_off(ending.bias)
            condition = (NOT_SHOWN, [], -ending.bias)
            if shared is not None:
                moved = (rules[shared].threshold or 0.0) + steps[shared].bias - ending.bias
                condition = (f"points of step {shared} ≥ {number_text(_cut_off(-moved))}", [], moved)
            elif (most_weights := most_weights - STEP_WEIGHTS - sizes @ np.not_equal(ending.weights, 0)) >= 0:
                with np.errstate(all="ignore"):
                    condition, tables = _condition(model, ending), scorecard(model, ending)
        text, weights, threshold = condition
        rules.append(
            Rule(
                step=index,
                label=model.classes[ending.label],
                rows=ending.rows,
                purity=ending.purity,
                text=text,
                scorecard=tables,
                scorecard_of=shared,
                weights=weights,
                threshold=threshold,
                cut_off=cut_off,
            )
        )
    return rules


def applied_steps(model: DecisionList) -> list[Step]:
    """With the cut-offs that the decision gives them, if it comes down to that."""
    if (shifts := model.shifts()) is None or not shifts.any():
        return model.steps
    moved = zip(model.steps, shifts.tolist(), strict=True)
    return [step.model_copy(update={"bias": step.bias + shift}) for step, shift in moved]


def _cut_off(bias: float) -> int | float:
    """Whole, unless a decision has moved it."""
    points = round(TIE - bias, 2)
    return int(points) if points.is_integer() else points


def _condition(model: DecisionList, step: Step) -> tuple[str, list[Weight], float | None]:
    used = [pair for w, term in zip(step.weights, model.terms, strict=True) if w for pair in _flat(model, w, term)]
    used.sort(key=lambda pair: -abs(pair[0]))
    if not used:
        return "always" if step.bias > 0 else "never", [], -step.bias
    weights = [_weight(model.features[term.feature], term, weight) for weight, term in used]
    # Each part's mean in training. The shown threshold makes up for the rounding of the weights there.
    typical = np.array(
        [term.centre - w.origin if w.kind == "value" else 0.0 for w, (_, term) in zip(weights, used, strict=True)]
    )
    exact = np.array([weight.weight for weight in weights])
    threshold = _capped(typical @ exact - step.bias)
    features = dict.fromkeys(term.feature for _, term in used)
    if len(features) == 1 and len(used) <= MAX_LISTED and not {"points", "code"} & {t.kind for _, t in used}:
        return _one_feature_text(model, used, step.bias), weights, threshold
    if step.spread is not None:
        total = " + ".join(f"points({name_text(model.features[index].name)})" for index in features)
        return f"{total} ≥ {number_text(_cut_off(step.bias))}", weights, threshold
    shown = np.array([rounded(weight) for weight in exact])
    signed = " ".join(
        f"{'-' if number < 0 else '+'} {'' if abs(number) == 1 else number_text(abs(number)) + ' × '}{weight.text}"
        for number, weight in zip(shown, weights, strict=True)
    )
    total = signed[2:] if shown[0] > 0 else "-" + signed[2:]
    return f"{total} > {number_text(rounded(typical @ shown - step.bias, abs(used[0][0]) * 10))}", weights, threshold


def _flat(model: DecisionList, weight: float, term: Term) -> list[tuple[float, Term]]:
    if term.kind != "points" or model.features[term.feature].kind != "categorical":
        return [(weight, term)]
    return [
        (weight * points, Term(feature=term.feature, kind="category", category=code)) for code, points in term.points
    ]


def _weight(feature: Feature, term: Term, weight: float) -> Weight:
    name = name_text(feature.name)
    if term.kind == "points":
        text = f"points({term.cycle}({name}))" if term.cycle else f"points({name})"
        return Weight(feature=feature.name, kind=term.kind, weight=weight, text=text)
    if term.kind == "missing":
        return Weight(feature=feature.name, kind=term.kind, weight=weight, text=f"[{name} is missing]")
    if term.kind == "code":
        text = f"[{name} is unseen]" if feature.kind == "text" else f"[{name} = {number_text(term.code)}]"
        return Weight(feature=feature.name, kind=term.kind, weight=weight, text=text, code=term.code)
    if term.kind == "category":
        category = feature.categories[term.category]
        text = f"[{name} = {json_quoted(category)}]"
        return Weight(feature=feature.name, kind=term.kind, weight=weight, text=text, category=category)

    name = quantity_text(feature)
    ends = [value_text(feature, _tidy(feature, end, term.scale)) for end in (term.low, term.high) if end is not None]
    if ends:
        name = f"{'clip' if len(ends) == 2 else 'min' if term.low is None else 'max'}({', '.join([name, *ends])})"
    origin = term.centre
    if term.kind == "value":
        centred = feature.date_format or abs(term.centre) > FAR_FROM_ZERO * term.scale
        origin = _tidy(feature, term.centre, term.scale * 1000) if centred else 0.0
        if term.low is not None and term.low in (term.centre, term.high):  # a ramp, or the points that ramps start from
            origin = term.centre
    start = origin if term.kind == "value" else _tidy(feature, origin, term.scale)
    if feature.date_format:
        name = f"days({name} - {value_text(feature, start)})"
    elif start:
        name = f"({name} {'-' if start > 0 else '+'} {number_text(abs(start))})"
    return Weight(
        feature=feature.name,
        kind=term.kind,
        weight=_capped(weight / term.scale / (term.scale if term.kind == "square" else 1)),
        text=name + "²" * (term.kind == "square"),
        low=term.low,
        high=term.high,
        origin=origin,
    )


def _one_feature_text(model: DecisionList, used: list[tuple[float, Term]], bias: float) -> str:
    """A hyperplane over one feature is a set of its categories or of its ranges, so say which."""
    weights, terms = np.array([weight for weight, _ in used]), [term for _, term in used]
    index = terms[0].feature
    feature = model.features[index]
    encoder = Encoder([feature], [term.model_copy(update={"feature": 0}) for term in terms])

    def claims(values: list[float] | Floats) -> list[bool]:
        return list(encoder.encode(np.array(values, np.float64)[:, None]) @ weights + bias > 0)

    name = name_text(feature.name)
    if feature.kind == "categorical":
        named = sorted({term.category for term in terms if term.kind == "category"})
        unseen, missing, *claimed = claims([UNSEEN, np.nan, *named])
        odd = [json_quoted(feature.categories[code]) for code, hit in zip(named, claimed, strict=True) if hit != unseen]
        if len(odd) > 1:
            text = f"{name} {'not in' if unseen else 'in'} ({', '.join(odd)})"
        else:
            text = f"{name} {'≠' if unseen else '='} {odd[0]}" if odd else "always" if unseen else "never"
        implied = unseen
    else:
        curves = Curves(terms, weights[None])
        crossings = curves.crossings(np.zeros(1, np.intp), np.full((1, len(curves.features)), -bias))
        ends = np.unique(crossings[~np.isnan(crossings)])
        beyond = np.array([-1, 1]) * min(2 * np.abs(ends).max(initial=0) + 1, LARGEST)
        fences = np.concatenate([beyond[:1], ends, beyond[1:]])
        missing, *claimed = claims(np.append(np.nan, fences[:-1] / 2 + fences[1:] / 2))
        spread = min(np.diff(ends).min(initial=np.inf), *(term.scale for term in terms))
        shown = [value_text(feature, _tidy(feature, end, spread)) for end in ends]
        text = _ranges_text(quantity_text(feature), shown, claimed)
        flagged = any(term.feature == index and term.kind == "missing" for term in model.terms)
        implied = text == "always" if flagged else missing  # a feature without gaps in training needs no word on them
    if missing == implied:
        return text
    if text in ("always", "never"):
        return f"{name} is {'missing' if missing else 'not missing'}"
    return f"{text} or {name} is missing" if missing else f"{text} and {name} is not missing"


def _ranges_text(name: str, ends: list[str], claimed: list[bool]) -> str:
    """`claimed` holds one entry for each stretch before, between and after the ends."""
    ends = [end for end, before, after in zip(ends, claimed, claimed[1:], strict=False) if before != after]
    if not ends:
        return "always" if claimed[0] else "never"
    stretches = [f"{name} < {ends[0]}", *(f"{low} < {name} < {high}" for low, high in pairwise(ends))]
    return " or ".join([*stretches, f"{name} > {ends[-1]}"][0 if claimed[0] else 1 :: 2])


def _tidy(feature: Feature, value: float, spread: float) -> float:
    """Rounded well within the spread. A date that varies by weeks is shown to the hour or the day."""
    if feature.date_format and spread > 1:
        parts = 1 if spread > 500 else 24
        return _capped(np.round(value * parts) / parts)
    return rounded(value, spread * 10)


def _capped(number: float) -> float:
    return float(np.nan_to_num(number))
