"""Logged rows by id, request or period."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.parts import read_runs, request_key
from lunecut.app.prediction_log.runs import KEY, Keys, Run, keys_of
from lunecut.app.prediction_log.status import oldest_kept
from lunecut.core.records import Integers, Mask
from lunecut.data.files import arrays
from lunecut.data.rows.ids import id_texts, ids_meant
from lunecut.store import log
from lunecut.store.log import PartKind, PartSummary, Span
from lunecut.wire.log import Period, PredictionFilter

FEW_KEYS = 4  # the database looks for each in turn, so for more it is quicker to fetch all keys
FILTER_BITS = 24
KNOWN_PARTS = 10_000  # about 3 MB

_known_rows: dict[PartSummary, tuple[int, int]] = {}
"""The least and the greatest `row` in parts that were paged through. Or each page would read all of a long request."""


class KeyFilter:
    """Passes the keys that it was given, and a few others."""

    def __init__(self, keys: Keys) -> None:
        self.shift = 32 - min(FILTER_BITS, len(keys).bit_length() + 14)
        self.flags = np.zeros(2 ** (32 - self.shift), np.bool_)
        self.flags[keys >> self.shift] = True

    def passes(self, keys: Keys) -> Mask:
        return self.flags.take(keys >> self.shift)


def has_id(run: Run, ids: Sequence[str]) -> Mask:
    return arrays.to_mask(pc.is_in(run.answers["id"], arrays.from_optional_texts(ids)))


class LogReader:
    """One model's log, as one transaction sees it. Rows past their time are never shown."""

    def __init__(self, session: Session, model: str) -> None:
        self.session, self.model = session, model
        self.kept = Span(oldest_kept(session, model))

    def span(self, period: Period) -> Span:
        since, until = Span.of(period)
        return Span(max(since, self.kept.since), until)

    def heads(self, span: Span) -> list[PartSummary]:
        return log.find_parts(self.session, self.model, "predictions", span)

    def runs(self, heads: Sequence[PartSummary], span: Span, inputs: bool = False) -> Iterator[Run]:
        return (run.within(span) for run in read_runs(self.session, heads, inputs))

    def select(self, asked: PredictionFilter) -> "Selection":
        span, ids = self.span(asked), None
        if asked.id is not None:
            ids = [text for text in id_texts([asked.id]) if text is not None]
            heads = self.holding("predictions", keys_of(ids))
            ids = ids and ids_meant(ids[0], self.spellings(heads, keys_of(ids), enough=ids[0]))
            heads = [head for head in heads if head.last_at >= span.since and head.first_at < span.until]
        else:
            key = None if asked.request_id is None else request_key(asked.request_id)
            heads = log.find_parts(self.session, self.model, "predictions", span, request_key=key)
        heads = [head for head in heads if asked.version in (None, head.version)]
        selection = Selection(self, heads, span, ids, asked)
        return selection.least_sure(asked.least_sure) if asked.least_sure else selection

    def holding(self, kind: PartKind, keys: Keys, span: Span | None = None, after_part: int = 0) -> list[PartSummary]:
        """The parts that may hold ids with these keys."""
        if not len(keys := np.sort(keys)):
            return []
        few = [key.tobytes() for key in keys] if len(keys) <= FEW_KEYS else []
        heads = log.find_parts(self.session, self.model, kind, span or self.kept, few, after_part=after_part)
        if few:
            return heads
        key_filter = KeyFilter(keys)
        held = (np.frombuffer(own, KEY) for (own,) in log.read_parts(self.session, heads, "id_keys"))
        passed = (np.sort(own[key_filter.passes(own)]) for own in held)  # in order, a search stays in the cache
        found = (keys.take(keys.searchsorted(own), mode="clip") == own for own in passed)
        return [head for head, is_found in zip(heads, found, strict=True) if is_found.any()]

    def spellings(self, heads: Sequence[PartSummary], keys: Keys, enough: str | None = None) -> set[str]:
        """The ids in these parts that have one of the keys, and perhaps others. The search ends at `enough`."""
        found, key_filter = set[str](), KeyFilter(keys)
        for run in read_runs(self.session, heads):
            found.update(
                run.answers["id"].filter(arrays.from_numpy(key_filter.passes(run.keys))).drop_null().to_pylist()
            )
            if enough in found:
                break
        return found


class Selection(NamedTuple):
    reader: LogReader
    heads: list[PartSummary]
    span: Span
    ids: list[str] | None
    asked: PredictionFilter
    places: dict[PartSummary, Integers] | None = None
    """If only some of the rows that match are wanted: their places among those of each part."""

    def least_sure(self, count: int) -> "Selection":
        """Of equally sure rows, those that were stored first, so that every page is of the same ones."""
        confidence, found = np.empty(0), np.empty((2, 0), np.intp)  # the part's number, and the place in the part
        for number, run in enumerate(self.runs(self.heads, inputs=False)):
            own = run.numbers("confidence")
            places = np.flatnonzero(own < (confidence[-1] if len(confidence) == count else np.inf))
            if len(places):
                confidence = np.append(confidence, own[places])
                kept = confidence.argsort(stable=True)[:count]
                confidence, found = (
                    confidence[kept],
                    np.hstack([found, [np.full_like(places, number), places]])[:, kept],
                )
        found = found[:, np.lexsort(found[::-1])]
        numbers, starts = np.unique(found[0], return_index=True)
        heads = [self.heads[number] for number in numbers.tolist()]
        return self._replace(heads=heads, places=dict(zip(heads, np.split(found[1], starts)[1:], strict=True)))

    def runs(self, heads: Sequence[PartSummary], inputs: bool) -> Iterator[Run]:
        return map(self._selected, heads, read_runs(self.reader.session, heads, inputs))

    def page(self, after: tuple[int, int] | None, limit: int) -> tuple[list[Run], Integers]:
        """The rows that follow (time, row), as runs, and how to order them: the latest request first, then by row."""
        heads = sorted(self.heads, key=lambda head: -head.last_at)
        found = np.empty((4, 0), np.int64)  # minus the time, the row, the part's number, and the place in the part
        for number, head in enumerate(heads):
            if found.shape[1] >= limit and head.last_at < -found[0, -1]:
                break
            first_row, last_row = _known_rows.get(head, (0, np.inf))
            is_earlier = after and (-head.first_at, last_row) <= (-after[0], after[1])
            if is_earlier or (found.shape[1] >= limit and (-head.last_at, first_row) > tuple(found[:2, -1])):
                continue
            (whole,) = read_runs(self.reader.session, [head])
            _remember_rows(head, whole.numbers("row"))
            run = self._selected(head, whole)
            times, rows = run.times, run.numbers("row")
            own = np.array([-times, rows, np.full(len(run), number), np.arange(len(run))])
            if after:
                own = own[:, (times < after[0]) | ((times == after[0]) & (rows > after[1]))]
            found = np.hstack([found, own])
            found = found[:, np.lexsort(found[1::-1])[:limit]]
        numbers = np.unique(found[2]).tolist()
        runs = zip(numbers, self.runs([heads[number] for number in numbers], inputs=True), strict=True)
        return [run.take(found[3, found[2] == number]) for number, run in runs], found[2].argsort(stable=True).argsort()

    def _selected(self, head: PartSummary, run: Run) -> Run:
        run, asked = run.within(self.span), self.asked
        if self.ids is not None:
            run = run.where(has_id(run, self.ids))
        if asked.request_id is not None:
            run = run.where(arrays.to_mask(pc.equal(run.answers["request_id"], arrays.literal(asked.request_id))))
        if asked.doubted is not None:
            run = run.where(np.equal(run.answers_of(run.version).is_doubted(), asked.doubted))
        if asked.has_outcome is not None:
            run = run.where(np.equal(arrays.present(run.texts("outcome")), asked.has_outcome))
        return run if self.places is None else run.take(self.places[head])


def _remember_rows(head: PartSummary, rows: Integers) -> None:
    """A part never changes, and its id is never used again."""
    if len(_known_rows) >= KNOWN_PARTS:
        _known_rows.clear()
    _known_rows[head] = int(rows.min()), int(rows.max())
