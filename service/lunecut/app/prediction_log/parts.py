"""A run of logged rows in memory, and as the store keeps it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.parts import from_stream, to_stream
from lunecut.data.rows.ids import id_keys
from lunecut.store import log
from lunecut.store.log import HOUR, LogPart, PartKind, PartSummary, Span

Keys = NDArray[np.uint32]
KEY = np.dtype("<u4")
# A look-up reads a whole part, and a part costs a few kilobytes whatever it holds.
PART_ROWS, PART_BYTES = 2**14, 2**22
SMALL_BYTES = 2**17
SMALL_PARTS = 16  # of one hour, before they are merged


def keys_of(ids: Sequence[str | None]) -> Keys:
    return np.fromiter(map(crc32, id_keys(ids)), KEY, len(ids))


def request_key(request_id: str) -> bytes:
    return crc32(request_id.encode(errors="replace")).to_bytes(4, "little")


class VersionAnswers(NamedTuple):
    """What one version said of a run's rows."""

    classes: list[str]
    labels: Integers
    """-1 for a row that a shadow could not read."""
    probabilities: Floats

    def columns(self, prefix: str) -> dict[str, Cells]:
        listed = pa.FixedSizeListArray.from_arrays(arrays.from_numpy(self.probabilities.ravel()), len(self.classes))
        return {f"{prefix}label": arrays.from_numpy(self.labels.astype(np.int32)), f"{prefix}probabilities": listed}


@dataclass(frozen=True)
class Run:
    """Predictions of one version and shadow, or outcomes.

    `answers` has `time`, `row` and `id`. Outcomes add `outcome`, `since` and `until`. Predictions add `request_id`,
    `step`, `confidence`, `label` and `probabilities`, and the last two again after `shadow_`. Text is never
    dictionary-coded, so that an erased row leaves none behind. A run is read without the version, which may be gone.
    """

    version: int
    shadow: int | None
    keys: Keys
    answers: pa.Table
    inputs: pa.Table | None = None

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def times(self) -> Integers:
        return self.numbers("time", np.int64)

    def numbers(self, name: str, kind: type) -> NDArray[Any]:
        return arrays.to_numpy(self.answers[name], kind, 0)

    def answers_of(self, version: int) -> VersionAnswers:
        prefix = "" if version == self.version else "shadow_"
        classes = json.loads(self.answers.schema.metadata[f"{prefix}classes".encode()])
        flat = arrays.to_numpy(arrays.contiguous(self.answers[f"{prefix}probabilities"]).flatten(), np.float64, 0)
        return VersionAnswers(classes, self.numbers(f"{prefix}label", np.int32), flat.reshape(-1, len(classes)))

    def within(self, span: Span) -> Self:
        return self.where((self.times >= span.since) & (self.times < span.until))

    def where(self, kept: Mask) -> Self:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, rows: Integers) -> Self:
        places = arrays.from_numpy(rows)
        inputs = None if self.inputs is None else self.inputs.take(places)
        return replace(self, keys=self.keys[rows], answers=self.answers.take(places), inputs=inputs)

    def parts(self, model: str) -> Iterator[LogPart]:
        size = self.answers.nbytes + (0 if self.inputs is None else self.inputs.nbytes)
        hours, most = self.times // HOUR, min(PART_ROWS, PART_BYTES * len(self) // max(size, 1) + 1)
        for hour in np.unique(hours):
            run = self.where(hours == hour)
            step = -(-len(run) // -(-len(run) // most))  # even pieces
            for start in range(0, len(run), step):
                yield run._part(model, slice(start, start + step))

    def _part(self, model: str, rows: slice) -> LogPart:
        answers, times = self.answers[rows], self.times[rows]
        requests = answers["request_id"].unique().to_pylist() if self.version else []
        return LogPart(
            model,
            "predictions" if self.version else "outcomes",
            self.version,
            self.shadow,
            int(times.min()),
            int(times.max()),
            len(times),
            self.keys[rows].tobytes(),
            b"".join(map(request_key, requests)),
            _packed(answers),
            b"" if self.inputs is None else _packed(self.inputs[rows]),
        )


def read_runs(session: Session, heads: Sequence[PartSummary], inputs: bool = False) -> Iterator[Run]:
    fields = log.read_parts(session, heads, "id_keys", "answers", *["inputs"] * inputs)
    for head, (keys, *streams) in zip(heads, fields, strict=True):
        tables = (pa.Table.from_batches([from_stream(stream)]) for stream in streams if stream)
        yield Run(head.version, head.shadow, np.frombuffer(keys, KEY), *tables)


def joined_runs(runs: Sequence[Run]) -> Run:
    """Of one version and shadow. A column that some lack is empty there."""
    inputs = [run.inputs for run in runs if run.inputs is not None]
    return replace(
        runs[0],
        keys=np.concatenate([run.keys for run in runs]),
        answers=pa.concat_tables([run.answers for run in runs]),
        inputs=pa.concat_tables(inputs, promote_options="default") if inputs else None,
    )


def merge_small_parts(session: Session, model: str, kind: PartKind, since: int) -> None:
    """A trickle of requests makes a part a second, and reading would then cost far more than its rows."""
    alike: dict[tuple[int, int | None, int], list[PartSummary]] = {}
    for head in log.find_parts(session, model, kind, Span(since - since % HOUR)):
        if head.size < SMALL_BYTES and head.rows < PART_ROWS // 2:
            alike.setdefault((head.version, head.shadow, head.first_at // HOUR), []).append(head)
    for heads in (heads[: 2 * SMALL_PARTS] for heads in alike.values() if len(heads) >= SMALL_PARTS):
        run = joined_runs(list(read_runs(session, heads, inputs=True)))
        log.remove_parts(session, heads)
        for part in run.parts(model):
            log.add_part(session, part)


def _packed(table: pa.Table) -> bytes:
    return to_stream(pa.RecordBatch.from_arrays(list(map(arrays.contiguous, table.columns)), schema=table.schema))
