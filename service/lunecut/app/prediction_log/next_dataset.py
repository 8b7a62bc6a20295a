"""Logged inputs with their outcomes, as a table to train on."""

import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.performance import coverage_in
from lunecut.app.prediction_log.reading import LogReader
from lunecut.core.options.reading import TableLimits
from lunecut.core.records import Mask
from lunecut.data.cells.columns import Texts
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import meaning_of
from lunecut.data.cells.spelling import match_labels, written_number
from lunecut.data.files import arrays
from lunecut.data.files.categories import merged, retyped_words
from lunecut.data.files.description import ColumnDescription, ColumnWarning, TableDescription
from lunecut.data.files.grid import joined
from lunecut.data.files.table import Table, TableColumn
from lunecut.errors import InvalidInput, TooLarge
from lunecut.store.log import PartSummary, Span
from lunecut.wire.log import Period

NARROW_IT = "Set since and until."


def logged_table(reader: LogReader, period: Period, like: TableDescription, limits: TableLimits) -> Table:
    """In the columns of a training table, and with its notation, so that the next version reads callers alike."""
    span = reader.span(period)
    heads = [head for head in reader.heads(span) if head.outcomes]
    masks = zip(heads, _examples(reader, heads, span, limits), strict=True)
    chosen = {head: rows for head, rows in masks if rows.any()}
    pieces: dict[str, list[arrays.Cells]] = {name: [] for name in like.names()}
    size = 0
    for run, rows in zip(reader.runs(list(chosen), span, inputs=True), chosen.values(), strict=True):
        run = run.where(rows)
        cells = {like.role("id"): run.texts("id")} | run.input_columns() | {like.label: run.texts("outcome")}
        for name, own in pieces.items():
            if name in cells and (size := size + cells[name].nbytes) > 4 * limits.max_upload_bytes:
                raise TooLarge(f"The rows make a larger table than an upload may be. {NARROW_IT}")
            own.append(arrays.contiguous(cells.get(name, pa.nulls(len(run), pa.float64()))))
    labels = match_labels(arrays.to_categories(joined(pieces.pop(like.label))), list(like.classes))
    columns = {column.name: _column(column, joined(pieces.pop(column.name))) for column in like.columns}
    warnings = []
    if (coverage := coverage_in(reader, reader.heads(span), span)).is_lopsided:
        warnings.append(ColumnWarning(column=like.label, kind="coverage", message=coverage.summary))
    description = like.model_copy(update={"warnings": warnings, "unlabelled_rows": 0})
    return Table(description, {name: columns.get(name, labels) for name in like.names()}).take(np.arange(len(labels)))


def _examples(reader: LogReader, heads: list[PartSummary], span: Span, limits: TableLimits) -> list[Mask]:
    """For each part, the rows to learn from: of each outcome and period, the last prediction before it was known."""
    masks, ids, numbers, count = [], [], [], 0
    for run in reader.runs(heads, span, ["time", "id", "known_at", "time_cell"]):
        masks.append(run.times < run.numbers("known_at"))
        run = run.where(masks[-1])
        ids.append(run.texts("id"))
        numbers.append([run.times, run.numbers("known_at"), np.nan_to_num(run.numbers("time_cell")).view(np.int64)])
        if (count := count + len(run)) > limits.max_rows:
            raise TooLarge(f"More than {limits.max_rows:,} predictions have an outcome. {NARROW_IT}")
    if not count:
        raise InvalidInput(
            "No logged prediction of that period has an outcome that came after it. Send outcomes first."
        )
    times, *outcome = (*np.hstack(numbers), arrays.encoded(joined(ids))[0])
    order = np.lexsort((times, *outcome))
    is_last = np.zeros(count, np.bool_)
    is_last[order[np.append(np.any([np.diff(each[order]) for each in outcome], axis=0), True)]] = True
    for mask, own in zip(masks, np.split(is_last, np.cumsum([len(each) for each in ids[:-1]], dtype=int)), strict=True):
        mask[mask.copy()] = own
    return masks


def _column(column: ColumnDescription, cells: arrays.Cells) -> TableColumn:
    """The log holds a date as text, and another version may have read as text what this one reads as numbers."""
    if column.kind == "ignored":
        return arrays.contiguous(arrays.as_text(cells))
    if column.kind == "numeric" and cells.type != pa.string():
        return arrays.to_floats(cells)
    found = arrays.to_categories(arrays.as_text(cells))
    if column.kind == "numeric":
        meaning = meaning_of(Feature(name=column.name, kind="numeric", date_format=column.date_format))
        numbers = np.array(
            [meaning.try_cell(text) if column.date_format else written_number(text) for text in found.values], float
        )
        return arrays.per_row(np.where(np.isinf(numbers), np.nan, numbers), found.codes, np.nan)
    found = found.compacted()
    if column.kind == "text":
        return Texts(found.codes, found.values)
    return found if column.verbatim else merged(found, retyped_words(found))
