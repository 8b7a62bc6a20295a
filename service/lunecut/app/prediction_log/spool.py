"""Answered rows wait in nameless temporary files, so that logging them or scoring a shadow holds up no request."""

import logging
import os
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from lunecut.core.logs import log
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.serving.answers import Answers, Batch
from lunecut.serving.loaded import LoadedVersion, StoredVersion

FEW_ROWS = 16
PENDING_REQUESTS = 256
LENGTH = struct.Struct("<Q")

Versions = dict[tuple[str, int], StoredVersion]


class Source(NamedTuple):
    model: str
    version: int
    shadow: int | None
    is_logged: bool
    """If not, the rows are only for the shadow."""


class Spooled(NamedTuple):
    """What the writer is to store of a spool's file."""

    process: str
    offset: int
    """The size of all that process's earlier spools."""
    size: int
    sources: list[Source]
    only: str | None = None
    """The one model that the sources are of, after the spool as a whole has failed."""
    versions: Versions | None = None
    """If they are given, they need not be in the database."""


class Frame(msgspec.Struct, array_like=True):
    """Rows of one or more requests. In a file their numbers follow it, as bytes."""

    source: Source
    times: list[int]
    request_ids: list[str]
    sizes: list[int]
    """These three have an entry for each request."""
    cells: dict[str, list[Any]]
    """The columns that the raw matrix does not hold: free text, the id, and what only other versions read."""
    unseen: dict[str, list[Any]]
    """The categories that the raw matrix calls UNSEEN, in order."""
    width: int
    by_column: bool


class SpooledRows(NamedTuple):
    frame: Frame
    places: Integers
    """In their requests."""
    steps: Integers
    confidence: Floats
    raw: Floats


class Entry(msgspec.Struct, gc=False):
    time: int
    request_id: bytes
    places: int | Integers
    """Or the first, if they follow one another."""
    raw: Floats
    answers: Answers
    cells: list[Any]
    unseen: dict[str, list[Any]] | None


def lacks_cells(feature: Feature) -> bool:
    """Whether the raw matrix holds something else for it: a bag of words, or its distance to another date."""
    return feature.kind == "text" or feature.before is not None


def other_columns(version: StoredVersion, shadow: StoredVersion | None) -> list[Feature]:
    """What is kept beside the version's features: ids, groups, times, and columns that it or its shadow was offered.

    No other key of a row is kept, nor a column that training ignored, such as a name.
    """
    others = {feature.name: feature for feature in shadow.definition.features} if shadow else {}
    for reading in filter(None, (version.reading, shadow and shadow.reading)):
        roles = {reading.role("id"), reading.role("group"), reading.role("time")}
        for column in reading.columns:
            if column.name == reading.role("id") or column.name in roles or not column.reason:
                is_number = column.kind == "numeric" and column.name != reading.role("id")
                notation = reading.notations()[column.name]._asdict() if is_number and column.name not in others else {}
                plain = Feature(name=column.name, kind="numeric" if is_number else "categorical", **notation)
                others.setdefault(column.name, plain)
    own = {feature.name for feature in version.definition.features}
    return [feature for name, feature in others.items() if name not in own]


class Spool:
    """Frames, end to end. A write that fails leaves the earlier ones whole."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self.file, self.size = file, 0
        self.rows = Counter[Source]()
        self.versions: Versions = {}
        """Those that answered and shadowed, which may be deleted before their rows are stored."""
        self.is_parted = False
        """Whether its models are stored one by one, since it has failed as a whole."""

    def append(self, pieces: Sequence[Any], rows: Counter[Source], versions: Versions) -> None:
        self.file = self.file or TemporaryFile()  # noqa: SIM115
        size = sum(memoryview(piece).nbytes for piece in pieces)
        if os.pwritev(self.file.fileno(), pieces, self.size) < size:
            raise OSError("The temporary folder is full.")
        self.size += size
        self.rows.update(rows)
        self.versions |= versions

    def close(self) -> None:
        if self.file:
            self.file.close()


class Stream:
    """The rows of one source in this process."""

    def __init__(
        self, version: LoadedVersion, source: Source, others: list[Feature], shadow: StoredVersion | None = None
    ) -> None:
        self.source, self.others = source, others
        self.versions = {(each.model, each.version): each for each in (version.stored, shadow) if each}
        own = [each.name for each in version.features if lacks_cells(each) or each.name == version.id_column]
        self.names = [*own, *(feature.name for feature in others)]
        self.pending: list[Entry] = []


class Recording(NamedTuple):
    """How a helper is to record one request."""

    sources: list[tuple[Source, list[Feature]]]
    """Each with its other columns."""
    time: int
    request_id: bytes
    room: int


class Recorded(NamedTuple):
    """What a helper has put in the file that it was given."""

    size: int
    rows: Counter[Source]
    dropped: Counter[Source]


class Recorder:
    """Keeps at most about `room` bytes, and counts the rows that it drops. It never raises."""

    def __init__(self, room: int, spool: Spool) -> None:
        self.room, self.spool = room, spool
        self.waiting: set[Stream] = set()
        self.dropped = Counter[Source]()

    def record(
        self,
        streams: dict[int, Stream],
        time: int,
        request_id: bytes,
        version: LoadedVersion,
        batch: Batch,
        raw: Floats,
        answers: Answers,
        first_row: int,
        rows: Integers | None,
    ) -> None:
        """With its first three arguments given, this is a `Listener`."""
        stream = streams[version.version]
        if self.spool.size >= self.room:
            self.dropped[stream.source] += len(raw)
            return
        try:
            cells, unseen = [batch.column(version, name) for name in stream.names], None
            if rows is not None:
                cells = [None if column is None else _picked(column, rows) for column in cells]
            if answers.unseen:
                unseen = {name: _unseen(version, batch, name, raw, rows) for name in answers.unseen}
        except Exception as error:
            self._drop(stream.source, len(raw), error)
            return
        entry = Entry(time, request_id, first_row if rows is None else rows + first_row, raw, answers, cells, unseen)
        if len(raw) > FEW_ROWS:
            self._write(stream, [entry])
        elif len(raw):  # small requests are written together, which costs each of them far less
            stream.pending.append(entry)
            self.waiting.add(stream)
            if len(stream.pending) >= PENDING_REQUESTS:
                self.settle()

    def settle(self) -> None:
        while self.waiting:
            stream, alike = self.waiting.pop(), dict[tuple[bool, ...], list[Entry]]()
            for entry in stream.pending:
                alike.setdefault(tuple([column is None for column in entry.cells]), []).append(entry)
            stream.pending = []
            for entries in alike.values():
                self._write(stream, entries)

    def _write(self, stream: Stream, entries: list[Entry]) -> None:
        rows = sum([len(entry.raw) for entry in entries])
        try:
            self.spool.append(_packed(stream, entries), Counter({stream.source: rows}), stream.versions)
        except Exception as error:
            self._drop(stream.source, rows, error)

    def _drop(self, source: Source, rows: int, error: Exception) -> None:
        self.dropped[source] += rows
        if not isinstance(error, OSError):  # a full folder would put a line in the log for each request
            log("Rows could not be logged", level=logging.ERROR, error=error, model=source.model)


def read_spool(file: IO[bytes], start: int, end: int) -> Iterator[tuple[SpooledRows, int]]:
    """Each frame's rows, and where the next frame starts."""
    file.seek(start)
    while file.tell() < end:
        frame = msgspec.json.decode(file.read(LENGTH.unpack(file.read(LENGTH.size))[0]), type=Frame)
        count = sum(frame.sizes)
        places, steps = np.frombuffer(file.read(8 * count), np.int32).reshape(2, count)
        confidence, cells = np.split(np.frombuffer(file.read(8 * count * (1 + frame.width))), [count])
        raw = cells.reshape((count, frame.width), order="F" if frame.by_column else "C")
        yield SpooledRows(frame, places, steps, confidence, raw), file.tell()


def _packed(stream: Stream, entries: list[Entry]) -> list[Any]:
    sizes = [len(entry.raw) for entry in entries]
    raw = np.asarray(entries[0].raw) if len(entries) == 1 else np.concatenate([entry.raw for entry in entries])
    places: list[int] | Integers = entries[0].places + np.arange(len(raw)) * isinstance(entries[0].places, int)
    if len(entries) > 1:
        places = []
        for entry, size in zip(entries, sizes, strict=True):
            own = entry.places
            places.extend(range(own, own + size) if isinstance(own, int) else own.tolist())
    unseen: dict[str, list[Any]] = {}
    for entry in entries:
        for name, cells in entry.unseen.items() if entry.unseen else ():
            unseen.setdefault(name, []).extend(cells)
    frame = Frame(
        stream.source,
        [entry.time for entry in entries],
        [entry.request_id.decode() for entry in entries],
        sizes,
        {
            name: list(chain.from_iterable([entry.cells[place] for entry in entries]))
            for place, name in enumerate(stream.names)
            if entries[0].cells[place] is not None
        },
        unseen,
        raw.shape[1],
        raw.flags.f_contiguous,
    )
    head = msgspec.json.encode(frame, enc_hook=lambda number: number.item())
    return [
        LENGTH.pack(len(head)),
        head,
        np.asarray(places, np.int32),
        np.concatenate([entry.answers.steps for entry in entries], dtype=np.int32),
        np.concatenate([entry.answers.confidence for entry in entries]),
        raw.ravel("F" if frame.by_column else "C"),
    ]


def _unseen(version: LoadedVersion, batch: Batch, name: str, raw: Floats, rows: Integers | None) -> list[Any]:
    new = np.flatnonzero(raw[:, version.places[name]] == UNSEEN)
    return _picked(batch.column(version, name), new if rows is None else rows[new])


def _picked(cells: Any, rows: Integers) -> list[Any]:
    return [cells[row] for row in rows.tolist()]
