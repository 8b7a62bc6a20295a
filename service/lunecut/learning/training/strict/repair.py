"""Exact steps for the rows that hyperplanes over the standard terms cannot tell from another class's.

Such rows differ only in a rare category, or by less than a solver can resolve. Each step here is an AND or an OR of
terms that are exactly 0 or 1, and claims no row of another class, so it can go in front of any list.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.feature import Feature
from lunecut.model.terms import Encoder, Term


@dataclass(frozen=True)
class ExactStep:
    label: int
    weights: dict[Term, float]
    bias: float
    claimed: Mask


def exact_steps(features: Sequence[Feature], raw: Floats, labels: Integers, wrong: Mask) -> Iterator[ExactStep]:
    """Steps that together claim all the `wrong` ones among distinct rows."""
    wrong = wrong.copy()
    while wrong.any():
        row = int(wrong.argmax())
        others = labels != labels[row]
        choices = [*_own_categories(features, raw, row, others, wrong & ~others)] or [_box(features, raw, row, others)]
        steps = []
        for weights, bias in choices:
            margins = Encoder(features, list(weights)).encode(raw) @ list(weights.values()) + bias
            steps.append(ExactStep(int(labels[row]), weights, bias, margins > 0.25))
        step = max(steps, key=lambda step: (step.claimed & wrong).sum())
        wrong &= ~step.claimed
        yield step


def _own_categories(
    features: Sequence[Feature], raw: Floats, row: int, others: Mask, wanted: Mask
) -> Iterator[tuple[dict[Term, float], float]]:
    """For each feature in which only its class has the row's category: any such category of a wanted row."""
    for index, feature in enumerate(features):
        cells = raw[:, index]
        if feature.kind == "categorical" and cells[row] >= 0 and cells[row] not in cells[others]:
            codes = np.setdiff1d(cells[wanted & (cells >= 0)], cells[others]).astype(int).tolist()
            yield {Term(feature=index, kind="category", category=code): 1.0 for code in codes}, -0.5


def _box(features: Sequence[Feature], raw: Floats, row: int, others: Mask) -> tuple[dict[Term, float], float]:
    """Tests that the row passes, each shutting out the most rows of other classes, until none is left."""
    weights: dict[Term, float] = {}
    rivals = raw[others]
    while len(rivals):
        tests = (test for i, feature in enumerate(features) for test in _tests(i, feature, raw[row, i], rivals[:, i]))
        term, sign, shut_out = max(tests, key=lambda test: test[2].sum())
        weights[term] = sign
        rivals = rivals[~shut_out]
    return weights, 0.5 - sum(sign > 0 for sign in weights.values())


def _tests(index: int, feature: Feature, cell: float, rivals: Floats) -> Iterator[tuple[Term, float, Mask]]:
    """Terms that are 1 (sign +1) or 0 (sign −1) for the cell, each with the rivals for which it is the opposite."""
    missing = bool(np.isnan(cell))
    yield Term(feature=index, kind="missing"), 1.0 if missing else -1.0, np.isnan(rivals) != missing
    if feature.kind == "categorical":
        if cell >= 0:
            yield Term(feature=index, kind="category", category=int(cell)), 1.0, rivals != cell
        elif (rivals >= 0).any():
            code = int(np.bincount(rivals[rivals >= 0].astype(np.intp)).argmax())
            yield Term(feature=index, kind="category", category=code), -1.0, rivals == code
    elif not missing:
        values = np.where(np.isnan(rivals), feature.fill, rivals)
        if (below := values < cell).any():
            yield _ramp(index, values[below].max(), cell), 1.0, below
        if (above := values > cell).any():
            yield _ramp(index, cell, values[above].min()), -1.0, above


def _ramp(index: int, low: float, high: float) -> Term:
    """0 up to `low` and 1 from `high`."""
    low = 0.0 if low < 0 < high else low  # or the width could overflow
    return Term(feature=index, kind="value", low=low, high=high, centre=low, scale=high - low)
