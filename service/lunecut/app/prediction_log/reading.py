"""Logged rows by id, request or period, each with its outcome."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.parts import KEY, Keys, Run, keys_of, read_runs, request_key
from lunecut.core.records import Integers, Mask
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import Spellings, plain_spelling
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.rows.ids import id_texts
from lunecut.store import log
from lunecut.store.log import PartKind, PartSummary, Span
from lunecut.wire.log import Period, PredictionFilter

FEW_KEYS = 4  # the database looks for each in turn, so for more it is quicker to fetch all keys
PAGE_KEYS = 1000  # up to this many, a part that the filter passes is checked before it is read
FILTER_BITS = 26
KNOWN_PARTS = 10_000  # about 3 MB

_known_rows: dict[PartSummary, tuple[int, int]] = {}
"""The least and the greatest `row` in parts that were paged through. Or each page would read all of a long request."""


class MatchedOutcomes(NamedTuple):
    """For each of some logged rows."""

    labels: Categories
    """-1 where the outcome is not known."""
    units: Integers
    """Equal for the rows that one outcome is about."""


class KeyFilter:
    """Passes the keys that it was given, and a few others."""

    def __init__(self, keys: Keys) -> None:
        self.shift = 32 - min(FILTER_BITS, len(keys).bit_length() + 14)
        self.flags = np.zeros(2 ** (32 - self.shift), np.bool_)
        self.flags[keys >> self.shift] = True

    def passes(self, keys: Keys) -> Mask:
        return self.flags.take(keys >> self.shift)


def ids_meant(row_id: str, known: Iterable[str]) -> list[str]:
    """The known id that this one spells. If it is as close to one as to another, all of those."""
    known = sorted(known)
    if (place := Spellings(known).find(row_id)) is not None:
        return [known[place]]
    return [text for text in known if plain_spelling(text) == plain_spelling(row_id)]


def has_id(run: Run, ids: Sequence[str]) -> Mask:
    return arrays.to_mask(pc.is_in(run.answers["id"], arrays.from_optional_texts(ids)))


class LogReader:
    """One model's log, as one transaction sees it. Rows past their time are never shown."""

    def __init__(self, session: Session, model: str) -> None:
        self.session, self.model = session, model
        self.kept = Span(log.oldest_kept(session, model))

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
        return Selection(self, heads, span, ids, asked.request_id)

    def holding(self, kind: PartKind, keys: Keys, span: Span | None = None) -> list[PartSummary]:
        """The parts that may hold ids with these keys."""
        if not len(keys):
            return []
        if len(keys) <= PAGE_KEYS and len(keys := np.unique(keys)) <= FEW_KEYS:
            return log.find_parts(self.session, self.model, kind, span or self.kept, [key.tobytes() for key in keys])
        heads, key_filter = log.find_parts(self.session, self.model, kind, span or self.kept), KeyFilter(keys)
        held = (np.frombuffer(own, KEY) for (own,) in log.read_parts(self.session, heads, "id_keys"))
        passed = (own[key_filter.passes(own)] for own in held)
        return [
            head
            for head, own in zip(heads, passed, strict=True)
            if len(own) and (len(keys) > PAGE_KEYS or np.isin(own, keys).any())
        ]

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

    def outcomes_of(self, runs: Iterable[Run]) -> MatchedOutcomes:
        """The outcomes of these runs' rows, end to end. Of several for one id, the one sent last counts."""
        columns = [(run.keys, run.times, arrays.contiguous(run.answers["id"])) for run in runs]
        keys = np.concatenate([np.empty(0, KEY), *(keys for keys, _, _ in columns)])
        chosen, key_filter = np.full(len(keys), -1), KeyFilter(keys)
        sent = self.runs(self.holding("outcomes", keys), self.kept)
        if not (tables := [run.where(key_filter.passes(run.keys)) for run in sent]):
            return MatchedOutcomes(Categories(chosen, []), chosen)
        outcomes = Run(0, None, np.concatenate([r.keys for r in tables]), pa.concat_tables([r.answers for r in tables]))
        del tables
        rows = np.flatnonzero(KeyFilter(outcomes.keys).passes(keys))
        times = np.concatenate([times for _, times, _ in columns])[rows]
        codes, logged = arrays.encoded(arrays.take(pa.chunked_array([ids for _, _, ids in columns]), rows))
        del columns
        targets = self._targets(outcomes, logged, keys[rows])
        order = np.lexsort((outcomes.numbers("row", np.int32), outcomes.times))
        order = order[targets[order] >= 0]
        since, until = (outcomes.numbers(name, np.int64)[order] for name in ("since", "until"))
        chosen[rows] = arrays.per_row(order, _last_covering(codes, times, targets[order], since, until), -1)
        labels, values = arrays.encoded(outcomes.answers["outcome"])
        return MatchedOutcomes(Categories(arrays.per_row(labels, chosen, -1), values.to_pylist()), chosen)

    def _targets(self, outcomes: Run, logged: Cells, keys: Keys) -> Integers:
        """Each outcome's place among the `logged` ids, or -1."""
        targets = arrays.to_numpy(pc.index_in(outcomes.answers["id"], logged), np.int32, -1).copy()
        loose = np.flatnonzero(targets < 0)
        if len(loose := loose[np.isin(outcomes.keys[loose], keys)]):
            # Spelled as no id here. It may still be the very id of a row elsewhere in the log.
            own_keys, alike = outcomes.keys[loose], dict[int, list[str]]()
            known = sorted(self.spellings(self.holding("predictions", own_keys), own_keys))
            for key, text in zip(keys_of(known).tolist(), known, strict=True):
                alike.setdefault(key, []).append(text)
            given = arrays.take(outcomes.answers["id"], loose).to_pylist()
            meant = [ids_meant(text, alike.get(key, ())) for key, text in zip(own_keys.tolist(), given, strict=True)]
            sole = arrays.from_optional_texts([ids[0] if len(ids) == 1 else None for ids in meant])
            targets[loose] = arrays.to_numpy(pc.index_in(sole, logged), np.int32, -1)
        return targets


def _last_covering(ids: Integers, times: Integers, targets: Integers, since: Integers, until: Integers) -> Integers:
    """For each row, the last outcome whose target is its id and whose period holds its time, or -1."""
    moments, ranks = np.unique(times, return_inverse=True)
    stride = np.int64(len(moments) + 1)
    places = ids * stride + ranks
    by_place = np.argsort(places)
    # In that order each outcome covers a stretch of the rows. Of those that cover the same, only the last matters.
    starts, ends = (
        np.searchsorted(places[by_place], targets * stride + moments.searchsorted(at)) for at in (since, until)
    )
    last = len(starts) - 1 - np.unique((starts * (len(ids) + 1) + ends)[::-1], return_index=True)[1]
    lengths, found = (ends - starts)[last], np.full(len(ids), -1)
    covered = np.arange(lengths.sum()) + np.repeat(ends[last] - lengths.cumsum(), lengths)
    np.maximum.at(found, by_place[covered], last.repeat(lengths))
    return found


class Selection(NamedTuple):
    reader: LogReader
    heads: list[PartSummary]
    span: Span
    ids: list[str] | None
    request_id: str | None

    def runs(self, heads: Sequence[PartSummary], inputs: bool) -> Iterator[Run]:
        return map(self._selected, read_runs(self.reader.session, heads, inputs))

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
            _remember_rows(head, whole.numbers("row", np.int32))
            run = self._selected(whole)
            times, rows = run.times, run.numbers("row", np.int32)
            own = np.array([-times, rows, np.full(len(run), number), np.arange(len(run))])
            if after:
                own = own[:, (times < after[0]) | ((times == after[0]) & (rows > after[1]))]
            found = np.hstack([found, own])
            found = found[:, np.lexsort(found[1::-1])[:limit]]
        numbers = np.unique(found[2]).tolist()
        runs = zip(numbers, self.runs([heads[number] for number in numbers], inputs=True), strict=True)
        return [run.take(found[3, found[2] == number]) for number, run in runs], found[2].argsort(stable=True).argsort()

    def _selected(self, run: Run) -> Run:
        run = run.within(self.span)
        if self.ids is not None:
            run = run.where(has_id(run, self.ids))
        if self.request_id is not None:
            run = run.where(arrays.to_mask(pc.equal(run.answers["request_id"], arrays.literal(self.request_id))))
        return run


def _remember_rows(head: PartSummary, rows: Integers) -> None:
    """A part never changes, and its id is never used again."""
    if len(_known_rows) >= KNOWN_PARTS:
        _known_rows.clear()
    _known_rows[head] = int(rows.min()), int(rows.max())
