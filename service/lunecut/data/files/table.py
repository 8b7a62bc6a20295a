"""A table in memory: numbers, categories, and the text of ignored columns."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc

from lunecut.core.records import Integers, Mask
from lunecut.data.cells.columns import Categories, Column, Columns
from lunecut.data.files import arrays
from lunecut.data.files.dates import clock_text, iso_text
from lunecut.data.files.description import TableDescription
from lunecut.data.files.names import find_column
from lunecut.errors import InvalidInput

TableColumn: TypeAlias = Column | arrays.Cells


@dataclass(frozen=True)
class Table:
    """`by_name` holds every column in file order, with the label.

    A table made from some of a dataset's parts has fewer rows than its description counts.
    """

    description: TableDescription
    by_name: dict[str, TableColumn]
    numbering: Integers | None = None
    """Each row's place in what the user sent, if some rows of that were left out."""

    def __len__(self) -> int:
        return len(self.labels())

    def labels(self) -> Categories:
        labels = self.by_name[self.description.label]
        assert isinstance(labels, Categories)
        return labels

    def row_numbers(self) -> Integers:
        return np.arange(len(self)) if self.numbering is None else self.numbering

    def features(self, exclude: Iterable[str] = ()) -> Columns:
        excluded = {find_column(name, list(self.by_name), "exclude") for name in exclude}
        offered = (column.name for column in self.description.columns if not column.reason)
        features = {name: self.by_name[name] for name in offered if name not in excluded}
        if not features:
            raise InvalidInput("Every column is ignored or excluded, so there is nothing to learn from.")
        before = {column.name: column.before for column in self.description.columns if column.before}
        left_out = {one.name: one.reason or "excluded" for one in self.description.columns if one.name not in features}
        return Columns(features, self.description.notations(), before, left_out)

    def readable(self) -> Columns:
        """All that some version may need: the features, and ids or groups that were read as numbers or categories."""
        names = (column.name for column in self.description.columns if column.kind != "ignored")
        return Columns({name: self.by_name[name] for name in names}, self.description.notations())

    def noting(self, columns: Mapping[str, Mapping[str, Any]], **notes: Any) -> "Table":
        """With these fields changed in the descriptions of some columns, and in that of the table."""
        notes["columns"] = [
            one.model_copy(update=columns[one.name]) if one.name in columns else one for one in self.description.columns
        ]
        return replace(self, description=self.description.model_copy(update=notes))

    def take(self, rows: Integers | Mask) -> "Table":
        return self.edited(rows, self.labels()[np.arange(len(self))[rows]])

    def edited(self, kept: Integers | Mask, labels: Categories) -> "Table":
        """The kept rows under new labels: one for each kept row, or else one for each row of this table."""
        rows = np.arange(len(self))[kept]
        by_name = {
            name: column[rows] if isinstance(column, np.ndarray | Categories) else arrays.take(column, rows)
            for name, column in self.by_name.items()
        }
        by_name[self.description.label] = labels = labels if len(labels) == len(rows) else labels[rows]
        counts = {name: {"missing": count_missing(column)} for name, column in by_name.items()}
        table = Table(self.description, by_name)
        return table.noting(counts, rows=len(rows), classes=count_classes(labels), last_row=None)

    def shown(self) -> dict[str, TableColumn]:
        """The columns as people read them: a date as ISO 8601 text, and a clock with its seconds."""
        shown = dict(self.by_name)
        for column in self.description.columns:
            if isinstance(values := shown[column.name], np.ndarray) and (column.date_format or column.clock):
                shown[column.name] = clock_text(values) if column.clock else iso_text(values)
        return shown

    def records(self) -> list[dict[str, Any]]:
        lists = map(_json_cells, self.shown().values())
        return [dict(zip(self.by_name, row, strict=True)) for row in zip(*lists, strict=True)]

    def digest(self) -> str:
        """SHA-256 of names, kinds and values. The file's format and the table's history play no part."""
        kinds = [(column.name, column.kind, bool(column.date_format)) for column in self.description.columns]
        digest = hashlib.sha256(json.dumps([len(self), self.description.label, kinds]).encode())
        for column in self.by_name.values():
            if isinstance(column, np.ndarray):
                numbers = np.add(column, 0.0, dtype=np.float64)  # -0 becomes 0
                numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns
                digest.update(numbers.astype("<f8", copy=False).data)
            elif isinstance(column, Categories):
                column = column.compacted()
                digest.update(json.dumps(column.values).encode())
                digest.update(np.ascontiguousarray(column.codes, "<i4").data)
            else:
                digest.update(np.ascontiguousarray(arrays.to_numpy(pc.binary_length(column), np.int32, -1), "<i4").data)
                digest.update(arrays.text_bytes(column.drop_null()))
        return digest.hexdigest()


@dataclass(frozen=True)
class Unlabelled:
    """A file sent for prediction."""

    columns: Columns
    identifiers: dict[str, arrays.Cells]
    """The text of the columns that tell rows apart, for the reply."""
    rows: Integers
    """Each row's number in the file, from 0."""
    absent: Collection[str] = ()
    """The features that the file lacks, and that are empty in `columns`."""

    def __len__(self) -> int:
        return len(self.columns)


def count_missing(column: TableColumn) -> int:
    if isinstance(column, np.ndarray):
        return int(np.count_nonzero(np.isnan(column)))
    return int(np.count_nonzero(column.codes < 0) if isinstance(column, Categories) else column.null_count)


def count_classes(labels: Categories) -> dict[str, int]:
    """Commonest first."""
    counted = zip(labels.values, labels.counts().tolist(), strict=True)
    return {label: count for label, count in sorted(counted, key=lambda pair: (-pair[1], pair[0])) if count}


def _json_cells(column: TableColumn) -> list[Any]:
    if isinstance(column, np.ndarray):
        numbers = column.tolist()
        return [None if x != x else int(x) if x.is_integer() and abs(x) < 2**53 else x for x in numbers]
    if isinstance(column, Categories):
        return column.texts()
    return list(column.to_pylist())
