"""How each version has done on the rows that it answered or shadowed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from lunecut.app.prediction_log.parts import Run
from lunecut.app.prediction_log.reading import LogReader, MatchedOutcomes
from lunecut.core.records import Integers, Mask
from lunecut.model.metrics.coverage import Coverage, count_coverage, coverage_of
from lunecut.model.metrics.expectation import Expectation
from lunecut.model.metrics.scores import ScoredRows, Scores
from lunecut.store.log import HOUR, PartSummary, Span, moment_of, nanoseconds
from lunecut.wire.log import Every, Performance, PerformanceQuery, Period

KEPT_SCORES = 2**24  # 128 MB. More are read again for each pass over them
RECENT = 7 * 24 * HOUR
EXPORTED_VERSIONS = 10  # of a model, for Prometheus


class PartRows(NamedTuple):
    """A part's rows within the span."""

    head: PartSummary
    rows: slice
    """Their places among all the rows that are studied."""
    times: Span


class MeasuredRows:
    """Some parts' rows beside their outcomes. It holds a few numbers a row, and reads the scores again when asked."""

    def __init__(self, reader: LogReader, heads: Sequence[PartSummary], span: Span) -> None:
        self.reader, self.span = reader, span
        self.pieces: list[PartRows] = []
        self.shadowed: dict[int, Mask] = {}
        self.classes: dict[int, list[str]] = {}
        self.outcomes: MatchedOutcomes = reader.outcomes_of(self._noted(heads))

    def _noted(self, heads: Sequence[PartSummary]) -> Iterator[Run]:
        done = 0
        for head, run in zip(heads, self.reader.runs(heads, self.span), strict=True):
            if len(run):
                times = Span(int(run.times.min()), int(run.times.max()))
                self.pieces.append(PartRows(head, slice(done, done := done + len(run)), times))
                for version in filter(None, (head.version, head.shadow)):
                    if version not in self.classes:
                        self.classes[version] = run.answers_of(version).classes
                if head.shadow:
                    self.shadowed[head.id] = run.numbers("shadow_label", np.int32) >= 0
                yield run

    def scored(self, piece: PartRows, *versions: int) -> Mask:
        """The rows that all of these versions answered or shadowed."""
        count = piece.rows.stop - piece.rows.start
        if not {piece.head.version, piece.head.shadow}.issuperset(versions):
            return np.zeros(count, np.bool_)
        return self.shadowed[piece.head.id] if piece.head.shadow in versions else np.ones(count, np.bool_)

    def scores(self, version: int, chosen: Sequence[tuple[PartRows, Mask]]) -> Iterator[Scores]:
        runs = self.reader.runs([piece.head for piece, _ in chosen], self.span)
        for (_, rows), run in zip(chosen, runs, strict=True):
            given = run.answers_of(version)
            yield Scores(given.labels[rows], given.probabilities[rows])

    def answers(self, pieces: Sequence[PartRows], *versions: int) -> tuple[list[ScoredRows], Integers]:
        """Each version's answers on the rows that all of them scored and whose outcome is known, and the units."""
        labels = self.outcomes.labels
        known = ((piece, self.scored(piece, *versions) & (labels.codes[piece.rows] >= 0)) for piece in pieces)
        chosen = [(piece, rows) for piece, rows in known if rows.any()]
        places = np.concatenate([np.empty(0, np.intp), *(p.rows.start + np.flatnonzero(rows) for p, rows in chosen)])
        truth = labels[places]
        answers = [
            ScoredRows(self.classes[each], truth, self._repeatable(each, chosen, len(places))) for each in versions
        ]
        return answers, self.outcomes.units[places]

    def _repeatable(
        self, version: int, chosen: Sequence[tuple[PartRows, Mask]], rows: int
    ) -> Callable[[], Iterable[Scores]]:
        if rows * len(self.classes[version]) > KEPT_SCORES:
            return partial(self.scores, version, chosen)
        return list(self.scores(version, chosen)).copy

    def performance(self, version: int, pieces: Sequence[PartRows], bounds: Span | None = None) -> Performance | None:
        chosen = [(piece, rows) for piece in pieces if (rows := self.scored(piece, version)).any()]
        if not chosen:
            return None
        expectation = Expectation(self.classes[version])
        for scores in self.scores(version, chosen):
            expectation.add(scores)
        (answers,), units = self.answers(pieces, version)
        since, until = bounds or (min(p.times.since for p, _ in chosen), max(p.times.until for p, _ in chosen))
        return Performance(
            version=version,
            since=moment_of(since),
            until=moment_of(until),
            answered=sum(int(rows.sum()) for piece, rows in chosen if piece.head.version == version),
            shadowed=sum(int(rows.sum()) for piece, rows in chosen if piece.head.version != version),
            metrics=answers.metrics(units),
            estimate=expectation.estimate(),
        )


def measure_performance(reader: LogReader, asked: PerformanceQuery) -> list[Performance]:
    """By period, oldest first, and then by version."""
    span = reader.span(asked)
    heads = [head for head in reader.heads(span) if asked.version in (None, head.version, head.shadow or head.version)]
    logged, periods = MeasuredRows(reader, heads, span), dict[Span | None, list[PartRows]]()
    for piece in logged.pieces:
        periods.setdefault(_period(piece.head.first_at, asked.every) if asked.every else None, []).append(piece)
    versions = [version for version in sorted(logged.classes) if asked.version in (None, version)]
    found = (logged.performance(version, pieces, bounds) for bounds, pieces in periods.items() for version in versions)
    return [each for each in found if each]


def compare_live(
    reader: LogReader, versions: tuple[int, int], period: Period
) -> tuple[list[ScoredRows], Integers] | None:
    """Two versions' answers on the same rows, which one answered and the other shadowed, and the rows' units.

    None if no such row has an outcome. The answers read from the reader's transaction, so use them inside it.
    """
    span = reader.span(period)
    logged = MeasuredRows(
        reader, [head for head in reader.heads(span) if {head.version, head.shadow} == {*versions}], span
    )
    if not logged.pieces:
        return None
    answers, units = logged.answers(logged.pieces, *versions)
    return (answers, units) if len(units) else None


class PairedRows(NamedTuple):
    """Rows with an outcome that one version answered and the other shadowed. Of very many, a sample."""

    answers: list[ScoredRows]
    units: Integers
    coverage: Coverage
    """Of all the rows that both scored, by the answer that the caller got."""


def paired_rows(reader: LogReader, versions: tuple[int, int], period: Period) -> PairedRows | None:
    """None if no such row has an outcome."""
    span = reader.span(period)
    logged = MeasuredRows(
        reader, [head for head in reader.heads(span) if {head.version, head.shadow} == {*versions}], span
    )
    if not logged.pieces or not len((found := logged.answers(logged.pieces, *versions))[1]):
        return None
    answering = logged.pieces[-1].head.version
    chosen = [(piece, logged.scored(piece, *versions)) for piece in logged.pieces if piece.head.version == answering]
    counts = [
        count_coverage(scores, logged.outcomes.labels.codes[piece.rows][rows] >= 0)
        for (piece, rows), scores in zip(chosen, logged.scores(answering, chosen), strict=True)
    ]
    return PairedRows(*found, coverage_of(logged.classes[answering], np.sum(counts, axis=0)))


def figures_to_export(reader: LogReader) -> Iterator[tuple[str, Performance]]:
    """Of the latest versions: on the whole `log`, on its `latest` week, and on the latest `labelled` week."""
    logged = MeasuredRows(reader, reader.heads(reader.kept), reader.kept)
    for version in sorted(logged.classes)[-EXPORTED_VERSIONS:]:
        own = [piece for piece in logged.pieces if version in (piece.head.version, piece.head.shadow)]
        labelled = [piece for piece in own if (logged.outcomes.labels.codes[piece.rows] >= 0).any()]
        measured: dict[tuple[int, ...], Performance | None] = {}
        for period, pieces in {"log": own, "latest": _last_week(own), "labelled": _last_week(labelled)}.items():
            if (key := tuple(piece.head.id for piece in pieces)) not in measured:
                measured[key] = logged.performance(version, pieces)
            if found := measured[key]:
                yield period, found


def _last_week(pieces: list[PartRows]) -> list[PartRows]:
    end = max((piece.times.until for piece in pieces), default=0)
    return [piece for piece in pieces if piece.times.until > end - RECENT]


def _period(at: int, every: Every) -> Span:
    start = moment_of(at).replace(minute=0, second=0, microsecond=0)
    if every != "hour":
        back = {"day": 0, "week": start.weekday(), "month": start.day - 1}[every]
        start = start.replace(hour=0) - timedelta(back)
    end = start + timedelta(hours={"hour": 1, "day": 24, "week": 7 * 24, "month": 31 * 24}[every])
    return Span(nanoseconds(start), nanoseconds(end.replace(day=1) if every == "month" else end))
