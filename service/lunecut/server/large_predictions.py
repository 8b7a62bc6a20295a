"""Predictions from a table file, or from a body too large for the event loop."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any
from urllib.parse import urlencode

import numpy as np

from lunecut.app.prediction_log.spool import Recorded, Recorder, Spool, Stream
from lunecut.core.options.exporting import USUAL_REASONS
from lunecut.core.records import Floats, Integers
from lunecut.core.settings import Settings
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.schema import read_columns
from lunecut.data.files.arrays import from_optional_texts
from lunecut.data.files.reader import read_for_prediction
from lunecut.data.files.table import Unlabelled
from lunecut.data.files.writing import csv_chunks
from lunecut.errors import InvalidInput
from lunecut.server.bodies import Reply, whole
from lunecut.server.forms import unwrap
from lunecut.server.prediction_request import Delegated, inference_reply, is_sent_as_json, json_bytes_of
from lunecut.serving.answers import Answerer, CanarySplit, new_answerer
from lunecut.serving.formats.blocks import Limits
from lunecut.serving.formats.open_inference import stream_tensors
from lunecut.serving.formats.rows import holds_rows, stream_json, stream_rows
from lunecut.serving.loaded import LoadedVersion, from_parcel
from lunecut.wire.predictions import reasons_by_column

MAX_HEADER_BYTES = 2000  # nginx by default has 4 kB for all of a reply's headers


class TableFile:
    """Read once for each version that answers some of its rows, since each has its own features."""

    def __init__(self, data: bytes, work: Delegated, settings: Settings) -> None:
        self.data, self.options, self.settings = data, work.question.reading, settings
        self.others = {source.version: others for source, others in (work.recording.sources if work.recording else ())}
        self.tables: dict[int, Unlabelled] = {}

    def table(self, version: LoadedVersion) -> Unlabelled:
        if version.version not in self.tables:
            self.tables[version.version] = read_for_prediction(
                self.data,
                version.features,
                version.stored.reading,
                self.options,
                self.settings,
                self.others.get(version.version, ()),
                version.cells.optional,
            )
            version.omitted.update(self.tables[version.version].absent)
        return self.tables[version.version]

    def blocks(self, answerer: Answerer) -> Iterator["FileBatch"]:
        rows, size = len(self.table(answerer.version)), answerer.block_rows()
        return (FileBatch(self, start, min(start + size, rows)) for start in range(0, max(rows, 1), size))


class FileBatch:
    def __init__(self, file: TableFile, start: int, stop: int) -> None:
        self.file, self.start, self.stop = file, start, stop

    def raw(self, version: LoadedVersion) -> Floats:
        return read_columns(version.cells.meanings, self.file.table(version).columns[np.arange(self.start, self.stop)])

    def column(self, version: LoadedVersion, name: str) -> Any:
        table, rows = self.file.table(version), slice(self.start, self.stop)
        if (column := table.columns.by_name.get(name)) is None:
            return table.identifiers[name][rows].to_pylist() if name in table.identifiers else None
        return Categories(column.codes[rows], column.values).texts() if isinstance(column, Categories) else column[rows]


def answer(
    settings: Settings, work: Delegated, body: bytes | IO[bytes], spool: IO[bytes] | None, output: IO[bytes]
) -> tuple[Reply, list[tuple[Integers, set[str]]], Recorded]:
    """Write the reply's body to `output`. Returns the rest of it, and what the parent must count and log."""
    versions = list(map(from_parcel, work.parcels))
    split = CanarySplit(versions[1], *work.split) if work.split else None
    recorder, listener = Recorder(0, Spool(spool)), None
    if work.recording:
        sources, time, request_id, recorder.room = work.recording
        streams = {each.version: Stream(each, *source) for each, source in zip(versions, sources, strict=True)}
        listener = partial(recorder.record, streams, time, request_id)
    answerer = new_answerer(versions[0], split, work.question.extras, listener)
    reply = _stream(settings, answerer, work, whole(body), output)
    for version in versions:
        version.traffic.settle()
    recorder.settle()
    recorded = Recorded(recorder.spool.size, recorder.spool.rows, recorder.dropped)
    return reply, [(version.traffic.counts, version.omitted) for version in versions], recorded


def _stream(settings: Settings, answerer: Answerer, work: Delegated, body: bytes, output: IO[bytes]) -> Reply:
    headers, limits = work.headers, Limits.of(settings)
    if work.question.is_infer:
        return inference_reply(b"", stream_tensors(answerer, body, json_bytes_of(headers), limits, output))
    if holds_rows(answerer.version, body, is_sent_as_json(headers)):
        stream_rows(answerer, body, limits, output)
        return Reply(b"")
    upload = unwrap(body, headers.get(b"content-type", b""))
    if upload.fields:
        raise InvalidInput(f"Put {upload.fields[0][0][:40]!r} in the query string, not in the form.")
    file = TableFile(upload.file.read(), work, settings)
    table = file.table(answerer.version)
    if b"text/csv" in headers.get(b"accept", b""):
        return _stream_csv(answerer, table, file.blocks(answerer), limits, output)
    stream_json(answerer, file.blocks(answerer), len(table), limits, output)
    return Reply(b"")


def _stream_csv(
    answerer: Answerer, table: Unlabelled, blocks: Iterable[FileBatch], limits: Limits, output: IO[bytes]
) -> Reply:
    if answerer.extras.explain:  # of which only the first reasons fit in a CSV
        answerer.extras = answerer.extras._replace(explain=False, reasons=answerer.extras.reasons or USUAL_REASONS)
    counts, done = Counter[str](), 0
    for answers in answerer.answer_blocks(blocks):
        rows = slice(done, done + len(answers.steps))
        columns = {
            "label": Categories(answers.codes, answerer.labels.tolist()),
            "confidence": answers.confidence,
            "step": answers.steps,
            "version": answerer.versions_of(answers),
        }
        if answers.probabilities is not None:
            names = (f"probability_{label}" for label in answerer.classes)
            columns |= zip(names, answers.probabilities.T, strict=True)
        if answers.scores is not None:
            columns["score"] = answers.scores
        for name, texts in reasons_by_column(answers.reasons or [], answerer.extras.reasons).items():
            columns[name] = from_optional_texts(texts)
        identifiers = {name: cells[rows] for name, cells in table.identifiers.items()}
        output.writelines(
            csv_chunks(Unlabelled(table.columns, identifiers, table.rows[rows]), columns, header=not done)
        )
        counts.update(answers.unseen)
        done = rows.stop
        limits.check_reply(output.tell(), done, len(table))
    unseen = urlencode(counts).encode()
    if len(unseen) > MAX_HEADER_BYTES:
        unseen = unseen[:MAX_HEADER_BYTES].rpartition(b"&")[0]
    return Reply(b"", b"text/csv; charset=utf-8", ((b"lunecut-unseen", unseen),) if unseen else ())
