"""Logged rows as they are asked for: a page of JSON, a download, a table to train on, or a sample for drift."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.parts import Run
from lunecut.app.prediction_log.reading import LogReader, Selection
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.description import TableDescription
from lunecut.data.files.names import numbered
from lunecut.data.files.reader import read_table
from lunecut.data.files.table import Table
from lunecut.data.files.writing import csv_chunks, write_parquet
from lunecut.errors import InvalidInput, TooLarge
from lunecut.store.log import moment_of
from lunecut.wire.log import LoggedPrediction, Period, PredictionQuery, ShadowAnswer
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
NOTATION = {"date_format", "thousands", "unit"}


def logged_page(reader: LogReader, asked: PredictionQuery) -> Page[LoggedPrediction]:
    time, _, row = (asked.cursor or "").partition("-")
    after = (min(int(time), reader.kept.until), int(row)) if asked.cursor else None
    runs, order = reader.select(asked).page(after, asked.limit + 1)
    outcomes = iter(arrays.to_texts(reader.outcomes_of(runs).labels))
    found = [entry for run in runs for entry in zip(run.times.tolist(), _entries(run, outcomes), strict=True)]
    shown = [found[place] for place in order[: asked.limit].tolist()]
    cursor = f"{shown[-1][0]}-{shown[-1][1].row}" if len(found) > asked.limit else None
    return Page(items=[entry for _, entry in shown], next=cursor)


def _entries(run: Run, outcomes: Iterator[str | None]) -> Iterator[LoggedPrediction]:
    classes = run.answers_of(run.version).classes
    shadow_classes = run.answers_of(run.shadow).classes if run.shadow else []
    inputs = [{}] * len(run) if run.inputs is None else run.inputs.to_pylist()
    for own, cells in zip(run.answers.to_pylist(), inputs, strict=True):
        shadow = None
        if run.shadow and (label := own["shadow_label"]) >= 0:
            chances = own["shadow_probabilities"]
            shadow = ShadowAnswer(
                version=run.shadow,
                label=shadow_classes[label],
                confidence=chances[label],
                probabilities=dict(zip(shadow_classes, chances, strict=True)),
            )
        yield LoggedPrediction(
            **{name: own[name] for name in ("request_id", "row", "id", "confidence", "step")},
            time=moment_of(own["time"]),
            version=run.version,
            label=classes[own["label"]],
            probabilities=dict(zip(classes, own["probabilities"], strict=True)),
            input={name: None if cell != cell else cell for name, cell in cells.items()},
            shadow=shadow,
            outcome=next(outcomes),
        )


class Export(NamedTuple):
    own: dict[str, pa.DataType]
    inputs: dict[str, pa.DataType]
    parts: Iterator[list[Any]]
    """Oldest first, each with all those columns."""


def export_csv(selection: Selection) -> Iterator[bytes]:
    own, inputs, parts = _export(selection)
    header = [*numbered([*inputs, *own])[len(inputs) :], *inputs]  # a name in both stays with the user's column
    yield from csv_chunks(None, dict.fromkeys(header, ()))
    for columns in parts:
        yield from csv_chunks(None, dict(zip(header, columns, strict=True)), header=False)


def export_parquet(selection: Selection, output: IO[bytes]) -> None:
    own, inputs, parts = _export(selection)
    write_parquet(beside(own, inputs), parts, output)


def _export(selection: Selection) -> Export:
    """The rows are read twice, since the header needs the columns of all."""
    inputs, classes = dict[str, pa.DataType](), dict[str, None]()

    def noted() -> Iterator[Run]:
        for run in selection.runs(selection.heads, inputs=True):
            if len(run) and run.inputs is not None:
                for field in run.inputs.schema:  # one version may read as text what another reads as numbers
                    inputs[field.name] = TEXT if TEXT in (field.type, inputs.get(field.name)) else NUMBER
                classes.update(dict.fromkeys(run.answers_of(run.version).classes))
            yield run

    def parts() -> Iterator[list[Any]]:
        done = 0
        for run in filter(len, selection.runs(selection.heads, inputs=True)):
            answers = _answer_columns(run) | {"outcome": outcomes[np.arange(done, done := done + len(run))]}
            yield [*_in_order(answers, own, len(run)), *_in_order(_input_columns(run), inputs, len(run))]

    outcomes = selection.reader.outcomes_of(noted()).labels
    own = LOG_COLUMNS | {f"probability_{label}": NUMBER for label in classes}
    own |= SHADOW_COLUMNS if any(head.shadow for head in selection.heads) else {}
    return Export(own, inputs, parts())


def table_of(reader: LogReader, period: Period, like: TableDescription, limits: TableLimits) -> Table:
    """For each outcome, the latest logged row that it is about, in the columns of a training table."""
    span = reader.span(period)
    heads, times = reader.heads(span), [np.empty(0, np.int64)]

    def noted() -> Iterator[Run]:
        for run in reader.runs(heads, span):
            times.append(run.times)
            yield run

    labels, outcomes = reader.outcomes_of(noted())
    latest_first = np.argsort(np.concatenate(times), kind="stable")[::-1]
    is_kept = np.zeros(len(outcomes), np.bool_)
    is_kept[latest_first[np.unique(outcomes[latest_first], return_index=True)[1]]] = True
    is_kept &= outcomes >= 0
    if not is_kept.any():
        raise InvalidInput("No logged prediction of that period has an outcome yet. Send outcomes first.")
    names = like.names()
    text = bytearray().join(csv_chunks(None, dict.fromkeys(names, ())))
    places = np.split(np.arange(len(outcomes)), np.cumsum([len(own) for own in times[1:-1]], dtype=np.intp))
    wanted = [(head, rows) for head, rows in zip(heads, places, strict=True) if is_kept[rows].any()]
    for run, (_, rows) in zip(reader.runs([head for head, _ in wanted], span, inputs=True), wanted, strict=True):
        run = run.where(is_kept[rows])
        cells = {like.role("id") or "": run.answers["id"]} | _input_columns(run)
        cells[like.label] = labels[rows[is_kept[rows]]]
        columns = dict(zip(names, _in_order(cells, names, len(run)), strict=True))
        text += b"".join(csv_chunks(None, columns, header=False))
        if len(text) > limits.max_upload_bytes:
            raise TooLarge(f"The rows make a table of over {limits.max_upload_bytes:,} bytes. Set since and until.")
    form = ReadOptions(encoding="utf-8", separator="comma", decimal=".", header=True, skip_rows=0, note_rows=0)
    return _written_as(read_table(bytes(text), form.model_copy(update={"missing_labels": "keep"}), limits, like), like)


def _written_as(table: Table, like: TableDescription) -> Table:
    """The next version must read callers' dates and files as this one does, not as the log writes them."""
    known = {column.name: column.model_dump(include=NOTATION) for column in like.columns}
    columns = [column.model_copy(update=known.get(column.name, {})) for column in table.description.columns]
    update = {"columns": columns, "detected": like.detected, "options": like.options}
    return replace(table, description=table.description.model_copy(update=update))


def _answer_columns(run: Run) -> dict[str, Any]:
    given, (moments, places) = run.answers_of(run.version), np.unique(run.times, return_inverse=True)
    columns = {name: run.answers[name] for name in ("request_id", "id")} | {
        "time": Categories(places, np.datetime_as_string(moments.view("M8[ns]"), "us", "UTC").tolist()),
        "row": run.numbers("row", np.int32),
        "version": np.full(len(run), run.version),
        "label": Categories(given.labels, given.classes),
        "confidence": run.numbers("confidence", np.float64),
        "step": run.numbers("step", np.int32),
    }
    columns |= zip((f"probability_{label}" for label in given.classes), given.probabilities.T, strict=True)
    if run.shadow:
        classes, labels, probabilities = run.answers_of(run.shadow)
        confidence = np.where(labels < 0, np.nan, probabilities[np.arange(len(run)), labels])
        values = np.full(len(run), run.shadow), Categories(labels, classes), confidence
        columns |= zip(SHADOW_COLUMNS, values, strict=True)
    return columns


def _input_columns(run: Run) -> dict[str, Any]:
    columns = {} if run.inputs is None else dict(zip(run.inputs.column_names, run.inputs.columns, strict=True))
    return {name: cells if cells.type == pa.string() else arrays.to_floats(cells) for name, cells in columns.items()}


def _in_order(columns: dict[str, Any], names: Iterable[str], rows: int) -> list[Any]:
    ordered = (columns.get(name, pa.nulls(rows, pa.string())) for name in names)
    return [arrays.contiguous(column) for column in ordered]
