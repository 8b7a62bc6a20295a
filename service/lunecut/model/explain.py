"""Why a row got its label: what each feature adds to the label's lead over the whole list."""

import math
from itertools import chain, product
from typing import Any, NotRequired
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # pydantic refuses the standard library's before Python 3.12

from lunecut.core.options.training import Reason
from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.spelling import class_code
from lunecut.data.cells.words import bags_in
from lunecut.errors import InvalidInput
from lunecut.model.boundaries import Boundaries, applied_shifts
from lunecut.model.decision_list import DecisionList
from lunecut.model.probabilities import FAR
from lunecut.model.walk import Walker
from lunecut.model.wording import date_text, unit_text

CHUNK_CELLS = 2**16
MAX_TEXT, MAX_WORDS = 200, 20
MAX_CARDS = 4  # that share in one row's lead. Time doubles with each, and the others stay in the baseline


@with_config(ConfigDict(use_attribute_docstrings=True))
class Word(TypedDict):
    word: str
    """A word of the text, or two in a row. One that training did not know counts by its parts."""
    points: float
    """What it adds to the label's lead. Positive speaks for the label."""


@with_config(ConfigDict(use_attribute_docstrings=True))
class Share(TypedDict):
    feature: str
    value: float | str | None
    """The row's number, date, category or text. Null for a missing cell, and for an unseen category or text."""
    unit: NotRequired[str]
    """What `value` and `boundary` count, where the cells do not show that: `days before snapshot`, or `seconds`."""
    points: float | None
    """What the scorecard of the step in `hyperplane` gives that value."""
    share: float
    """What the feature adds to the distance, against an average row. Positive speaks for the label."""
    boundary: float | str | None
    """The nearest number or date at which the row would lose the label, or gain it, all else equal. Null if none."""
    words: NotRequired[list[Word]]
    """Of a text: its strongest, in the same order as the features."""


@with_config(ConfigDict(use_attribute_docstrings=True))
class Explanation(TypedDict):
    step: int
    """The step that claimed the row. The default counts as the last."""
    label: str
    """The row's label, or the class that reasons were asked for."""
    likeliest: NotRequired[str]
    """Where that label is the decision's `otherwise`: the row's likeliest class, which the figures are then about."""
    hyperplane: int | None
    """The step that decides the label's lead."""
    distance: float | None
    """The lead, in standard deviations of that step: the baseline plus the shares. Null for a list with no steps."""
    baseline: float | None
    features: list[Share]
    """Those that the steps weigh, largest share first. For a named class, those most in its favour first."""


def explain(walker: Walker, raw: Floats, reasons_for: str | None = None) -> list[Explanation]:
    """One explanation for each row of a raw matrix: of its label, or of what speaks for the class `reasons_for`."""
    model, named = walker.model, named_class(walker, reasons_for)
    if not model.steps:
        label = model.classes[model.default.label]
        found = [
            Explanation(step=0, label=label, hyperplane=None, distance=None, baseline=None, features=[]) for _ in raw
        ]
    else:
        with np.errstate(all="ignore"):  # what overflows is capped, since JSON has no infinity
            found = [row for chunk in _chunks(walker, raw) for row in _explain(walker, _layout(walker), chunk, named)]
    if model.doubt and named is None:
        for row in np.flatnonzero(walker.labels_of(raw) == len(model.classes)).tolist():
            found[row].update({"likeliest": found[row]["label"], "label": model.doubt.otherwise})
    return found


def first_reasons(walker: Walker, raw: Floats, count: int, reasons_for: str | None = None) -> list[list[Reason]]:
    """For each row, up to `count` reasons whose features have the largest shares in favour of the label, or class."""
    named, found = named_class(walker, reasons_for), list[list[Reason]]()
    if not walker.model.steps:
        return [[] for _ in raw]
    with np.errstate(all="ignore"):
        layout = _layout(walker)
        for chunk in _chunks(walker, raw):
            by_term = _Attribution(walker, layout, chunk, named).by_term
            shares = np.nan_to_num(_summed(by_term, layout.reason_of_term, len(layout.reasons)))
            shares -= handicaps(len(layout.reasons))
            order = np.argsort(-shares, axis=1)[:, :count]
            counts = (shares > 0).sum(axis=1).tolist()
            found += [row[:own] for row, own in zip(layout.reasons[order].tolist(), counts, strict=True)]
    return found


def named_class(walker: Walker, reasons_for: str | None) -> int | None:
    if reasons_for is None:
        return None
    if (named := class_code("reasons_for", reasons_for, walker.model.classes)) not in walker.labels:
        raise InvalidInput(f"reasons_for: No step gives {reasons_for[:40]!r}, so nothing speaks for it.")
    return named


def listed_reasons(model: DecisionList) -> tuple[list[Reason], list[int]]:
    """The different reasons, and the place of each feature's among them."""
    places: dict[Reason, int] = {}
    own = []
    for feature in model.features:
        given = model.reasons.get(feature.name, Reason())
        own.append(places.setdefault(given.model_copy(update={"wording": given.wording or feature.name}), len(places)))
    return list(places), own


def handicaps(reasons: int) -> Floats:
    """What is taken off each reason's share of the log odds, so that rounding makes none, and no two are equal."""
    return (100 + np.arange(reasons)) / 1e11


def coalitions_of(cards: int) -> tuple[Mask, Floats]:
    """Each set of the cards that share in a lead, and the (cards, sets) factors from their leads to Shapley values."""
    count = min(cards, MAX_CARDS)
    coalitions = np.array(list(product([False, True], repeat=count)))
    orders = [1 / (count * math.comb(count - 1, others)) for others in range(count)]
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    return coalitions, (np.take(orders, others) * np.where(coalitions, 1, -1)).T


def without_figures(explanations: list[Explanation]) -> list[Explanation]:
    """Only what speaks for and against, in order. From the figures, a few rows would give the weights."""
    for explanation in explanations:
        explanation["distance"] = explanation["baseline"] = None
        for part in explanation["features"]:
            part["points"] = part["boundary"] = None
            part["share"] = float(np.sign(part["share"]))
            for word in part.get("words", ()):
                word["points"] = float(np.sign(word["points"]))
    return explanations


class _Layout:
    """What explaining needs of a model, worked out once."""

    def __init__(self, walker: Walker) -> None:
        model = walker.model
        self.names = np.array([feature.name for feature in model.features], object)
        self.sources = np.array([term.feature for term in model.terms], np.intp)
        self.means = np.array([term.mean for term in model.terms])
        self.usual_margins = walker.weights @ self.means[:, None] + walker.biases
        self.weighs = self.by_feature(np.abs(walker.card_weights)) > 0
        self.boundaries = Boundaries(walker)
        self.categories = {
            index: np.array([*feature.categories, None], object)
            for index, feature in enumerate(model.features)
            if feature.kind == "categorical"
        }
        self.dates = [index for index, one in enumerate(model.features) if one.kind == "numeric" and one.date_format]
        self.units = {index: unit for index, unit in enumerate(map(unit_text, model.features)) if unit}
        self.card_order = np.argsort(walker.cards, kind="stable")
        self.card_starts = np.searchsorted(walker.cards[self.card_order], np.arange(len(walker.card_weights)))
        self.coalitions, self.credits = coalitions_of(len(walker.card_weights))
        reasons, own = listed_reasons(model)
        self.reasons, self.reason_of_term = np.fromiter(reasons, object), np.take(own, self.sources)

    def by_feature(self, by_term: Floats) -> Floats:
        """Sums a (rows, terms) matrix into a (rows, features) one."""
        return _summed(by_term, self.sources, len(self.names))


_layouts: WeakKeyDictionary[Walker, _Layout] = WeakKeyDictionary()


def _layout(walker: Walker) -> _Layout:
    if walker not in _layouts:
        _layouts[walker] = _Layout(walker)
    return _layouts[walker]


def _chunks(walker: Walker, raw: Floats) -> list[Floats]:
    size = max(1, CHUNK_CELLS // max(*walker.weights.shape, len(walker.model.features)))
    return [raw[start : start + size] for start in range(0, len(raw), size)]


def _summed(by_term: Floats, places: Integers, count: int) -> Floats:
    places = np.arange(len(by_term))[:, None] * count + places
    sums = np.bincount(places.ravel(), by_term.ravel(), len(by_term) * count)
    return sums.astype(np.float64, copy=False).reshape(-1, count)


class _Attribution:
    """What each term adds to the log odds of some rows' labels, or of the named class, against an average row."""

    def __init__(self, walker: Walker, layout: _Layout, raw: Floats, named: int | None) -> None:
        margins = walker.margins(raw)
        self.steps = walker.steps(margins)
        self.labels = walker.labels[self.steps] if named is None else np.full(len(raw), named)
        shifts, self.terms = applied_shifts(walker, margins, self.steps), walker.encoder.encode(raw)
        self.margins = margins + shifts
        self.planes, self.cards, pulls, self.leads = _pulls(walker, layout, margins, shifts, self.labels)
        self.pulled: Floats = (walker.card_weights[self.cards] * pulls[:, :, None]).sum(axis=0)
        """(rows, terms): the log odds in a unit of each term."""
        self.by_term: Floats = (self.terms - layout.means) * self.pulled


def _explain(walker: Walker, layout: _Layout, raw: Floats, named: int | None) -> list[Explanation]:
    found = _Attribution(walker, layout, raw, named)
    steps, labels, planes = found.steps, found.labels, found.planes
    units = walker.spreads[planes] * walker.calibrator.sharpness[planes, 0]
    shares = np.nan_to_num(layout.by_feature(found.by_term) / units[:, None]) + 0.0
    baselines, distances = np.nan_to_num(found.leads / units).tolist()
    points = np.nan_to_num(layout.by_feature(found.terms * walker.weights[planes]))
    boundaries = layout.boundaries.nearest(walker, raw, found.margins, labels, walker.labels[steps] == labels)

    weighed = layout.weighs[found.cards].any(axis=0)
    counts = weighed.sum(axis=1)
    order = np.argsort(np.where(weighed, -(np.abs(shares) if named is None else shares), np.inf), axis=1, kind="stable")
    rows, ranks = np.nonzero(np.arange(len(layout.names)) < counts[:, None])
    shown = rows, order[rows, ranks]
    columns = _cells(layout, raw), points, shares, _cells(layout, boundaries)
    flat: list[Share] = [
        {"feature": name, "value": value, "points": own, "share": share, "boundary": boundary}
        for name, value, own, share, boundary in zip(
            layout.names[shown[1]].tolist(), *(column[shown].tolist() for column in columns), strict=True
        )
    ]
    for index, unit in layout.units.items():
        for place in np.flatnonzero(shown[1] == index).tolist():
            flat[place]["unit"] = unit
    for index, lines, tables in walker.encoder.texts:
        worths = np.nan_to_num(found.pulled[:, lines] / walker.calibrator.sharpness[planes])
        for place in np.flatnonzero(shown[1] == index).tolist():
            row = rows[place]
            flat[place]["words"] = _words(raw, row, index, tables, worths[row], named is not None)
    stops = counts.cumsum().tolist()
    return [
        {
            "step": step,
            "label": walker.model.classes[label],
            "hyperplane": plane,
            "distance": distance,
            "baseline": baseline,
            "features": flat[start:stop],
        }
        for step, label, plane, distance, baseline, start, stop in zip(
            steps.tolist(), labels.tolist(), planes.tolist(), distances, baselines, [0, *stops[:-1]], stops, strict=True
        )
    ]


def _words(raw: Floats, row: int, feature: int, tables: Floats, worths: Floats, is_named: bool) -> list[Word]:
    """`worths` holds the points of the lead in a point of each of the (words, terms) tables."""
    if not (cell := raw[row, feature]) >= 0:
        return []
    bags = bags_in(raw)[feature]
    words, entries = zip(*bags.named(int(cell)), strict=True)
    by_word = np.bincount(np.arange(len(words)).repeat(list(map(len, entries))), tables[[*chain(*entries)]] @ worths)
    points = np.nan_to_num(by_word * bags.weights[int(cell)]).round(1)
    order = np.argsort(-np.abs(points), kind="stable")[: min(np.count_nonzero(points), MAX_WORDS)]
    order = order[np.argsort(-points[order], kind="stable")] if is_named else order
    return [{"word": words[place], "points": points.item(place)} for place in order.tolist()]


def _pulls(
    walker: Walker, layout: _Layout, margins: Floats, shifts: Floats, labels: Integers
) -> tuple[Integers, Integers, Floats, Floats]:
    """How each row's lead of its entry in `labels` comes about.

    The scorecards share in it by their Shapley values, against an average row. So two steps that would each claim the
    row both count. Returns the deciding step, the (cards, rows) scorecards that share, the log odds that each of their
    points is worth, and the leads of the average row and of this one.
    """
    is_own, rows = walker.labels[:, None] == labels, np.arange(len(labels))
    logits, usual = (walker.calibrator.logits(each + shifts) for each in (margins, layout.usual_margins))
    planes = np.abs(np.where(is_own[:-1], logits, -logits) - _lead(logits, is_own)).argmin(axis=0)

    # After the deciding one come the label's best scorecard, and those nearest to claiming the row.
    nearness = logits.copy()
    nearness[np.where(is_own[:-1], logits, -np.inf).argmax(axis=0), rows] += 2 * FAR * is_own[:-1].any(axis=0)
    nearness[planes, rows] = np.inf
    by_card = np.maximum.reduceat(nearness[layout.card_order], layout.card_starts)
    cards = np.argsort(-by_card, axis=0, kind="stable")[:MAX_CARDS]

    # Only their steps and the label's are gone over for each coalition. In a long list most are rivals that stay.
    takes_part = is_own.copy()
    takes_part[:-1] |= (walker.cards[:, None] == cards[:, None]).any(axis=0)
    takes_part[-2:] = True
    kept = np.sort(np.argsort(~takes_part, axis=0, kind="stable")[: takes_part.sum(axis=0).max()], axis=0)
    steps = kept[:-1]
    staying = np.maximum.accumulate(np.where(takes_part[:-1], -FAR, logits))[steps, rows]
    usual, logits = np.broadcast_to(usual, logits.shape)[steps, rows], logits[steps, rows]
    is_of_card, owns = walker.cards[steps] == cards[:, None], is_own[kept, rows]  # (cards, steps, rows)
    leads = np.array(
        [_lead(np.where(is_of_card[~held].any(axis=0), usual, logits), owns, staying) for held in layout.coalitions]
    )
    moves = (margins[walker.owners] - layout.usual_margins[walker.owners])[cards, rows]
    # A scorecard that stands at its average has no value to deal out, yet its features may pull both ways.
    slopes = np.where(is_own[planes, rows], 1, -1) * walker.calibrator.sharpness[planes, 0] * (cards == cards[0])
    return planes, cards, np.where(np.abs(moves) > 1e-9, layout.credits @ leads / moves, slopes), leads[[0, -1]]


def _lead(logits: Floats, is_own: Mask, staying: Floats | float = -FAR) -> Floats:
    """Of one class for each row, which has the steps, and perhaps the default, that `is_own` marks.

    `staying` is the most that a rival has before each step, among those that are left out.
    """
    rivals = np.maximum(np.maximum.accumulate(np.where(is_own[:-1], -FAR, logits)), staying)
    by_step = np.where(is_own[:-1], np.minimum(logits, -rivals), -FAR).max(axis=0)
    return np.asarray(np.maximum(by_step, np.where(is_own[-1], -rivals[-1], -FAR)))


def _cells(layout: _Layout, raw: Floats) -> np.ndarray[Any, np.dtype[np.object_]]:
    """A raw matrix in the user's terms."""
    bags, raw = bags_in(raw), np.asarray(raw)
    gaps = ~np.isfinite(raw)
    cells = raw.astype(object)
    cells[gaps] = None
    for index, categories in layout.categories.items():
        cells[:, index] = categories[np.where(gaps[:, index], -1, raw[:, index]).astype(np.intp)]
    for index, own in bags.items():
        cells[:, index] = [own.texts[int(bag)][:MAX_TEXT] if bag >= 0 else None for bag in raw[:, index].tolist()]
    for index in layout.dates:
        cells[:, index] = [date_text(days) for days in raw[:, index].tolist()]
    return cells
