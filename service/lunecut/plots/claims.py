"""The picture of a version: which step claims each row, and where its hyperplane lies."""

from dataclasses import replace

import numpy as np

from lunecut.errors import InvalidInput
from lunecut.features.columns import Categories, Columns
from lunecut.features.schema import raw_matrix
from lunecut.features.spelling import match_labels
from lunecut.model.decision_list import DecisionList
from lunecut.model.walk import Walker
from lunecut.plots.axes import View, Viewer, centred
from lunecut.plots.description import Axis, StepOptions, StepPlot
from lunecut.plots.projection import across
from lunecut.plots.regions import decision_regions, distances_from
from lunecut.plots.sampling import Sample
from lunecut.records import Floats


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
            regions=decision_regions(walker, view.x, view.y, options.step) if has_regions else None,
        )


def _edge_on(walker: Walker, viewer: Viewer, raw: Floats, step: int) -> View:
    """Seen along itself, a hyperplane is a line however many dimensions there are."""
    distances = distances_from(walker, step, raw).tolist()
    x, y = Axis(title="Distance from the hyperplane, in standard deviations", values=distances), viewer.spread()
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
