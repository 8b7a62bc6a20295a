"""A model's metrics for each group of rows, and how unevenly it gives its labels between them."""

import math
from collections.abc import Callable

import numpy as np
from pydantic import Field

from lunecut.core.records import Integers, Mask, Record
from lunecut.data.cells.columns import Categories
from lunecut.model.metrics.intervals import Uncertainty
from lunecut.model.metrics.metrics import Interval, Metrics
from lunecut.model.metrics.scores import ScoredRows


class LabelShare(Record):
    label: str
    share: float
    """Of the group's rows, those that were given the label."""
    interval: Interval | None
    ratio: float | None = None
    """That share over the reference group's. Null where that is 0."""
    ratio_interval: Interval | None = None


class Group(Record):
    value: str | None
    """The column's value, or a band of its values. Null for the rows in which it is empty."""
    is_reference: bool
    labels: list[LabelShare]
    """Those that any row of any group was given, and last the decision's `otherwise`."""
    metrics: Metrics


class Evaluation(Metrics):
    seen_rows: int = Field(0, exclude_if=lambda rows: not rows)
    """How many of the rows training saw, or their group. They are scored too, so a warning comes with them."""
    warnings: list[str] = Field([], exclude_if=lambda warnings: not warnings)
    groups: list[Group] | None = Field(None, exclude_if=lambda groups: groups is None)
    """With `by`."""


def measure_groups(
    answers_of: Callable[[Integers], ScoredRows], units: Integers, groups: Categories, reference: int, whole: Metrics
) -> list[Group]:
    """`reference` is a code of `groups`, and `whole` the metrics of all the rows."""
    given = [one.label for one in whole.classes if one.predicted] + [*filter(None, [whole.otherwise])]
    measured, shares = {}, {}
    for code in sorted(np.unique(groups.codes).tolist(), key=lambda code: (code < 0, code)):
        rows = np.flatnonzero(groups.codes == code)
        answers = answers_of(rows).about(whole.positive_class)
        measured[code], uncertainty = answers.metrics(units[rows]), Uncertainty.over(units[rows])
        shares[code] = [_share(label, answers.is_given(label), uncertainty) for label in given]
    return [
        Group(
            value=groups.values[code] if code >= 0 else None,
            is_reference=code == reference,
            labels=[_against(own, base) for own, base in zip(shares[code], shares[reference], strict=True)],
            metrics=metrics,
        )
        for code, metrics in measured.items()
    ]


def _share(label: str, is_given: Mask, uncertainty: Uncertainty | None) -> LabelShare:
    share, rows = float(is_given.mean()), len(is_given)
    if uncertainty is None:
        return LabelShare(label=label, share=share, interval=None)
    interval = uncertainty.of_share(share, (is_given - share) / rows, uncertainty.units_among(np.arange(rows)))
    return LabelShare(label=label, share=share, interval=interval)


def _against(own: LabelShare, base: LabelShare) -> LabelShare:
    """The ratio's interval is recovered from those of the two shares, after Donner and Zou, so it holds near 0 too."""
    if not base.share:
        return own
    interval = None
    if own is not base and own.interval and base.interval and base.interval.low:
        low = _least_ratio(own.share, own.interval.low, base.share, base.interval.high)
        inverse = _least_ratio(base.share, base.interval.low, own.share, own.interval.high)
        interval = Interval(low=low, high=1 / inverse)
    return own.model_copy(update={"ratio": own.share / base.share, "ratio_interval": interval})


def _least_ratio(top: float, top_low: float, bottom: float, bottom_high: float) -> float:
    """The ratio r at which the interval of top − r × bottom ends at 0."""
    product, square = top * bottom, top_low * (2 * top - top_low)
    root = math.sqrt(max(product**2 - square * bottom_high * (2 * bottom - bottom_high), 0))
    return square / (product + root) if square else 0.0
