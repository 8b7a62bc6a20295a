"""The basis of a scorecard: ramps between a number's knots, indicators of categories, and flags for gaps."""

from dataclasses import dataclass, field

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats
from lunecut.learning.evidence.inputs import Input

TAIL = 1 / 500  # the share of the values beyond each end knot, so that a few outliers do not stretch the last ramp
MAX_STEEPNESS = 30  # over a column's range, in units of its usual weight: a long tail may not multiply that further


@dataclass(frozen=True)
class Basis:
    """The columns of one input: its ramps or indicators, and then a flag if it has gaps."""

    input: Input
    knots: Floats = field(default_factory=lambda: np.empty(0))
    """Empty unless it is a number."""

    @property
    def levels(self) -> int:
        return max(len(self.knots) - 1, self.input.common)

    def __len__(self) -> int:
        return self.levels + self.input.has_gaps

    def encode(self, raw: Floats) -> Singles:
        """(columns, rows)"""
        out = np.empty((len(self), len(raw)), np.float32)
        if self.input.kind == "number":
            halves, knots = self.input.filled(raw) / 2, self.knots / 2  # halved, so that no difference overflows
            for line, low, high in zip(out, knots, knots[1:], strict=False):
                line[:] = (halves.clip(low, high) - low) / (high - low)
        elif self.levels:
            out[: self.levels] = self.input.cells(raw) == np.arange(self.levels)[:, None]
        if self.input.has_gaps:
            out[-1] = np.isnan(self.input.cells(raw))
        return out

    def prior(self, encoded: Singles, straight: float, bend: float, category: float) -> Floats:
        """A root R of the covariance R·Rᵀ that the weights are expected to have, in log odds.

        A curve is a straight line in the values or in their ranks, of about `straight` for each standard deviation,
        plus a random walk that wanders by `bend` over the whole range.
        """
        covariance, count = np.eye(len(self)), self.levels
        if self.input.kind != "number":
            covariance[:count, :count] *= category**2
        elif count:
            covariance[:count, :count] *= bend**2 / count
            widths = np.diff(self.knots / 2)
            for line in (widths / widths.max(), np.ones(count)):
                line = line / max((line @ encoded[:count]).std(), line.sum() / MAX_STEEPNESS)
                covariance[:count, :count] += straight**2 / 2 * np.outer(line, line)
        return np.asarray(np.linalg.cholesky(covariance), np.float64)


def quantile_knots(values: Floats, ramps: int) -> Floats:
    """From sorted values. The quantiles are of those between the ends, so a column that is mostly 0 gets knots too."""
    if len(distinct := np.unique(values)) <= ramps + 1:
        return distinct
    tail = int(TAIL * len(values))
    low, high = min(values[tail], distinct[-2]), max(values[-1 - tail], distinct[1])
    if low == high:
        low, high = distinct[[0, -1]]
    inner = values[(values > low) & (values < high)]
    return np.unique([low, high, *(inner[np.arange(1, ramps) * len(inner) // ramps] if len(inner) else [])])
