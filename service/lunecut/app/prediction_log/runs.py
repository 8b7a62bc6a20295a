"""A run of logged rows in memory."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.description import TableDescription
from lunecut.data.rows.ids import id_keys, id_texts
from lunecut.model.doubt import Doubt
from lunecut.model.metrics.scores import Scores
from lunecut.store.log import Span

Keys = NDArray[np.uint32]
KEY = np.dtype("<u4")


def keys_of(ids: Sequence[str | None]) -> Keys:
    """The same for all spellings of an id, and 0 for none."""
    return np.fromiter(map(crc32, id_keys(ids)), KEY, len(ids))


def scrambled(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    """A hash of each eight-byte number: the finalizer of SplitMix64."""
    bits = numbers.view(np.uint64)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ bits >> 31, np.uint64)


def table_of(columns: dict[str, Any], metadata: dict[Any, Any] | None = None) -> pa.Table:
    """From Arrow's arrays and NumPy's."""
    cells = [arrays.from_numpy(each) if isinstance(each, np.ndarray) else each for each in columns.values()]
    return pa.Table.from_arrays(cells, list(columns), metadata=metadata)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    return table_of(dict(zip(table.column_names, table.columns, strict=True)) | columns, table.schema.metadata)


def numbers_in(table: pa.Table, name: str) -> NDArray[Any]:
    kind = table.schema.field(name).type
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    return arrays.to_numpy(table[name], np.dtype(f"{letter}{kind.byte_width}").type, 0)


class VersionAnswers(NamedTuple):
    """What one version said of a run's rows."""

    classes: list[str]
    labels: Integers
    """The class of each row's step, even where it is in doubt. -1 for a row that a shadow could not read."""
    probabilities: Floats
    doubt: Doubt | None = None

    @classmethod
    def read(cls, table: pa.Table, is_shadow: bool) -> Self:
        prefix = "shadow_" * is_shadow
        classes = json.loads(table.schema.metadata[f"{prefix}classes".encode()])
        flat = arrays.to_numpy(arrays.contiguous(table[f"{prefix}probabilities"]).flatten(), np.float64, 0)
        text = table.schema.metadata.get(f"{prefix}doubt".encode())
        doubt = Doubt.model_validate_json(text) if text else None
        return cls(classes, numbers_in(table, f"{prefix}label"), flat.reshape(-1, len(classes)), doubt)

    @property
    def otherwise(self) -> str | None:
        return self.doubt.otherwise if self.doubt else None

    def confidence(self) -> Floats:
        return np.where(self.labels < 0, np.nan, self.probabilities[np.arange(len(self.labels)), self.labels])

    def is_doubted(self) -> Mask:
        return self.doubt.of(self.confidence()) if self.doubt else np.zeros(len(self.labels), np.bool_)

    def given(self) -> Categories:
        """The labels as a caller gets them."""
        if self.doubt is None:
            return Categories(self.labels, self.classes)
        codes = np.where(self.is_doubted(), len(self.classes), self.labels)
        return Categories(codes, [*self.classes, self.doubt.otherwise])

    def scores(self) -> Scores:
        return Scores(self.labels, self.probabilities, self.is_doubted() if self.doubt else None)

    def metadata(self, prefix: str) -> dict[str, str]:
        doubt = {f"{prefix}doubt": self.doubt.model_dump_json()} if self.doubt else {}
        return {f"{prefix}classes": json.dumps(self.classes)} | doubt

    def columns(self, prefix: str) -> dict[str, Any]:
        listed = pa.FixedSizeListArray.from_arrays(arrays.from_numpy(self.probabilities.ravel()), len(self.classes))
        return {f"{prefix}label": self.labels.astype(np.int32), f"{prefix}probabilities": listed}


@dataclass(frozen=True)
class Run:
    """Predictions of one version and shadow, or outcomes, whose version is 0.

    `answers` has `time`, `row` and `id`. Outcomes add the columns of `outcome_run`. Predictions add `request_id`,
    `step`, `confidence`, `label` and `probabilities`, and the last two again after `shadow_`. A version with a scale
    adds `score`. Text is never dictionary-coded, so that an erased row leaves none behind. A run is read without the
    version, which may be gone.
    """

    version: int
    shadow: int | None
    keys: Keys
    answers: pa.Table
    inputs: pa.Table | None = None
    ledger: pa.Table | None = None
    """Of predictions: the columns of `new_ledger`. It is the only thing about them that ever changes."""

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def times(self) -> Integers:
        return self.numbers("time")

    def numbers(self, name: str) -> NDArray[Any]:
        return numbers_in(self._holding(name), name)

    def texts(self, name: str) -> Cells:
        return arrays.contiguous(self._holding(name)[name])

    def input_columns(self) -> dict[str, Cells]:
        return {} if self.inputs is None else dict(zip(self.inputs.column_names, self.inputs.columns, strict=True))

    def answers_of(self, version: int) -> VersionAnswers:
        return VersionAnswers.read(self.answers, is_shadow=version != self.version)

    def changed(self, **columns: Any) -> Self:
        return replace(self, answers=with_columns(self.answers, **columns))

    def within(self, span: Span) -> Self:
        return self.where((self.times >= span.since) & (self.times < span.until))

    def where(self, kept: Mask) -> Self:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, rows: Integers | slice) -> Self:
        def of(table: pa.Table | None) -> Any:
            if table is None:
                return None
            return table[rows] if isinstance(rows, slice) else table.take(arrays.from_numpy(rows))

        return replace(
            self, keys=self.keys[rows], answers=of(self.answers), inputs=of(self.inputs), ledger=of(self.ledger)
        )

    def _holding(self, name: str) -> pa.Table:
        return self.ledger if self.ledger is not None and name in self.ledger.column_names else self.answers


def joined_runs(runs: Sequence[Run]) -> Run:
    """Of one version and shadow. An input that some lack is empty there."""
    inputs = [run.inputs for run in runs if run.inputs is not None]
    ledgers = [run.ledger for run in runs if run.ledger is not None]
    return replace(
        runs[0],
        keys=np.concatenate([run.keys for run in runs]),
        answers=pa.concat_tables([run.answers for run in runs]),
        inputs=pa.concat_tables(inputs, promote_options="default") if inputs else None,
        ledger=pa.concat_tables(ledgers) if len(ledgers) == len(runs) else None,
    )


def new_ledger(run: Run, readings: Sequence[TableDescription]) -> pa.Table:
    """What ties predictions to their outcomes, before there are any. `readings` name the time and group columns.

    `time_cell` is the number in the time column, or a date's milliseconds, or NaN. Without one, `input_hash` tells a
    repeated request from a new look at the id. `group` is the key of the group's cell, if that is not the id.
    `known_at` is when the row's outcome first came, and `sent_at` when its present label did.
    """
    inputs = run.input_columns()
    time = next((inputs[name] for each in readings if (name := each.role("time")) in inputs), None)
    group = next((inputs[name] for each in readings if (name := each.role("group")) in inputs), None)
    time_cells, nothing = np.full(len(run), np.nan), np.zeros(len(run), np.int64)
    if time is not None:
        with suppress(pa.ArrowInvalid):  # the shadow's time, which the version that answered reads as a category
            is_date = time.type == pa.string()
            time_cells = arrays.to_floats(time.cast(pa.timestamp("ms")).cast(pa.int64()) if is_date else time)
    needs_hash = np.isnan(time_cells).any() and run.answers["id"].null_count < len(run)
    columns = {
        "time_cell": time_cells,
        "input_hash": (_input_hashes(inputs, len(run)) if needs_hash else nothing).astype(KEY),
        "group": nothing.astype(KEY) if group is None else _text_keys(arrays.as_text(group)),
        "outcome": pa.nulls(len(run), pa.string()),
        "known_at": nothing,
        "sent_at": nothing,
    }
    return table_of(columns)


def _input_hashes(inputs: dict[str, Cells], rows: int) -> NDArray[np.uint64]:
    """A missing cell adds nothing, so that it is the same as a column that was not sent."""
    hashes = np.zeros(rows, np.uint64)
    for name, cells in inputs.items():
        if cells.type == pa.string():
            column = arrays.to_categories(cells)
            sums = np.array([crc32(text.encode()) for text in column.values], np.float64)
            numbers = arrays.per_row(sums, column.codes, np.nan)
        else:
            numbers = arrays.to_floats(cells)
        hashes += scrambled(numbers.view(np.uint64) + np.uint64(crc32(name.encode()))) * (numbers == numbers)
    return hashes


def _text_keys(cells: Cells) -> Keys:
    column = arrays.to_categories(cells)
    return arrays.per_row(keys_of(id_texts(column.values)), column.codes, 0)


def outcome_run(ids: Sequence[str | None], labels: Cells, time_cells: Floats, sent_at: int, span: Span) -> Run:
    """Each outcome is about predictions of its id that were made from `since` to `until`, and have its `time_cell`."""
    moments = {"time": sent_at, "since": span.since, "until": span.until, "known_at": sent_at}
    columns = {name: np.full(len(ids), at, np.int64) for name, at in moments.items()}
    columns |= {"row": np.arange(len(ids), dtype=np.int32), "id": arrays.from_optional_texts(ids)}
    return Run(0, None, keys_of(ids), table_of(columns | {"outcome": labels, "time_cell": time_cells}))


def span_of(outcomes: Run) -> Span:
    """In which all the predictions that they are about were made."""
    return Span(int(outcomes.numbers("since").min()), int(outcomes.numbers("until").max()))
