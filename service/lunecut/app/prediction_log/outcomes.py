"""A file of true labels becomes a run of outcomes."""

import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.parts import PART_ROWS, Run, keys_of
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import match_labels
from lunecut.data.files import arrays
from lunecut.data.files.description import TableDescription
from lunecut.data.files.grid import ReadContext
from lunecut.data.files.kinds import ColumnReader
from lunecut.data.files.labels import read_labels
from lunecut.data.files.names import find_column, match_columns, quoted
from lunecut.data.files.opening import open_like
from lunecut.data.rows.ids import id_texts
from lunecut.errors import InvalidInput, listed
from lunecut.store.log import Span
from lunecut.wire.log import OutcomeQuery, OutcomesTaken

LISTED_CLASSES = 20


def read_outcomes(
    data: bytes, asked: OutcomeQuery, readings: Sequence[TableDescription], limits: TableLimits
) -> tuple[list[Run], OutcomesTaken]:
    """`readings` are those of the versions in use that have an id column. The columns are named as there."""
    like, given = readings[0], asked.part(ReadOptions)
    inherited = {"missing": like.options.missing, "missing_labels": like.options.missing_labels}
    options = given.model_copy(update=inherited | given.model_dump(exclude_unset=True) | {"similar_labels": "keep"})
    ids = [asked.id] if asked.id else [*(each.role("id") or "id" for each in readings), "id"]
    labels = [asked.label] if asked.label else [*(each.label for each in readings), "outcome", "label"]
    usual = [ids[0], asked.label or like.label]
    context = ReadContext(options, limits, list(dict.fromkeys(ids + labels)), like.detected)
    grid = open_like(data, context, [like.names(), usual], usual, like.options)
    if not asked.label and {"outcome", "confidence"} <= set(grid.names):
        labels = ["outcome"]  # an export of the log, whose `label` is the model's own answer
    id_index, label_index = (
        grid.names.index(_first(names, grid.names, option)) for names, option in ((ids, "id"), (labels, "label"))
    )
    if id_index == label_index:
        raise InvalidInput("The id and the label are the same column.", "Set id= and label=.", id=grid.names)
    classes = list(dict.fromkeys(name for each in readings for name in each.classes))
    truth = arrays.compacted(match_labels(read_labels(grid, label_index, context, trusted=True), classes))
    new = [label for label in truth.values if label not in classes]
    if len(new) == len(truth.values) > 1 and not asked.label_is_class:
        raise InvalidInput(
            f"No label in the file, such as {quoted(new[0])}, is one of the model's: {listed(classes, new[0])}.",
            "Correct them, or set label_is_class=true if they are new classes.",
            label_is_class=(),
        )
    rows, cells = np.flatnonzero(truth.codes >= 0), ColumnReader(grid, options, like.detected).text_of(id_index)
    runs, sent_at = [], time.time_ns()
    for block in np.split(rows, range(PART_ROWS, len(rows), PART_ROWS)):
        own = id_texts(arrays.take(cells, block).to_pylist())
        if None in own:
            place = grid.place(int(block[own.index(None)]))
            raise InvalidInput(
                f"{place} has a label but no {quoted(grid.names[id_index])}. Fill it in, or leave it out."
            )
        runs.append(_run(own, truth[block], block.astype(np.int32), sent_at, Span.of(asked)))
    taken = OutcomesTaken(outcomes=len(rows), unlabelled_rows=len(truth) - len(rows), new_classes=new[:LISTED_CLASSES])
    return runs, taken


def _first(wanted: list[str], names: Sequence[str], option: str) -> str:
    found = (match[name] for name in wanted if (match := match_columns([name], names)))
    return next(found, None) or find_column(wanted[0], names, option)


def _run(ids: list[str | None], labels: Categories, rows: Integers, sent_at: int, span: Span) -> Run:
    times = {"time": sent_at, "since": span.since, "until": span.until}
    columns = {name: arrays.from_numpy(np.full(len(rows), at, np.int64)) for name, at in times.items()}
    columns |= {"row": arrays.from_numpy(rows), "id": arrays.from_optional_texts(ids)}
    columns["outcome"] = arrays.from_categories(labels)
    return Run(0, None, keys_of(ids), pa.Table.from_arrays(list(columns.values()), list(columns)))
