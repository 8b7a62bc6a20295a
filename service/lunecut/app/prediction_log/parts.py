"""Runs of logged rows become the parts that the store keeps, and come back from them."""

import time
from collections.abc import Collection, Iterator, Sequence
from zlib import crc32

import numpy as np
import pyarrow as pa
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.runs import KEY, Run, joined_runs
from lunecut.app.prediction_log.tallies import sample_of, stored_share, tallies_of
from lunecut.data.files import arrays
from lunecut.data.files.parts import to_stream
from lunecut.store import log
from lunecut.store.database import Database
from lunecut.store.log import HOUR, Ledger, LogPart, PartKind, PartSummary, Span

# A look-up reads a whole part, and a part costs a few kilobytes whatever it holds.
PART_ROWS, PART_BYTES = 2**14, 2**22
SMALL_BYTES = 2**17
SMALL_PARTS = 16  # of one hour, before they are merged
MERGED: set[PartKind] = {"predictions", "waiting", "settled"}  # the other kinds do not last
HOURS_AT_ONCE = 24  # a few seconds' work


def request_key(request_id: str) -> bytes:
    return crc32(request_id.encode(errors="replace")).to_bytes(4, "little")


def parts_of(run: Run, model: str, kind: PartKind) -> Iterator[LogPart]:
    size = run.answers.nbytes + (0 if run.inputs is None else run.inputs.nbytes)
    hours, most = run.times // HOUR, min(PART_ROWS, PART_BYTES * len(run) // max(size, 1) + 1)
    for hour in np.unique(hours):
        own = run.where(hours == hour)
        step = -(-len(own) // -(-len(own) // most))  # even pieces
        for start in range(0, len(own), step):
            yield _part(own.take(slice(start, start + step)), model, kind)


def ledger_of(run: Run) -> Ledger:
    outcomes = len(run) - run.texts("outcome").null_count
    sample = sample_of(run, stored_share(outcomes))
    return Ledger(outcomes, packed(tallies_of(run)), packed(sample), packed(run.ledger))


def read_runs(
    session: Session, heads: Sequence[PartSummary], columns: Collection[str] | None = None, inputs: bool = False
) -> Iterator[Run]:
    """With only those `columns`, if any are named: unpacking is most of the cost."""
    fields = log.read_parts(session, heads, "id_keys", "answers", "entries", *["inputs"] * inputs)
    for head, (keys, *streams) in zip(heads, fields, strict=True):
        answers, ledger, *cells = (unpacked(stream, columns) if stream else None for stream in streams)
        yield Run(head.version, head.shadow, np.frombuffer(keys, KEY), answers, cells[0] if cells else None, ledger)


def add_parts(session: Session, parts: Sequence[LogPart]) -> None:
    """Call after `lock_log`. A trickle of requests makes a part a second, so small ones are merged as they come."""
    for part in parts:
        log.add_part(session, part)
    for kind in MERGED.intersection(part.kind for part in parts):
        span = Span(min(part.first_at for part in parts) // HOUR * HOUR)
        _merge(session, parts[0].model, kind, span, SMALL_BYTES, SMALL_PARTS)


def merge_past_hours(database: Database, model: str) -> None:
    """An hour ends with up to a few dozen parts, and figures take as long as there are parts. Call again for more."""
    span = Span(database.read(log.log_row, model).merged_until, time.time_ns() // HOUR * HOUR)
    heads = database.read(log.find_parts, model, "predictions", span)
    for start in sorted({head.first_at // HOUR * HOUR for head in heads})[:HOURS_AT_ONCE]:
        with database.writing() as session:
            log.lock_existing_log(session, model)
            _merge(session, model, "predictions", Span(start, start + HOUR), PART_BYTES // 4, 2)
            log.note(session, model, merged_until=start + HOUR)


def _merge(session: Session, model: str, kind: PartKind, span: Span, largest: int, fewest: int) -> None:
    """Parts of one version, shadow and hour that are under half full and that size, where there are so many."""
    alike: dict[tuple[int, int | None, int], list[PartSummary]] = {}
    for head in log.find_parts(session, model, kind, span):
        if head.size < largest and head.rows < PART_ROWS // 2:
            alike.setdefault((head.version, head.shadow, head.first_at // HOUR), []).append(head)
    for heads in alike.values():
        if len(heads := heads[: np.cumsum([head.size for head in heads]).searchsorted(PART_BYTES)]) >= fewest:
            run = joined_runs(list(read_runs(session, heads, inputs=True)))
            log.remove_parts(session, heads)
            for part in parts_of(run, model, kind):
                log.add_part(session, part)


def packed(table: pa.Table) -> bytes:
    return to_stream(pa.RecordBatch.from_arrays(list(map(arrays.contiguous, table.columns)), schema=table.schema))


def unpacked(stream: bytes, columns: Collection[str] | None = None) -> pa.Table:
    """None if it has none of those."""
    places = (
        [place for place, name in enumerate(pa.ipc.open_stream(stream).schema.names) if name in columns]
        if columns
        else None
    )
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=places)
    return None if places == [] else pa.ipc.open_stream(stream, options=options).read_all()


def _part(run: Run, model: str, kind: PartKind) -> LogPart:
    requests = run.answers["request_id"].unique().to_pylist() if run.version else []
    return LogPart(
        model,
        kind,
        run.version,
        run.shadow,
        int(run.times.min()),
        int(run.times.max()),
        len(run),
        run.keys.tobytes(),
        b"".join(map(request_key, requests)),
        packed(run.answers),
        b"" if run.inputs is None else packed(run.inputs),
        None if run.ledger is None else ledger_of(run),
    )
