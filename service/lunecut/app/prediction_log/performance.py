"""How each version has done on the rows that it answered or shadowed, in memory that does not follow the log."""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.parts import unpacked
from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.prediction_log.runs import VersionAnswers, numbers_in
from lunecut.app.prediction_log.tallies import Tally, read_tally, sample_of, stored_share
from lunecut.core.records import Integers
from lunecut.data.files import arrays
from lunecut.model.metrics.coverage import Coverage
from lunecut.model.metrics.intervals import live_quantile
from lunecut.model.metrics.metrics import Headline, Interval, Metrics
from lunecut.model.metrics.scores import ScoredRows
from lunecut.store import log
from lunecut.store.log import HOUR, PartSummary, Span, moment_of, nanoseconds
from lunecut.store.versions import read_positive_class
from lunecut.wire.log import Every, Performance, PerformanceQuery, Period

SAMPLED_ROWS = 100_000  # of a version, for its intervals: a fifth of a second, and 30 MB
PERIOD_ROWS = 1_000  # at least, for each period's, which gives their width to a few percent
COMPARED_ROWS = 500_000  # which tell a gain in accuracy of 0.001 from none
SAMPLED_SCORES = 2**22  # rows times classes: 32 MB
RECENT = 7 * 24 * HOUR
EXPORTED_VERSIONS = 10  # of a model, for Prometheus
EXPORTED_LABELS = 10  # the commonest, since each is a series for every version and period
ONLY_CORRECTIONS = (
    "Every outcome differs from the label that was given. If only corrections were sent, say that the other "
    "predictions were right, with rest_was_right."
)

Figure = tuple[str, Sequence[str], float]
"""A family's name, its labels' values but for `model`, and the figure."""


class PairedRows(NamedTuple):
    """Rows with an outcome that one version answered and the other shadowed. Of very many, a sample."""

    answers: list[ScoredRows]
    units: Integers
    coverage: Coverage
    """Of all the rows that one answered while the other was its shadow."""
    refused: dict[int, int]
    """For each version, how many of those it could not read as the shadow."""


class Tallied(NamedTuple):
    tally: Tally
    answered: int
    refused: int
    """The rows that it could not read as a shadow."""
    times: Span
    """Of the first row and the last."""


def measure_performance(reader: LogReader, asked: PerformanceQuery) -> list[Performance]:
    """By period, oldest first, and then by version."""
    span = reader.span(asked)
    heads, found = reader.heads(span), []
    for version in (each for each in _versions_in(heads) if asked.version in (None, each)):
        own, periods = _scored_by(heads, version), dict[Span | None, list[PartSummary]]()
        for head in own:
            periods.setdefault(_period(head.first_at, asked.every) if asked.every else None, []).append(head)
        outcomes = max(_outcomes_in(own), 1)
        for bounds, within in periods.items():
            rows = max(math.ceil(SAMPLED_ROWS * _outcomes_in(within) / outcomes), PERIOD_ROWS)
            if item := _performance(reader, within, span, version, rows, bounds):
                found.append(item)
    return sorted(found, key=lambda item: item.since) if asked.every else found


def figures_to_export(reader: LogReader) -> Iterator[Figure]:
    """Of the latest versions: on the whole `log`, on its `latest` week, and on the latest `labelled` week."""
    heads = reader.heads(reader.kept)
    for version in _versions_in(heads)[-EXPORTED_VERSIONS:]:
        own, measured = _scored_by(heads, version), dict[tuple[PartSummary, ...], Performance | None]()
        labelled = [head for head in own if head.outcomes]
        periods = {"log": own, "latest": _last_week(own, own), "labelled": _last_week(own, labelled)}
        for period, within in periods.items():
            if (key := tuple(within)) not in measured:
                measured[key] = _performance(reader, within, reader.kept, version, SAMPLED_ROWS)
            if found := measured[key]:
                yield from _figures_of(period, found)


def _figures_of(period: str, found: Performance) -> Iterator[Figure]:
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


def paired_rows(reader: LogReader, versions: tuple[int, int], period: Period) -> PairedRows | None:
    """None if no such row has an outcome."""
    span = reader.span(period)
    heads = [head for head in reader.heads(span) if {head.version, head.shadow} == {*versions}]
    outcomes, classes, refused = 0, 1, {}
    for version in versions:
        if found := _tallied(reader, [head for head in heads if head.shadow == version], span, version):
            outcomes, classes = outcomes + found.tally.pairs.total(), max(classes, len(found.tally.classes))
            refused[version] = found.refused
    if not outcomes:
        return None
    answers, units = _sample(reader, heads, span, _share(outcomes, COMPARED_ROWS, classes), versions)
    return PairedRows(answers, units, coverage_in(reader, heads, span), refused)


def coverage_in(reader: LogReader, heads: Sequence[PartSummary], span: Span) -> Coverage:
    """Of all the versions that answered. Call once there is an outcome."""
    total, was_ever_right = Tally([""]), False
    for version in sorted({head.version for head in heads}):
        if found := _tallied(reader, [head for head in heads if head.version == version], span, version):
            total.add_coverage(found.tally.covered)
            was_ever_right |= bool(found.tally.metrics().accuracy)
    coverage = total.coverage()
    # A weak model errs about evenly over its labels and its confidence, so the shares alone do not show this.
    if not was_ever_right and any(each.share < 1 for each in coverage.labels):
        return coverage.model_copy(update={"is_lopsided": True, "summary": ONLY_CORRECTIONS})
    return coverage


def _performance(
    reader: LogReader, heads: Sequence[PartSummary], span: Span, version: int, rows: int, bounds: Span | None = None
) -> Performance | None:
    """The intervals are worked out on about that many `rows`."""
    if (tallied := _tallied(reader, heads, span, version)) is None:
        return None
    tally, positive = tallied.tally, read_positive_class(reader.session, reader.model, version)
    metrics = tally.metrics(positive)
    if metrics.rows:
        share = _share(metrics.rows, rows, len(tally.classes))
        (sample,), units = _sample(reader, heads, span, share, [version])
        sample = sample.about(metrics.positive_class)
        metrics = sample.metrics(units, is_live=True) if share == 1 else _with_intervals(metrics, sample, units)
    intervals = {name: each for name, each in metrics.intervals.items() if name != "answered_share"}
    metrics = metrics.model_copy(update={"answered_share": tally.answered_share(), "intervals": intervals})
    since, until = bounds or tallied.times
    return Performance(
        version=version,
        since=moment_of(since),
        until=moment_of(until),
        answered=tallied.answered,
        shadowed=tally.rows() - tallied.answered,
        metrics=metrics,
        coverage=tally.coverage(),
        warning=ONLY_CORRECTIONS if metrics.accuracy == 0 and metrics.rows < tally.rows() else None,
        estimate=tally.estimate(positive),
    )


def _tallied(reader: LogReader, heads: Sequence[PartSummary], span: Span, version: int) -> Tallied | None:
    """From the stored tallies, and from the rows of a part that the span cuts. None if the version scored no row."""
    whole, cut = _by_span(heads, span)
    tally, answered, rows, times = None, 0, sum(head.rows for head in whole), []
    for head, (stream,) in zip(whole, log.read_parts(reader.session, whole, "tallies"), strict=True):
        notes, places, sums = read_tally(unpacked(stream), version)
        tally = tally or Tally(notes.classes, notes.otherwise)
        tally.add_stored(notes, places, sums)
        answered += head.rows * (head.version == version)
        times += [head.first_at, head.last_at] * bool(len(places))
    for run in filter(len, reader.runs(cut, span)):
        answers = run.answers_of(version)
        tally = tally or Tally(answers.classes, answers.otherwise)
        tally.add_run(run, version)
        answered += len(run) * (run.version == version)
        rows += len(run)
        times += [int(run.times.min()), int(run.times.max())]
    if tally is None or not tally.rows():
        return None
    return Tallied(tally, answered, rows - tally.rows(), Span(min(times), max(times)))


def _sample(
    reader: LogReader, heads: Sequence[PartSummary], span: Span, share: float, versions: Sequence[int]
) -> tuple[list[ScoredRows], Integers]:
    """Each version's answers on that share of the rows that have an outcome and that all scored, and the units."""
    whole, to_read = _by_span([head for head in heads if head.outcomes], span)
    stored = [head for head in whole if stored_share(head.outcomes or 0) >= share]
    to_read += [head for head in whole if stored_share(head.outcomes or 0) < share]

    def samples() -> Iterator[pa.Table]:
        yield from (unpacked(stream) for (stream,) in log.read_parts(reader.session, stored, "sample"))
        yield from (sample_of(run, share) for run in reader.runs(to_read, span))

    alike: dict[tuple[int, int | None], list[pa.Table]] = {}
    for head, sample in zip([*stored, *to_read], samples(), strict=True):
        is_kept = numbers_in(sample, "draw") < share
        if head.shadow in versions:
            is_kept &= numbers_in(sample, "shadow_label") >= 0
        alike.setdefault((head.version, head.shadow), []).append(sample.filter(arrays.from_numpy(is_kept)))
    tables = [(answering, pa.concat_tables(own)) for (answering, _), own in alike.items()]
    truth = arrays.to_categories(pa.concat_arrays([arrays.contiguous(table["outcome"]) for _, table in tables]))
    answers = []
    for version in versions:
        given = [VersionAnswers.read(table, is_shadow=version != answering) for answering, table in tables]
        answers.append(ScoredRows(given[0].classes, truth, [each.scores() for each in given].copy, given[0].otherwise))
    return answers, np.concatenate([numbers_in(table, "unit") for _, table in tables]).astype(np.int64)


def _with_intervals(metrics: Metrics, sample: ScoredRows, units: Integers) -> Metrics:
    """The figures of all the rows, with the intervals that a sample of them implies.

    A figure's variance has a part from each row alone, which shrinks with more rows, and a part from the rows that
    share a unit, which a sample already shows in full.
    """
    alone = sample.metrics(is_live=True)
    tied = sample.metrics(units, is_live=True) if len(np.unique(units)) < len(units) else alone
    share, later = len(units) / metrics.rows, live_quantile(metrics.rows) / live_quantile(max(len(units), 1))

    def reach(name: Headline, end: str) -> float:
        of_rows, of_units = (getattr(each.intervals[name], end) - getattr(each, name) for each in (alone, tied))
        return later * math.sqrt(share * of_rows**2 + max(of_units**2 - of_rows**2, 0))

    intervals = {}
    for name in (name for name in tied.intervals if getattr(metrics, name) is not None):
        figure, most = getattr(metrics, name), math.inf if name == "log_loss" else 1
        low, high = figure - reach(name, "low"), figure + reach(name, "high")
        intervals[name] = Interval(low=max(low, 0), high=min(high, most))
    return metrics.model_copy(update={"intervals": intervals})


def _share(outcomes: int, rows: int, classes: int) -> float:
    return min(1, min(rows, SAMPLED_SCORES / classes) / outcomes)


def _by_span(heads: Sequence[PartSummary], span: Span) -> tuple[list[PartSummary], list[PartSummary]]:
    """The parts that lie wholly within it, and the others."""
    whole = {head for head in heads if span.since <= head.first_at and head.last_at < span.until}
    return [head for head in heads if head in whole], [head for head in heads if head not in whole]


def _versions_in(heads: Sequence[PartSummary]) -> list[int]:
    return sorted({version for head in heads for version in (head.version, head.shadow) if version})


def _scored_by(heads: Sequence[PartSummary], version: int) -> list[PartSummary]:
    return [head for head in heads if version in (head.version, head.shadow)]


def _outcomes_in(heads: Sequence[PartSummary]) -> int:
    return sum(head.outcomes or 0 for head in heads)


def _last_week(heads: Sequence[PartSummary], ending_with: Sequence[PartSummary]) -> list[PartSummary]:
    end = max((head.last_at for head in ending_with), default=0)
    return [head for head in heads if end - RECENT < head.last_at <= end]


def _period(at: int, every: Every) -> Span:
    start = moment_of(at).replace(minute=0, second=0, microsecond=0)
    if every != "hour":
        back = {"day": 0, "week": start.weekday(), "month": start.day - 1}[every]
        start = start.replace(hour=0) - timedelta(back)
    end = start + timedelta(hours={"hour": 1, "day": 24, "week": 7 * 24, "month": 31 * 24}[every])
    return Span(nanoseconds(start), nanoseconds(end.replace(day=1) if every == "month" else end))
