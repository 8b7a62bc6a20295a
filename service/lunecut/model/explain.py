"""Why a row got its label."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # pydantic refuses the standard library's before Python 3.12

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.schema import Feature
from lunecut.data.cells.spelling import class_code
from lunecut.data.cells.words import bags_in
from lunecut.errors import InvalidInput
from lunecut.model.curves import Curves
from lunecut.model.walk import Walker, first_claims
from lunecut.model.wording import date_text

CHUNK_CELLS = 2**16
HALVINGS = 40
MAX_TEXT = 200


@with_config(ConfigDict(use_attribute_docstrings=True))
class Share(TypedDict):
    feature: str
    value: float | str | None
    """The row's number, date, category or text. Null for a missing cell, or a category that the model does not know."""
    points: float | None
    """What the step's scorecard gives that value."""
    share: float
    """What the feature adds to the distance, against an average row. Positive speaks for the label."""
    boundary: float | str | None
    """The nearest number or date that would put the row on the hyperplane, all else equal. Null if none would."""


@with_config(ConfigDict(use_attribute_docstrings=True))
class Explanation(TypedDict):
    step: int
    """The step that claimed the row. The default counts as the last."""
    label: str
    """The row's label, or the class that reasons were asked for."""
    hyperplane: int | None
    """The step that the figures are about: that one, or for the default the one nearest to claiming the row. For
    another class, the one that most keeps the row from it."""
    distance: float | None
    """From the hyperplane, in standard deviations: the baseline plus the shares. Null for a list with no steps."""
    baseline: float | None
    features: list[Share]
    """Those that the hyperplane weighs, largest share first. For a named class, those most in its favour first."""


def explain(walker: Walker, raw: Floats, reasons_for: str | None = None) -> list[Explanation]:
    """One explanation for each row of a raw matrix: of its label, or of what speaks for the class `reasons_for`."""
    model, named = walker.model, None
    if reasons_for is not None:
        named = class_code("reasons_for", reasons_for, model.classes)
        if named not in walker.labels:
            raise InvalidInput(f"reasons_for: No step gives {reasons_for[:40]!r}, so nothing speaks for it.")
    if not model.steps:
        label = model.classes[model.default.label]
        return [
            Explanation(step=0, label=label, hyperplane=None, distance=None, baseline=None, features=[]) for _ in raw
        ]
    with np.errstate(all="ignore"):  # what overflows is capped, since JSON has no infinity
        if walker not in _layouts:
            _layouts[walker] = _Layout(walker)
        size = max(1, CHUNK_CELLS // max(len(model.terms), len(model.features), len(model.steps)))
        chunks = (raw[start : start + size] for start in range(0, len(raw), size))
        return [row for chunk in chunks for row in _explain(walker, _layouts[walker], chunk, named)]


def without_figures(explanations: list[Explanation]) -> list[Explanation]:
    """Only which features speak for and against, in order. From the figures, a few rows would give the weights."""
    for explanation in explanations:
        explanation["distance"] = explanation["baseline"] = None
        for part in explanation["features"]:
            part["points"] = part["boundary"] = None
            part["share"] = float((part["share"] > 0) - (part["share"] < 0))
    return explanations


class _Layout:
    """What explaining needs of a model, worked out once."""

    def __init__(self, walker: Walker) -> None:
        model = walker.model
        self.names = np.array([feature.name for feature in model.features], object)
        self.sources = np.array([term.feature for term in model.terms], np.intp)
        self.averages = _by_feature(walker.weights * [term.mean for term in model.terms], self.sources, len(self.names))
        self.cyclic = sorted({term.feature for term in model.terms if term.cycle})
        self.weighs = _by_feature(np.abs(walker.weights), self.sources, len(self.names)) > 0
        self.curves = Curves(model.terms, walker.weights)
        self.curved, self.first_pieces = np.unique(self.curves.features, return_index=True)
        self.categories = {
            index: np.array([*feature.categories, None], object)
            for index, feature in enumerate(model.features)
            if feature.kind == "categorical"
        }
        self.dates = [index for index, feature in enumerate(model.features) if _is_date(feature)]


_layouts: WeakKeyDictionary[Walker, _Layout] = WeakKeyDictionary()


def _explain(walker: Walker, layout: _Layout, raw: Floats, named: int | None) -> list[Explanation]:
    margins, steps = walker.walk(raw)
    labels = walker.labels[steps] if named is None else np.full(len(steps), named)
    (planes, signs), rows = _deciding_planes(walker, margins, steps, labels), np.arange(len(raw))
    margin = _from_decision(walker, margins)[planes, rows]
    margin = np.where(np.isnan(margin), margins[planes, rows], margin)
    points = _by_feature(walker.encoder.encode(raw) * walker.weights[planes], layout.sources, len(layout.names))
    boundaries = _boundaries(layout, np.asarray(raw), planes, points - margin[:, None])
    boundaries[:, layout.cyclic] = np.nan  # such a date crosses the hyperplane again and again

    towards_label = signs / walker.spreads[planes]
    shares = np.nan_to_num((points - layout.averages[planes]) * towards_label[:, None]) + 0.0
    start = (
        walker.biases[planes, 0] + layout.averages[planes].sum(axis=1) + np.nan_to_num(margin - margins[planes, rows])
    )
    distances, baselines = np.nan_to_num([margin * towards_label, start * towards_label]).tolist()
    weighed = layout.weighs[planes]
    counts = weighed.sum(axis=1)
    order = np.argsort(np.where(weighed, -(np.abs(shares) if named is None else shares), np.inf), axis=1, kind="stable")
    rows, ranks = np.nonzero(np.arange(len(layout.names)) < counts[:, None])
    shown = rows, order[rows, ranks]
    values = _cells(layout, raw)[shown]
    cells = (
        layout.names[shown[1]],
        values,
        np.nan_to_num(points[shown]),
        shares[shown],
        _cells(layout, boundaries)[shown],
    )
    flat: list[Share] = [
        {"feature": name, "value": value, "points": own, "share": share, "boundary": boundary}
        for name, value, own, share, boundary in zip(*(column.tolist() for column in cells), strict=True)
    ]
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


def _from_decision(walker: Walker, margins: Floats) -> Floats:
    """(steps, rows): how far each margin is from where the decision would change, if all moved alike. NaN where the
    decision has no say."""
    if (decision := walker.decision) is None:
        return np.full_like(margins, np.nan)
    ways = np.where(walker.labels[:-1] == decision.label, 1.0, -1.0)[:, None] / walker.calibrator.sharpness
    reach = np.nan_to_num(np.abs(margins / ways).max(axis=0)).clip(0, 1e4) + 100
    shifts, stride = np.zeros(len(reach)), reach
    for _ in range(HALVINGS):
        chances = walker.calibrator.soft(margins + ways * shifts)[decision.label]
        stride = stride / 2
        shifts += np.where(chances >= decision.threshold, -stride, stride)
    # Where the class neither is nor was in question, or no move reaches the threshold, the steps stand as they are.
    is_concerned = (walker.labels[walker.steps(margins)] == decision.label) | (len(walker.model.classes) == 2)
    is_concerned |= walker.labels[first_claims(margins)] == decision.label
    return np.where(is_concerned & (np.abs(shifts) < reach - 1), -ways * shifts, np.nan)


def _deciding_planes(walker: Walker, margins: Floats, steps: Integers, labels: Integers) -> tuple[Integers, Floats]:
    """The step that most decides whether each row gets its entry in `labels`, and 1 if its points speak for that."""
    count, scaled = len(margins), margins / walker.spreads[:, None]
    is_own = walker.labels[:, None] == labels
    if len(others := np.flatnonzero(walker.labels[steps] != labels)):
        steps = steps.copy()
        steps[others] = walker.calibrator.likeliest_step(margins[:, others], is_own[:, others])
    # A row ends at a step if that claims it and no rival before it does.
    places = np.arange(count)[:, None]
    leeways = np.where(places == steps, scaled, np.where((places < steps) & ~is_own[:-1], -scaled, np.inf))
    planes = np.where(steps < count, steps, np.where(is_own[:-1], scaled - 1e9, scaled).argmax(axis=0))
    planes[others] = leeways[:, others].argmin(axis=0)
    return planes, np.where(is_own[planes, np.arange(len(planes))], 1.0, -1.0)


def _by_feature(by_term: Floats, sources: Integers, features: int) -> Floats:
    """Sums a (rows, terms) matrix into a (rows, features) one."""
    places = np.arange(len(by_term))[:, None] * features + sources
    sums = np.bincount(places.ravel(), by_term.ravel(), len(by_term) * features)
    return sums.astype(np.float64, copy=False).reshape(-1, features)


def _boundaries(layout: _Layout, raw: Floats, planes: Integers, levels: Floats) -> Floats:
    """(rows, features): the nearest value at which each feature's curve reaches its level, or NaN."""
    pieces = layout.curves.features
    crossings = layout.curves.crossings(planes, levels[:, pieces])
    moves = np.abs(crossings - raw[:, pieces])
    least, boundaries = np.full((2, *raw.shape), np.nan)
    least[:, layout.curved] = np.fmin.reduceat(np.fmin(*moves), layout.first_pieces, axis=1)
    nearest = np.fmin(*np.where(moves == least[:, pieces], crossings, np.nan))
    boundaries[:, layout.curved] = np.fmin.reduceat(nearest, layout.first_pieces, axis=1)
    return boundaries  # type: ignore[no-any-return]


def _cells(layout: _Layout, raw: Floats) -> np.ndarray[Any, np.dtype[np.object_]]:
    """A raw matrix in the user's terms."""
    bags, raw = bags_in(raw), np.asarray(raw)
    gaps = ~np.isfinite(raw)
    cells = raw.astype(object)
    cells[gaps] = None
    for index, categories in layout.categories.items():
        cells[:, index] = categories[np.where(gaps[:, index], -1, raw[:, index]).astype(np.intp)]
    for index, own in bags.items():
        cells[:, index] = [None if bag != bag else own.texts[int(bag)][:MAX_TEXT] for bag in raw[:, index].tolist()]
    for index in layout.dates:
        cells[:, index] = [date_text(days) for days in raw[:, index].tolist()]
    return cells


def _is_date(feature: Feature) -> bool:
    return feature.kind == "numeric" and feature.date_format is not None
