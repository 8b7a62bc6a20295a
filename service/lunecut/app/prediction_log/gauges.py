"""What Prometheus is shown of prediction logs, shadows and real performance."""

from collections.abc import Iterator, Sequence
from typing import get_args

from lunecut.model.metrics.metrics import Headline
from lunecut.wire.log import Performance

Sample = tuple[str, Sequence[str], float]
"""A family's name, its labels' values, and the figure."""
EXPORTED_LABELS = 10  # the commonest, since each is a series for every version and period


def figures_of(period: str, found: Performance) -> Iterator[Sample]:
    """Without the label `model`."""
    key = str(found.version), period
    yield "performance_rows", key, found.metrics.rows
    yield "outcomes_lopsided", key, int(found.coverage.is_lopsided)
    for each in sorted(found.coverage.labels, key=lambda each: -each.rows)[:EXPORTED_LABELS]:
        yield "outcome_share", (*key, each.label), each.share
    for metric in get_args(Headline):
        interval = found.metrics.intervals.get(metric)
        figures = {
            "performance": getattr(found.metrics, metric),
            "performance_low": interval and interval.low,
            "performance_high": interval and interval.high,
            "performance_estimate": getattr(found.estimate, metric, None),
        }
        yield from ((name, (*key, metric), figure) for name, figure in figures.items() if figure is not None)
