"""Runs of logged rows become the parts that the store keeps, and come back from them."""

import time
from collections.abc import Iterator, Sequence
from zlib import crc32

import numpy as np
import pyarrow as pa
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.runs import KEY, Run, joined_runs
from lunecut.app.prediction_log.tallies import sample_of, stored_share, tallies_of
from lunecut.data.files import arrays
from lunecut.data.files.parts import from_stream, to_stream
from lunecut.store import log
from lunecut.store.database import Database
from lunecut.store.log import HOUR, Ledger, LogPart, PartKind, PartSummary, Span

# A look-up reads a whole part, and a part costs a few kilobytes whatever it holds.
PART_ROWS, PART_BYTES = 2**14, 2**22
SMALL_BYTES = 2**17
SMALL_PARTS = 16  # of one hour, before they are merged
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


def read_runs(session: Session, heads: Sequence[PartSummary], inputs: bool = False) -> Iterator[Run]:
    fields = log.read_parts(session, heads, "id_keys", "answers", "entries", *["inputs"] * inputs)
    for head, (keys, answers, ledger, *cells) in zip(heads, fields, strict=True):
        own_inputs = unpacked(cells[0]) if cells and cells[0] else None
        own_ledger = unpacked(ledger) if ledger else None
        yield Run(head.version, head.shadow, np.frombuffer(keys, KEY), unpacked(answers), own_inputs, own_ledger)


def merge_small_parts(session: Session, model: str, kind: PartKind, since: int) -> None:
    """A trickle of requests makes a part a second, and reading would then cost far more than its rows."""
    heads = log.find_parts(session, model, kind, Span(since - since % HOUR))
    for alike in _mergeable([head for head in heads if head.size < SMALL_BYTES]):
        if len(alike) >= SMALL_PARTS:
            _merge(session, model, alike[: 2 * SMALL_PARTS])


def merge_past_hours(database: Database, model: str) -> None:
    """An hour ends with up to a few dozen parts, and figures take as long as there are parts. Call again for more."""
    span = Span(database.read(log.merged_until, model), time.time_ns() // HOUR * HOUR)
    heads = database.read(log.find_parts, model, "predictions", span)
    for hour in sorted({head.first_at // HOUR for head in heads})[:HOURS_AT_ONCE]:
        database.write(_merge_hour, model, Span(hour * HOUR, (hour + 1) * HOUR))


def _mergeable(heads: Sequence[PartSummary]) -> list[list[PartSummary]]:
    """Those that are under half full, by their version, shadow and hour."""
    alike: dict[tuple[int, int | None, int], list[PartSummary]] = {}
    for head in (head for head in heads if head.rows < PART_ROWS // 2):
        alike.setdefault((head.version, head.shadow, head.first_at // HOUR), []).append(head)
    return list(alike.values())


def _merge_hour(session: Session, model: str, hour: Span) -> None:
    log.lock_existing_log(session, model)
    heads = log.find_parts(session, model, "predictions", hour)
    for alike in _mergeable([head for head in heads if head.size < PART_BYTES // 4]):
        if (fitting := np.cumsum([head.size for head in alike]).searchsorted(PART_BYTES)) > 1:
            _merge(session, model, alike[:fitting])
    log.note_merged(session, model, hour.until)


def _merge(session: Session, model: str, heads: list[PartSummary]) -> None:
    run = joined_runs(list(read_runs(session, heads, inputs=True)))
    log.remove_parts(session, heads)
    for part in parts_of(run, model, heads[0].kind):
        log.add_part(session, part)


def packed(table: pa.Table) -> bytes:
    return to_stream(pa.RecordBatch.from_arrays(list(map(arrays.contiguous, table.columns)), schema=table.schema))


def unpacked(stream: bytes) -> pa.Table:
    return pa.Table.from_batches([from_stream(stream)])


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
