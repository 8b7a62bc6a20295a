"""Logged rows by period or id."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.parts import read_runs
from lunecut.app.prediction_log.runs import KEY, Keys, Run
from lunecut.app.prediction_log.status import oldest_kept
from lunecut.core.records import Mask
from lunecut.store import log
from lunecut.store.database import Database
from lunecut.store.log import PartKind, PartSummary, Span
from lunecut.wire.log import Period

FEW_KEYS = 4  # the database looks for each in turn, so for more it is quicker to fetch all keys
FILTER_BITS = 24


class KeyFilter:
    """Passes the keys that it was given, and a few others."""

    def __init__(self, keys: Keys) -> None:
        self.shift = 32 - min(FILTER_BITS, len(keys).bit_length() + 14)
        self.flags = np.zeros(2 ** (32 - self.shift), np.bool_)
        self.flags[keys >> self.shift] = True

    def passes(self, keys: Keys) -> Mask:
        return self.flags.take(keys >> self.shift)


class LogReader:
    """One model's log, as one transaction sees it. Rows past their time are never shown."""

    def __init__(self, session: Session, model: str) -> None:
        self.session, self.model = session, model
        self.kept = Span(oldest_kept(session, model))

    def span(self, period: Period) -> Span:
        since, until = Span.of(period)
        return Span(max(since, self.kept.since), until)

    def heads(self, span: Span, after_part: int = 0) -> list[PartSummary]:
        return log.find_parts(self.session, self.model, "predictions", span, after_part=after_part)

    def runs(
        self, heads: Sequence[PartSummary], span: Span, columns: Collection[str] | None = None, inputs: bool = False
    ) -> Iterator[Run]:
        return (run.within(span) for run in read_runs(self.session, heads, columns, inputs))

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
        for run in read_runs(self.session, heads, ["id"]):
            found.update(run.where(key_filter.passes(run.keys)).texts("id").drop_null().to_pylist())
            if enough in found:
                break
        return found


@contextmanager
def reading_log(database: Database, model: str) -> Iterator[LogReader]:
    with database.reading() as session:
        yield LogReader(session, model)
