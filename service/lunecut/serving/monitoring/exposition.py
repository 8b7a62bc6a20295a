"""Counts become Prometheus's text format."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, product
from typing import Any, get_args

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from lunecut.core.records import Floats
from lunecut.model.drift import Reference
from lunecut.serving.monitoring.meter import LATENCY_BUCKETS, Snapshot
from lunecut.store import jobs
from lunecut.wire.jobs import ACTIVE, JobKind, Status

Labels = tuple[str, ...]
FEATURE_COUNTERS = {
    "missing": ("missing_values", "Missing cells in predicted rows."),
    "unseen": ("unseen_categories", "Categories in predicted rows that training did not see."),
    "out_of_range": ("out_of_range_values", "Numbers in predicted rows outside the training range."),
}
LOG_FAMILIES = {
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


@dataclass(frozen=True)
class JobFigures:
    active: Mapping[tuple[str, str], int]
    ended: Sequence[jobs.JobTotal]


@dataclass(frozen=True)
class Exposition:
    snapshots: Sequence[Snapshot]
    jobs: JobFigures | None
    """None while the database is down."""
    measured: Mapping[str, list[Any]]
    """The figures of each model's log, as they were last worked out."""

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._versions()
        yield from self._drift()
        yield GaugeMetricFamily("lunecut_database_up", "Whether the database answers.", self.jobs is not None)
        if self.jobs:
            yield from _jobs(self.jobs)
        yield from self._logs()

    def _logs(self) -> Iterator[Metric]:
        totals = {name: defaultdict[Labels, float](float) for name in LOG_FAMILIES}
        for name, labels, count in (each for snapshot in self.snapshots for each in snapshot.log):
            totals[name][labels] += count
        for model, figures in self.measured.items():
            for name, labels, figure in figures:
                totals[name][model, *labels] = figure
        for name, (names, meaning) in LOG_FAMILIES.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            yield _family(kind, name, meaning, names, totals[name])

    def _requests(self) -> Iterator[Metric]:
        totals: dict[Labels, float] = defaultdict(float)
        latencies: dict[Labels, Floats] = defaultdict(lambda: np.zeros(len(LATENCY_BUCKETS) + 2))
        for counts in (counts for snapshot in self.snapshots for counts in snapshot.requests):
            totals[counts.route, counts.method, str(counts.status)] += sum(counts.buckets[:-1])
            latencies[counts.route, counts.method] += counts.buckets
        yield _family(CounterMetricFamily, "requests", "HTTP requests.", "route method status", totals)
        yield _histogram("request_duration_seconds", "Time to answer.", "route method", LATENCY_BUCKETS, latencies)
        refused = Counter[Labels]()
        for snapshot in self.snapshots:
            refused.update({(model,): count for model, count in snapshot.refused.items()})
        yield _family(CounterMetricFamily, "refused_predictions", "Requests with a bad body.", "model", refused)

    def _versions(self) -> Iterator[Metric]:
        predictions, claimed = Counter[Labels](), Counter[Labels]()
        cells = {field: Counter[Labels]() for field in FEATURE_COUNTERS}
        for counts in (counts for snapshot in self.snapshots for counts in snapshot.versions):
            key = counts.model, str(counts.version)
            for code, (label, rows) in enumerate(zip(counts.labels, counts.claimed, strict=True)):
                predictions[*key, label] += rows
                claimed[*key, str(code % counts.steps)] += rows
            for field, counter in cells.items():
                counter.update({(*key, name): count for name, count in getattr(counts, field).items()})
        yield _family(CounterMetricFamily, "predictions", "Rows predicted.", "model version label", predictions)
        yield _family(
            CounterMetricFamily, "step_rows", "Predicted rows that a step claimed.", "model version step", claimed
        )
        for field, (name, meaning) in FEATURE_COUNTERS.items():
            yield _family(CounterMetricFamily, name, meaning, "model version feature", cells[field])

    def _drift(self) -> Iterator[Metric]:
        references: dict[Labels, str] = {}
        binned: dict[Labels, Any] = defaultdict(int)
        for counts in (counts for snapshot in self.snapshots for counts in snapshot.versions):
            if counts.reference:
                references[key := (counts.model, str(counts.version))] = counts.reference
                binned[key] += np.array(counts.binned)
        rows, shares, weights, spreads, trained, unseen = (dict[Labels, float]() for _ in range(6))
        for version, document in references.items():
            reference = Reference.model_validate_json(document)
            trained[version] = reference.rows
            unseen |= {(*version, name): share for name, (_, share) in reference.usual.items() if share}
            for histogram, place in zip(reference.histograms, reference.places(), strict=True):
                spreads[signal := (*version, histogram.signal, histogram.name)] = histogram.spread
                bins = [(*signal, str(number)) for number in range(len(histogram.shares))]
                for values, own in (
                    (rows, binned[version][place]),
                    (shares, histogram.shares),
                    (weights, histogram.weights),
                ):
                    values.update(zip(bins, own, strict=True))
        of_signal, of_bin = "model version signal name", "model version signal name bin"
        yield _family(CounterMetricFamily, "drift_rows", "Sampled rows in a bin of a score or of points.", of_bin, rows)
        for name, meaning, labels, values in (
            ("ratio", "The share of training rows in the bin.", of_bin, shares),
            ("weight_ratio", "What the bin counts towards the drift.", of_bin, weights),
            ("spread", "The signal's standard deviation in training.", of_signal, spreads),
            ("rows", "The training rows that those shares come from.", "model version", trained),
            ("unseen_ratio", "The share of unseen categories to be expected.", "model version feature", unseen),
        ):
            yield _family(GaugeMetricFamily, f"drift_training_{name}", meaning, labels, values)


def _jobs(figures: JobFigures) -> Iterator[Metric]:
    kinds = get_args(JobKind)
    endings = [status for status in get_args(Status) if status not in ACTIVE]
    active = {key: figures.active.get(key, 0) for key in product(kinds, ACTIVE)}
    durations: dict[Labels, Floats] = {key: np.zeros(len(jobs.DURATION_BUCKETS) + 2) for key in product(kinds, endings)}
    for total in figures.ended:
        durations[total.kind, total.status][[total.bucket, -1]] += total.jobs, total.seconds
    ended = {key: buckets[:-1].sum() for key, buckets in durations.items()}
    yield _family(GaugeMetricFamily, "jobs_active", "Jobs that are queued or running.", "kind status", active)
    yield _family(CounterMetricFamily, "jobs", "Jobs that have ended.", "kind status", ended)
    yield _histogram(
        "job_duration_seconds", "Time that ended jobs ran.", "kind status", jobs.DURATION_BUCKETS, durations
    )


def _family(kind: Any, name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Any:
    family = kind(f"lunecut_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, value)
    return family


def _histogram(
    name: str, meaning: str, labels: str, bounds: Sequence[float], values: Mapping[Labels, Floats]
) -> Metric:
    family = HistogramMetricFamily(f"lunecut_{name}", meaning, labels=labels.split())
    for key, (*buckets, total) in values.items():
        family.add_metric(key, list(zip([*map(str, bounds), "+Inf"], accumulate(buckets), strict=True)), total)
    return family
