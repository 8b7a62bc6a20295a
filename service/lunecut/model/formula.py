"""How a list's points become its labels and probabilities, in sentences that a reader can check by hand."""

import numpy as np

from lunecut.core.options.training import Scale
from lunecut.model.decision_list import DecisionList
from lunecut.model.probabilities import FAR, Odds
from lunecut.model.scale import score_line, scores_of
from lunecut.model.wording import json_quoted, number_text, rounded

MAX_NESTED = 8  # steps in a formula that is written out
LISTED_DOUBLINGS = np.arange(-6, 10)  # from even odds, as far as lenders draw their cut-offs
NOTABLE_BEND = 0.03  # log odds, which is about a point in 20 to the doubling


def formula(model: DecisionList) -> list[str]:
    """It goes with the cut-offs of `readable_steps`."""
    sentences = _of_chances(model)
    if doubt := model.doubt:
        sentences.append(
            f"By a decision, a row keeps its step's label only if the chance of that is {_percent(doubt.threshold)} "
            f"or more. Any other row is {json_quoted(doubt.otherwise)}."
        )
    return sentences + (_of_scores(model, model.scale) if model.scale else [])


def _of_chances(model: DecisionList) -> list[str]:
    odds = model.calibration
    if not model.steps:
        shares = odds.floors if isinstance(odds, Odds) else odds.shares[0]
        chances = (f"{_percent(share)} {json_quoted(name)}" for name, share in zip(model.classes, shares, strict=True))
        return [f"Every row has the same chances: {', '.join(chances)}."]
    if not model.is_scorecards:
        sentences = []
    elif not isinstance(odds, Odds):
        sentences = ["This version was trained before 0.3.0, and its probabilities cannot be read off its points."]
    elif len({ending.label for ending in model.endings}) == 2:
        return _of_two_classes(model, odds)
    else:
        sentences = _of_several_classes(model, odds)
    if model.decision:
        label, threshold = json_quoted(model.classes[model.decision.label]), _percent(model.decision.threshold)
        rule = f"a row is {label} exactly when the chance of that is {threshold} or more."
        sentences.append(
            f"A decision overrules the cut-offs: {rule}" if model.shifts() is None else f"With these, {rule}"
        )
    return sentences


def _of_two_classes(model: DecisionList, odds: Odds) -> list[str]:
    label, double = _flagged(model), number_text(model.points_to_double)
    name, start = json_quoted(model.classes[label]), "lead"
    sentences = ["A step's margin is the row's points less the cut-off."]
    sentences.append(f"The lead of {name} is {_nested(model, label)}." if len(model.steps) <= MAX_NESTED else _LEAD)
    if model.decision:
        needed, threshold = odds.lead_for(label, model.decision.threshold), _percent(model.decision.threshold)
        if abs(needed) == FAR:
            return [f"A decision asks for a chance of {threshold}, so {'no' if needed > 0 else 'every'} row is {name}."]
        sentences.insert(0, f"The cut-offs are those of a decision: {name} is given from a chance of {threshold} on.")
        if points := round(needed / odds.sharpness[0], 2):
            start = f"(lead {'+' if points > 0 else '-'} {number_text(abs(points))})"
    span = f"{_percent(odds.floors[label])} + {_percent(1 - sum(odds.floors))}" if any(odds.floors) else "1"
    sentences.append(f"The chance of {name} is {span} / (1 + 2^(-{start} / {double})).")
    doubling = f"So every {double} points double its odds"
    if not any(odds.floors):
        return [*sentences, f"{doubling}."]
    least, most = _percent(odds.floors[label]), _percent(1 - sum(odds.floors) + odds.floors[label])
    return [*sentences, f"{doubling}, short of {least} and {most}, which allow for wrong labels."]


def _flagged(model: DecisionList) -> int:
    """Of two classes, the one whose lead the formula gives."""
    if model.decision:
        return model.decision.label
    return next(step.label for step in model.steps if step.label != model.default.label)


def _of_scores(model: DecisionList, scale: Scale) -> list[str]:
    name, (start, slope), odds = json_quoted(scale.label), score_line(scale), model.calibration
    sentences = [
        f"The score is {number_text(scale.score)} at odds of {number_text(scale.odds)} to 1 on {name}, "
        f"and gains {number_text(scale.double)} each time that they double."
    ]
    has_two = len(model.classes) == len({ending.label for ending in model.endings}) == 2
    if not (has_two and model.is_scorecards and isinstance(odds, Odds)):
        return sentences
    label = _flagged(model)
    way = 1 if model.classes[label] == scale.label else -1
    lead = odds.lead_for(label, model.decision.threshold) if model.decision else 0.0
    if abs(lead) == FAR:
        return sentences
    # What is counted is `zero` at a lead of no log odds, and `worth` more with each unit.
    counted, worth = "lead", model.points_to_double / np.log(2)
    zero = -lead * worth
    if len(model.steps) == 1:
        counted, zero, worth = "points", -model.steps[0].bias, worth if model.steps[0].label == label else -worth
    rate = round(way * slope / worth, 6)
    times = "" if abs(rate) == 1 else f"{number_text(abs(rate))} × "
    line = f"{_score(start - rate * zero)} {'+' if rate > 0 else '-'} {times}{counted}"
    sentences.append(f"That is {'about ' * any(odds.floors)}{line}.")
    bends = []
    for doublings in LISTED_DOUBLINGS + np.log2(scale.odds) % 1:
        straight, needed = way * doublings * np.log(2), odds.lead_for(label, 1 / (1 + 2 ** (-way * doublings)))
        if abs(needed) < FAR and abs(needed - straight) > NOTABLE_BEND:
            bends.append(f"{zero + worth * needed:.1f} gives {_score(start + scale.double * doublings)}")
    if bends:
        sentences.append(
            f"The least chances bend it: {'a total' if len(model.steps) == 1 else 'a lead'} of {', '.join(bends)}."
        )
    chance = odds.floors[label] + (1 - sum(odds.floors)) / (1 + np.exp(-lead))
    (cut_off,) = scores_of(model, np.where(np.arange(2) == label, chance, 1 - chance)[None])
    side = "above" if way > 0 else "below"
    return [*sentences, f"A row is {json_quoted(model.classes[label])} {side} a score of {_score(cut_off)}."]


def _score(score: float) -> str:
    return number_text(round(score, 2))


_LEAD = (
    "For a class's lead, go up the list from its end. At a step of that class, take the larger of its margin and the "
    "lead so far. At any other step, take the smaller of minus its margin and the lead so far."
)


def _of_several_classes(model: DecisionList, odds: Odds) -> list[str]:
    sentences = ["A step's margin is the row's points less the cut-off.", _LEAD]
    sentences.append(f"A class's weight is 1 / (1 + 2^(-lead / {number_text(model.points_to_double)})).")
    if odds.apart is None:
        sentences.append("Its share is its weight over that of all classes.")
    else:
        name = json_quoted(model.classes[odds.apart])
        sentences.append(f"The share of {name} is its weight, and the other classes divide the rest by theirs.")
    if not any(odds.floors):
        return [*sentences, "That share is its chance."]
    given = {ending.label for ending in model.endings}
    sentences.append(
        f"To allow for wrong labels, its chance is {_percent(odds.floors[model.default.label])} "
        f"+ {_percent(1 - sum(odds.floors))} of that share."
    )
    if rest := [code for code, floor in enumerate(odds.floors) if floor and code not in given]:
        fixed = (f"{_percent(odds.floors[code])} {json_quoted(model.classes[code])}" for code in rest)
        sentences.append(f"A class without a step has a fixed chance: {', '.join(fixed)}.")
    return sentences


def _nested(model: DecisionList, label: int) -> str:
    """Such as `min(-margin 0, max(margin 1, margin 2))`."""
    operands, operation = list[str](), ""
    for place in reversed(range(len(model.steps))):
        is_own = model.steps[place].label == label
        if len(operands) > 1 and operation != ("max" if is_own else "min"):
            operands = [f"{operation}({', '.join(operands)})"]
        operands, operation = [f"{'' if is_own else '-'}margin {place}", *operands], "max" if is_own else "min"
    return operands[0] if len(operands) == 1 else f"{operation}({', '.join(operands)})"


def _percent(share: float) -> str:
    return f"{rounded(100 * share, 100 * (1 - share)):.10f}".rstrip("0").removesuffix(".") + "%"
