"""Why a row got its label."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # pydantic refuses the standard library's before Python 3.12

from lunecut.features.schema import Feature
from lunecut.model.curves import Curves
from lunecut.model.walk import Walker
from lunecut.model.wording import date_text
from lunecut.records import Floats, Integers

CHUNK_CELLS = 2**16


@with_config(ConfigDict(use_attribute_docstrings=True))
class Share(TypedDict):
    feature: str
    value: float | str | None
    """The row's number, date or category. Null for a missing cell, or a category that the model does not know."""
    share: float
    """What the feature adds to the distance. Positive speaks for the label."""
    boundary: float | str | None
    """The nearest number or date that would put the row on the hyperplane, all else equal. Null if none would."""


@with_config(ConfigDict(use_attribute_docstrings=True))
class Explanation(TypedDict):
    step: int
    """The step that claimed the row. The default counts as the last."""
    label: str
    hyperplane: int | None
    """The step that the figures are about: that one, or for the default the one nearest to claiming the row."""
    distance: float | None
    """From the hyperplane, in standard deviations: the baseline plus the shares. Null for a list with no steps."""
    baseline: float | None
    features: list[Share]
    """Those that the hyperplane weighs, largest share first."""


def explain(walker: Walker, raw: Floats) -> list[Explanation]:
    """One explanation for each row of a raw matrix."""
    model = walker.model
    if not model.steps:
        label = model.classes[model.default.label]
        return [
            Explanation(step=0, label=label, hyperplane=None, distance=None, baseline=None, features=[]) for _ in raw
        ]
    with np.errstate(all="ignore"):  # what overflows is capped, since JSON has no infinity
        if walker not in _layouts:
            _layouts[walker] = _Layout(walker)
        layout = _layouts[walker]
        size = max(1, CHUNK_CELLS // max(len(model.terms), len(model.features), len(model.steps)))
        return [
            row for start in range(0, len(raw), size) for row in _explain(walker, layout, raw[start : start + size])
        ]


class _Layout:
    """What explaining needs of a model, worked out once."""

    def __init__(self, walker: Walker) -> None:
        model = walker.model
        self.names = np.array([feature.name for feature in model.features], object)
        self.sources = np.array([term.feature for term in model.terms], np.intp)
        lengths = np.linalg.norm(walker.weights, axis=1)
        self.lengths = np.where(lengths > 0, lengths, 1.0)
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


def _explain(walker: Walker, layout: _Layout, raw: Floats) -> list[Explanation]:
    margins, steps = walker.walk(raw)
    unclaimed = steps == len(margins)
    planes = np.where(unclaimed, (margins / layout.lengths[:, None]).argmax(axis=0), steps)
    margin = margins[planes, np.arange(len(raw))]
    parts = _by_feature(walker.encoder.encode(raw) * walker.weights[planes], layout.sources, len(layout.names))
    boundaries = _boundaries(layout, raw, planes, parts - margin[:, None])

    towards_label = np.where(unclaimed, -1.0, 1.0) / layout.lengths[planes]
    shares = np.nan_to_num(parts * towards_label[:, None]) + 0.0
    distances, baselines = np.nan_to_num([margin * towards_label, walker.biases[planes, 0] * towards_label]).tolist()
    weighed = layout.weighs[planes]
    counts = weighed.sum(axis=1)
    order = np.argsort(np.where(weighed, -np.abs(shares), 1.0), axis=1, kind="stable")
    rows, ranks = np.nonzero(np.arange(len(layout.names)) < counts[:, None])
    shown = rows, order[rows, ranks]
    cells = layout.names[shown[1]], _cells(layout, raw)[shown], shares[shown], _cells(layout, boundaries)[shown]
    flat: list[Share] = [
        {"feature": name, "value": value, "share": share, "boundary": boundary}
        for name, value, share, boundary in zip(*(column.tolist() for column in cells), strict=True)
    ]
    ends = counts.cumsum().tolist()
    labels = [walker.model.classes[label] for label in walker.labels[steps].tolist()]
    return [
        {
            "step": step,
            "label": label,
            "hyperplane": plane,
            "distance": distance,
            "baseline": baseline,
            "features": flat[start:end],
        }
        for step, label, plane, distance, baseline, start, end in zip(
            steps.tolist(), labels, planes.tolist(), distances, baselines, [0, *ends[:-1]], ends, strict=True
        )
    ]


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
    gaps = ~np.isfinite(raw)
    cells = raw.astype(object)
    cells[gaps] = None
    for index, categories in layout.categories.items():
        cells[:, index] = categories[np.where(gaps[:, index], -1, raw[:, index]).astype(np.intp)]
    for index in layout.dates:
        cells[:, index] = [date_text(days) for days in raw[:, index].tolist()]
    return cells


def _is_date(feature: Feature) -> bool:
    return feature.kind == "numeric" and feature.date_format is not None
