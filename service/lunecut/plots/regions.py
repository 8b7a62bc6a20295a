"""Decision regions: the walk over a grid in two numeric features."""

from collections.abc import Iterator

import numpy as np

from lunecut.model.walk import Walker
from lunecut.plots.axes import FAR
from lunecut.plots.description import Axis, Regions
from lunecut.records import Floats

WIDTH, HEIGHT = 720, 480
COARSE = 81
MARGIN = 0.05


def decision_regions(walker: Walker, x: Axis, y: Axis, step: int) -> Regions:
    """The version must weigh no feature but these two."""
    features = walker.model.features
    names = [feature.name for feature in features]
    across, up = names.index(x.title), names.index(y.title)
    x_range = _padded([features[across].low, features[across].high, *x.values])
    y_range = _padded([features[up].low, features[up].high, *y.values])

    def lines(width: int, height: int) -> Iterator[Floats]:
        raw = np.zeros((width, len(features)))
        raw[:, across] = np.linspace(*x_range, width)
        for level in np.linspace(*y_range, height):
            raw[:, up] = level
            yield raw

    claims = np.concatenate([walker.walk(line)[1] for line in lines(WIDTH, HEIGHT)])
    starts = np.flatnonzero(np.diff(claims, prepend=-1))
    distances = None
    if step < len(walker.model.steps):
        distances = distances_from(walker, step, np.vstack([line.copy() for line in lines(COARSE, COARSE)]))
    return Regions(
        x=x_range,
        y=y_range,
        width=WIDTH,
        height=HEIGHT,
        runs=np.column_stack([claims[starts], np.diff(starts, append=len(claims))]).tolist(),
        distances=None if distances is None else distances.reshape(COARSE, COARSE).round(4).tolist(),
    )


def distances_from(walker: Walker, step: int, raw: Floats) -> Floats:
    """(rows,): from the step's hyperplane, in standard deviations, and positive on the side that it claims."""
    return np.asarray(np.nan_to_num(walker.margins(raw)[step] / walker.spreads[step]).clip(-FAR, FAR))


def _padded(values: list[float]) -> tuple[float, float]:
    low, high = np.clip([min(values), max(values)], -FAR, FAR).tolist()
    margin = MARGIN * ((high - low) or abs(high) or 1.0)
    return low - margin, high + margin
