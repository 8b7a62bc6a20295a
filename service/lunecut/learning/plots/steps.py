"""The picture of a version: which step claims each row, and where its hyperplane lies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lunecut.core.records import Floats
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.schema import raw_matrix
from lunecut.data.cells.spelling import match_labels
from lunecut.errors import InvalidInput
from lunecut.learning.plots.axes import FAR, View, Viewer, centred
from lunecut.learning.plots.description import Axis, Regions, StepOptions, StepPlot
from lunecut.learning.plots.projection import across
from lunecut.learning.plots.sampling import Sample
from lunecut.model.decision_list import DecisionList
from lunecut.model.walk import Walker

WIDTH, HEIGHT = 720, 480  # of the grid of regions
COARSE = 81  # points on a side of the grid of distances
MARGIN = 0.05  # around the rows, as a share of their range


def plot_step(model: DecisionList, sample: Sample | None, options: StepOptions) -> StepPlot:
    """Without a sample there are no rows, but there may still be regions."""
    if options.step > len(model.steps):
        raise InvalidInput(f"There is no step {options.step}. They count from 0 to {len(model.steps)}.")
    sample = sample or _no_rows(model)
    sample = replace(sample, labels=match_labels(sample.labels, model.classes))
    walker, raw = Walker(model), raw_matrix(model.features, sample.columns)
    viewer = Viewer(model.features, raw, sample.labels.codes)
    used = {model.features[model.terms[term].feature].name for term in np.flatnonzero(walker.weights.any(axis=0))}
    numeric = [feature.name for feature in model.features if feature.kind == "numeric"]
    fits_on_axes = len(model.features) <= 2 and all(feature.kind != "text" for feature in model.features)
    with np.errstate(all="ignore"):  # a dataset may hold values far beyond those of training
        if options.x is not None or not model.steps or fits_on_axes:
            view = viewer.view(options.x, options.y)
        elif len(used) == 2 and used.issubset(numeric):
            view = viewer.columns(*(name for name in numeric if name in used))
        else:
            view = _edge_on(walker, viewer, raw, min(options.step, len(model.steps) - 1))
        drawn = {view.x.column, view.y.column}
        has_regions = len(drawn) == 2 and drawn.issubset(numeric) and used <= drawn
        return StepPlot(
            view=view.kind,
            x=view.x,
            y=view.y,
            rows=sample.rows.tolist(),
            labels=sample.label_texts(),
            total_rows=sample.total_rows,
            notes=[*view.notes, *sample.notes()],
            claims=walker.walk(raw)[1].tolist(),
            regions=_regions(walker, view.x, view.y, options.step) if has_regions else None,
        )


def _edge_on(walker: Walker, viewer: Viewer, raw: Floats, step: int) -> View:
    """Seen along itself, a hyperplane is a line however many dimensions there are."""
    distances = _distances_from(walker, step, raw).tolist()
    x, y = Axis(title="Distance from the hyperplane, in standard deviations", values=distances), viewer.random_axis()
    if len(raw) and walker.weights[step].any():
        points, weights = centred(walker.encoder.encode(raw)), walker.weights[step]
        if walker.model.steps[step].spread is not None:  # a scorecard's terms are not standardised
            sizes = points.std(axis=0) + 1e-9
            points, weights = points / sizes, weights * sizes
        direction = across(points, np.nan_to_num(weights / np.linalg.norm(weights)))
        y = viewer.along(points, direction, [term.feature for term in walker.model.terms])
    note = "This is a projection that looks along the hyperplane, so it is a line."
    return View("edge_on", x, y, [note])


def _no_rows(model: DecisionList) -> Sample:
    none = np.empty(0, np.intp)
    return Sample(none, Columns({feature.name: np.empty(0) for feature in model.features}), Categories(none, []), 0)


def _regions(walker: Walker, x: Axis, y: Axis, step: int) -> Regions:
    """Which step claims each point of a grid. The version must weigh no feature but these two."""
    features = walker.model.features
    names: list[str | None] = [feature.name for feature in features]
    column_x, column_y = names.index(x.column), names.index(y.column)
    x_range = _padded([features[column_x].low, features[column_x].high, *x.values])
    y_range = _padded([features[column_y].low, features[column_y].high, *y.values])

    def lines(width: int, height: int) -> Iterator[Floats]:
        raw = np.zeros((width, len(features)))
        raw[:, column_x] = np.linspace(*x_range, width)
        for level in np.linspace(*y_range, height):
            raw[:, column_y] = level
            yield raw

    claims = np.concatenate([walker.walk(line)[1] for line in lines(WIDTH, HEIGHT)])
    starts = np.flatnonzero(np.diff(claims, prepend=-1))
    distances = None
    if step < len(walker.model.steps):
        distances = _distances_from(walker, step, np.vstack([line.copy() for line in lines(COARSE, COARSE)]))
    return Regions(
        x=x_range,
        y=y_range,
        width=WIDTH,
        height=HEIGHT,
        runs=np.column_stack([claims[starts], np.diff(starts, append=len(claims))]).tolist(),
        distances=None if distances is None else distances.reshape(COARSE, COARSE).round(4).tolist(),
    )


def _distances_from(walker: Walker, step: int, raw: Floats) -> Floats:
    """(rows,): from the step's hyperplane, in standard deviations, and positive on the side that it claims."""
    return np.asarray(np.nan_to_num(walker.margins(raw)[step] / walker.spreads[step]).clip(-FAR, FAR))


def _padded(values: list[float]) -> tuple[float, float]:
    low, high = np.clip([min(values), max(values)], -FAR, FAR).tolist()
    margin = MARGIN * ((high - low) or abs(high) or 1.0)
    return low - margin, high + margin
