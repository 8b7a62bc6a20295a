"""Logged rows as they are asked for: a page of JSON, or a download."""

from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.reading import LogReader, Selection
from lunecut.app.prediction_log.runs import Run
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.names import numbered
from lunecut.data.files.writing import csv_chunks, write_parquet
from lunecut.store.log import moment_of
from lunecut.wire.log import LoggedPrediction, PredictionQuery, ShadowAnswer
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


def logged_page(reader: LogReader, asked: PredictionQuery) -> Page[LoggedPrediction]:
    time, _, row = (asked.cursor or "").partition("-")
    after = (min(int(time), reader.kept.until), int(row)) if asked.cursor else None
    runs, order = reader.select(asked).page(after, asked.limit + 1)
    found = [entry for run in runs for entry in zip(run.times.tolist(), _entries(run), strict=True)]
    shown = [found[place] for place in order[: asked.limit].tolist()]
    cursor = f"{shown[-1][0]}-{shown[-1][1].row}" if len(found) > asked.limit else None
    return Page(items=[entry for _, entry in shown], next=cursor)


def _entries(run: Run) -> Iterator[LoggedPrediction]:
    answers, shadow_answers = run.answers_of(run.version), run.answers_of(run.shadow or run.version)
    given, shadow_given = answers.given(), shadow_answers.given()
    inputs = [{}] * len(run) if run.inputs is None else run.inputs.to_pylist()
    rows = zip(run.answers.to_pylist(), inputs, run.texts("outcome").to_pylist(), strict=True)
    for place, (own, cells, outcome) in enumerate(rows):
        shadow = None
        if run.shadow and (label := own["shadow_label"]) >= 0:
            chances = own["shadow_probabilities"]
            shadow = ShadowAnswer(
                version=run.shadow,
                label=shadow_given.values[shadow_given.codes[place]],
                confidence=chances[label],
                probabilities=dict(zip(shadow_answers.classes, chances, strict=True)),
            )
        yield LoggedPrediction(
            **{name: own[name] for name in ("request_id", "row", "id", "confidence", "step")},
            time=moment_of(own["time"]),
            version=run.version,
            label=given.values[given.codes[place]],
            probabilities=dict(zip(answers.classes, own["probabilities"], strict=True)),
            score=own.get("score"),
            input={name: None if cell != cell else cell for name, cell in cells.items()},
            shadow=shadow,
            outcome=outcome,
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
    inputs, classes, has_scores = dict[str, pa.DataType](), dict[str, None](), False
    for run in filter(len, selection.runs(selection.heads, inputs=True)):
        for field in () if run.inputs is None else run.inputs.schema:
            # One version may read as text what another reads as numbers.
            inputs[field.name] = TEXT if TEXT in (field.type, inputs.get(field.name)) else NUMBER
        classes.update(dict.fromkeys(run.answers_of(run.version).classes))
        has_scores |= "score" in run.answers.column_names

    def parts() -> Iterator[list[Any]]:
        for run in filter(len, selection.runs(selection.heads, inputs=True)):
            yield [*_in_order(_answer_columns(run), own, len(run)), *_in_order(_input_columns(run), inputs, len(run))]

    own = LOG_COLUMNS | {f"probability_{label}": NUMBER for label in classes}
    own |= {"score": NUMBER} if has_scores else {}
    own |= SHADOW_COLUMNS if any(head.shadow for head in selection.heads) else {}
    return Export(own, inputs, parts())


def _answer_columns(run: Run) -> dict[str, Any]:
    own, (moments, places) = run.answers_of(run.version), np.unique(run.times, return_inverse=True)
    columns = {name: run.texts(name) for name in ("request_id", "id", "outcome")} | {
        "time": Categories(places, np.datetime_as_string(moments.view("M8[ns]"), "us", "UTC").tolist()),
        "row": run.numbers("row"),
        "version": np.full(len(run), run.version),
        "label": own.given(),
        "confidence": run.numbers("confidence"),
        "step": run.numbers("step"),
    }
    columns |= zip((f"probability_{label}" for label in own.classes), own.probabilities.T, strict=True)
    if "score" in run.answers.column_names:
        columns["score"] = run.numbers("score")
    if run.shadow:
        other = run.answers_of(run.shadow)
        confidence = np.where(other.labels < 0, np.nan, other.probabilities[np.arange(len(run)), other.labels])
        values = np.full(len(run), run.shadow), other.given(), confidence
        columns |= zip(SHADOW_COLUMNS, values, strict=True)
    return columns


def _input_columns(run: Run) -> dict[str, Any]:
    columns = run.input_columns()
    return {name: cells if cells.type == pa.string() else arrays.to_floats(cells) for name, cells in columns.items()}


def _in_order(columns: dict[str, Any], names: Iterable[str], rows: int) -> list[Any]:
    ordered = (columns.get(name, pa.nulls(rows, pa.string())) for name in names)
    return [arrays.contiguous(column) for column in ordered]
