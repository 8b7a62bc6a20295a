"""Logged rows as they are asked for: a page of JSON, or a download."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.parts import read_runs, request_key
from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.prediction_log.runs import Run, keys_of
from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.names import numbered
from lunecut.data.files.writing import csv_chunks, write_parquet
from lunecut.data.rows.ids import id_texts, ids_meant
from lunecut.store import log
from lunecut.store.log import PartSummary, moment_of
from lunecut.wire.log import LoggedPrediction, PredictionFilter, PredictionQuery, ShadowAnswer
from lunecut.wire.names import beside
from lunecut.wire.paging import Page

TEXT, NUMBER, WHOLE = pa.string(), pa.float64(), pa.int64()
LOG_COLUMNS = {
    "time": pa.timestamp("us", "UTC"),
    "request_id": TEXT,
    "row": WHOLE,
    "id": TEXT,
    "version": WHOLE,
    "label": TEXT,
    "confidence": NUMBER,
    "step": WHOLE,
    "outcome": TEXT,
}
SHADOW_COLUMNS = {"shadow_version": WHOLE, "shadow_label": TEXT, "shadow_confidence": NUMBER}
STORED_FIELDS = "request_id", "row", "id", "confidence", "step", "score"
KNOWN_PARTS = 10_000  # about 3 MB

_known_rows: dict[PartSummary, tuple[int, int]] = {}
"""The least and the greatest `row` in parts that were paged through. Or each page would read all of a long request."""


class Selection:
    """The rows that fit a filter."""

    def __init__(self, reader: LogReader, asked: PredictionFilter) -> None:
        self.session, self.asked, self.span = reader.session, asked, reader.span(asked)
        self.ids = None if asked.id is None else list(filter(None, id_texts([asked.id])))
        if self.ids is None:
            key = None if asked.request_id is None else request_key(asked.request_id)
            heads = log.find_parts(self.session, reader.model, "predictions", self.span, request_key=key)
        else:
            heads, ids = reader.holding("predictions", keys_of(self.ids)), self.ids
            self.ids = ids and ids_meant(ids[0], reader.spellings(heads, keys_of(ids), enough=ids[0]))
            heads = [head for head in heads if head.last_at >= self.span.since and head.first_at < self.span.until]
        self.heads = [head for head in heads if asked.version in (None, head.version)]
        self.places: dict[PartSummary, Integers] = {}
        """If only some of the rows that fit are wanted: their places among those of each part."""
        if asked.least_sure:
            self.places = self._least_sure(asked.least_sure)
            self.heads = list(self.places)

    def runs(self, heads: Sequence[PartSummary], inputs: bool = True) -> Iterator[Run]:
        return map(self._selected, heads, read_runs(self.session, heads, inputs=inputs))

    def page(self, after: tuple[int, int] | None, limit: int) -> list[tuple[int, LoggedPrediction]]:
        """The rows that follow (time, row), each with its time: the latest request first, then by row."""
        heads = sorted(self.heads, key=lambda head: -head.last_at)
        found = np.empty((4, 0), np.int64)  # minus the time, the row, the part's number, and the place in the part
        for number, head in enumerate(heads):
            first_row, last_row = _known_rows.get(head, (0, np.inf))
            is_earlier = after and (-head.first_at, last_row) <= (-after[0], after[1])
            if is_earlier or (found.shape[1] >= limit and (-head.last_at, first_row) > tuple(found[:2, -1])):
                continue
            (whole,) = read_runs(self.session, [head])
            if len(_known_rows) >= KNOWN_PARTS:
                _known_rows.clear()
            # A part never changes, and its id is never used again.
            _known_rows[head] = int(whole.numbers("row").min()), int(whole.numbers("row").max())
            run = self._selected(head, whole)
            times, rows = run.times, run.numbers("row")
            own = np.array([-times, rows, np.full(len(run), number), np.arange(len(run))])
            if after:
                own = own[:, (times < after[0]) | ((times == after[0]) & (rows > after[1]))]
            found = np.hstack([found, own])
            found = found[:, np.lexsort(found[1::-1])[:limit]]
        numbers = np.unique(found[2]).tolist()
        runs = zip(numbers, self.runs([heads[number] for number in numbers]), strict=True)
        entries = {number: _entries(run.take(found[3, found[2] == number])) for number, run in runs}
        return [(-time, next(entries[number])) for time, _, number, _ in found.T.tolist()]

    def _least_sure(self, count: int) -> dict[PartSummary, Integers]:
        """Of equally sure rows, those that were stored first, so that every page is of the same ones."""
        confidence, found = np.empty(0), np.empty(0, np.intp)  # the part's number times 2**32, plus the place
        for number, run in enumerate(self.runs(self.heads, inputs=False)):
            own = run.numbers("confidence")
            if len(places := np.flatnonzero(own < (confidence[-1] if len(confidence) == count else np.inf))):
                kept = (confidence := np.append(confidence, own[places])).argsort(stable=True)[:count]
                confidence, found = confidence[kept], np.append(found, number * 2**32 + places)[kept]
        numbers, places = np.divmod(np.sort(found), 2**32)
        numbers, starts = np.unique(numbers, return_index=True)
        return {self.heads[number]: own for number, own in zip(numbers, np.split(places, starts)[1:], strict=True)}

    def _selected(self, head: PartSummary, run: Run) -> Run:
        run, asked = run.within(self.span), self.asked
        if self.ids is not None:
            run = run.where(arrays.among(run.texts("id"), self.ids))
        if asked.request_id is not None:
            run = run.where(arrays.among(run.texts("request_id"), [asked.request_id]))
        if asked.doubted is not None:
            run = run.where(np.equal(run.answers_of(run.version).is_doubted(), asked.doubted))
        if asked.has_outcome is not None:
            run = run.where(np.equal(arrays.present(run.texts("outcome")), asked.has_outcome))
        return run.take(self.places[head]) if self.places else run


def logged_page(reader: LogReader, asked: PredictionQuery) -> Page[LoggedPrediction]:
    time, _, row = (asked.cursor or "").partition("-")
    after = (min(int(time), reader.kept.until), int(row)) if asked.cursor else None
    found = Selection(reader, asked).page(after, asked.limit + 1)
    cursor = f"{found[-2][0]}-{found[-2][1].row}" if len(found) > asked.limit else None
    return Page(items=[entry for _, entry in found[: asked.limit]], next=cursor)


def _entries(run: Run) -> Iterator[LoggedPrediction]:
    inputs = [{}] * len(run) if run.inputs is None else run.inputs.to_pylist()
    shadows = _answers(run, run.shadow) if run.shadow else [None] * len(run)
    rows = run.answers.to_pylist(), _answers(run, run.version), shadows, inputs, run.texts("outcome").to_pylist()
    for own, answer, shadow, cells, outcome in zip(*rows, strict=True):
        yield LoggedPrediction(
            **dict(answer or ()) | {name: own.get(name) for name in STORED_FIELDS},
            time=moment_of(own["time"]),
            input={name: None if cell != cell else cell for name, cell in cells.items()},
            shadow=shadow,
            outcome=outcome,
        )


def _answers(run: Run, version: int) -> Iterator[ShadowAnswer | None]:
    own = run.answers_of(version)
    for label, confidence, chances in zip(own.given().texts(), own.confidence(), own.probabilities, strict=True):
        answer = {
            "label": label,
            "confidence": confidence,
            "probabilities": dict(zip(own.classes, chances, strict=True)),
        }
        yield None if label is None else ShadowAnswer(version=version, **answer)


def export_csv(reader: LogReader, asked: PredictionFilter, output: IO[bytes]) -> None:
    own, inputs, parts = _export(Selection(reader, asked))
    header = [*numbered([*inputs, *own])[len(inputs) :], *inputs]  # a name in both stays with the user's column
    output.writelines(csv_chunks(None, dict.fromkeys(header, ())))
    for columns in parts:
        output.writelines(csv_chunks(None, dict(zip(header, columns, strict=True)), header=False))


def export_parquet(reader: LogReader, asked: PredictionFilter, output: IO[bytes]) -> None:
    own, inputs, parts = _export(Selection(reader, asked))
    write_parquet(beside(own, inputs), parts, output)


def _export(selection: Selection) -> tuple[dict[str, pa.DataType], dict[str, pa.DataType], Iterator[list[Any]]]:
    """The log's columns, the inputs', and runs with all of them. The rows are read twice, for the header's sake."""
    inputs, classes, has_scores = dict[str, pa.DataType](), dict[str, None](), False
    for run in filter(len, selection.runs(selection.heads)):
        for name, cells in run.input_columns().items():  # one version may read as text what another reads as numbers
            inputs[name] = TEXT if TEXT in (cells.type, inputs.get(name)) else NUMBER
        classes.update(dict.fromkeys(run.answers_of(run.version).classes))
        has_scores |= "score" in run.answers.column_names
    own = LOG_COLUMNS | {f"probability_{label}": NUMBER for label in classes}
    own |= {"score": NUMBER} if has_scores else {}
    own |= SHADOW_COLUMNS if any(head.shadow for head in selection.heads) else {}

    def columns_of(run: Run) -> list[Any]:
        answers, nothing = _answer_columns(run), pa.nulls(len(run), pa.string())
        given = {name: arrays.contiguous(cells) for name, cells in run.input_columns().items()}
        given = {name: cells if cells.type == TEXT else arrays.to_floats(cells) for name, cells in given.items()}
        return [*(answers.get(name, nothing) for name in own), *(given.get(name, nothing) for name in inputs)]

    return own, inputs, map(columns_of, filter(len, selection.runs(selection.heads)))


def _answer_columns(run: Run) -> dict[str, Any]:
    own, (moments, places) = run.answers_of(run.version), np.unique(run.times, return_inverse=True)
    columns = {name: run.texts(name) for name in ("request_id", "id", "outcome")}
    columns |= {
        name: run.numbers(name) for name in {"row", "confidence", "step", "score"} & {*run.answers.column_names}
    }
    columns["time"] = Categories(places, np.datetime_as_string(moments.view("M8[ns]"), "us", "UTC").tolist())
    columns |= {"version": np.full(len(run), run.version), "label": own.given()}
    columns |= zip((f"probability_{label}" for label in own.classes), own.probabilities.T, strict=True)
    if run.shadow:
        other = run.answers_of(run.shadow)
        columns |= zip(SHADOW_COLUMNS, (np.full(len(run), run.shadow), other.given(), other.confidence()), strict=True)
    return columns
