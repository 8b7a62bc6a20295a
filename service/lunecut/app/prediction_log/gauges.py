"""What Prometheus is shown of prediction logs, shadows and real performance."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from lunecut.model.metrics.metrics import Headline
from lunecut.wire.log import Performance

Sample = tuple[str, Sequence[str], float]
"""A family's name, its labels' values, and the figure."""
EXPORTED_LABELS = 10  # the commonest, since each is a series for every version and period
FAMILIES = {
    "logged_rows_total": ("model", "Predicted rows that were written to the log."),
    "log_dropped_rows_total": ("model", "Predicted rows that the log or the shadow had to drop."),
    "shadow_rows_total": ("model version verdict", "Rows on which a shadow agreed, differed or failed."),
    "performance": ("model version period metric", "A metric of the logged rows whose outcome is known."),
    "performance_low": ("model version period metric", "The lower end of its 95% interval."),
    "performance_high": ("model version period metric", "The upper end of its 95% interval."),
    "performance_rows": ("model version period", "Logged rows whose outcome is known."),
    "outcome_share": ("model version period label", "Of the rows that were given a label, the share with an outcome."),
    "outcomes_lopsided": ("model version period", "1 if having an outcome depends on the answer that was given."),
    "performance_estimate": ("model version period metric", "What the version's own probabilities expect."),
}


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


@dataclass(frozen=True)
class LogExposition:
    counts: Iterable[Sample]
    """Of every process."""
    figures: Mapping[str, list[Any]]
    """By model, as they were last measured."""

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        totals: dict[str, dict[tuple[str, ...], float]] = {name: Counter() for name in FAMILIES}  # type: ignore[misc]
        for name, labels, count in self.counts:
            totals[name][tuple(labels)] += count
        for model, figures in self.figures.items():
            for name, labels, figure in figures:
                totals[name][model, *labels] = figure
        for name, (names, meaning) in FAMILIES.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"lunecut_{name}", meaning, labels=names.split())
            for labels, figure in totals[name].items():
                family.add_metric(labels, figure)
            yield family
