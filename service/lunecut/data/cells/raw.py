"""Lists of plain values and arrays of numbers become the raw matrix, as quickly as `meaning` allows."""

import struct
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats
from lunecut.data.cells.meaning import (
    UNREADABLE,
    UNSEEN,
    Distances,
    Meaning,
    NumberMeaning,
    with_texts,
)
from lunecut.data.cells.words import bags_in, with_bags


class CellReader:
    """Reads cells that come row after row in one flat list or array."""

    def __init__(self, meanings: Sequence[Meaning], needed: Collection[str] | None = None) -> None:
        """Rows with names may lack the features that are not `needed`."""
        self.meanings, self.features = meanings, [meaning.feature for meaning in meanings]
        self.names = tuple(feature.name for feature in self.features)
        self.optional = frozenset(() if needed is None else set(self.names).difference(needed))
        # Plain numbers need no call for each cell. They are packed as they are, and their markers found together.
        numbers = {index: each for index, each in enumerate(meanings) if type(each) is NumberMeaning}
        self.converters = {index: each.cell for index, each in enumerate(meanings) if index not in numbers}
        self.worded = [index for index, one in enumerate(self.features) if one.kind == "categorical" or one.words]
        self.markers = np.full(
            (max((len(n.missing_numbers) for n in numbers.values()), default=0), len(meanings)), np.nan
        )
        for index, meaning in numbers.items():
            self.markers[: len(meaning.missing_numbers), index] = meaning.missing_numbers
        self.has_markers = len(self.markers) > 0
        self.distances = Distances(meanings)
        self.has_texts = any(feature.kind == "text" for feature in self.features)

    @cached_property
    def columns(self) -> list["CellReader"]:
        return [CellReader([meaning]) for meaning in self.meanings]

    def read(self, cells: list[Any]) -> Floats:
        width = len(self.meanings)
        numbers = cells.copy() if self.converters else cells
        try:
            for index, convert in self.converters.items():
                numbers[index::width] = map(convert, cells[index::width])
            raw = np.frombuffer(_pack(numbers)).reshape(-1, width)
        except UNREADABLE:  # a word among numbers, which may mean missing, or a fault to be named
            raw = self._by_column(np.fromiter(cells, object, len(cells)).reshape(-1, width))
        else:
            raw = self.without_markers(raw) if self.has_markers else raw
        raw = self.distances.taken(raw)
        return with_texts(self.meanings, raw, lambda index: (cells[index::width], None)) if self.has_texts else raw

    def read_numbers(self, numbers: NDArray[Any]) -> Floats:
        """The same for an array of any type of number, with NaN for a missing one."""
        given = numbers.reshape(-1, len(self.meanings))
        if self.has_texts or (self.has_markers and given.dtype != np.float64):
            return with_texts(
                self.meanings, self.distances.taken(self._by_column(given)), lambda index: (given[:, index], None)
            )
        raw = given.astype(np.float64, copy=bool(self.converters))
        for index in self.converters:
            raw[:, index] = self.meanings[index].column(given[:, index])
        return self.distances.taken(self.without_markers(raw) if self.has_markers else raw)

    def read_columns(self, columns: Sequence[NDArray[Any] | list[Any]]) -> Floats:
        """The same for one list or array for each feature."""
        read = [self.read_column(index, column) for index, column in enumerate(columns)]
        bags = (
            {index: bags_in(column)[0] for index, column in enumerate(read) if bags_in(column)}
            if self.has_texts
            else {}
        )
        return with_bags(self.distances.taken(np.concatenate([np.asarray(column).T for column in read]).T), bags)

    def read_column(self, index: int, column: NDArray[Any] | list[Any]) -> Floats:
        reader = self.columns[index]
        return reader.read(column) if isinstance(column, list) else reader.read_numbers(column)

    def without_markers(self, raw: Floats) -> Floats:
        for markers in self.markers:
            raw = np.where(raw == markers, np.nan, raw)
        return raw

    def unseen(self, raw: Floats) -> dict[str, int]:
        """How many cells hold a category or a text of which training saw nothing, for each feature that has any."""
        if not self.worded:
            return {}
        if len(raw) == 1:  # any numpy call would cost more than all of this
            if UNSEEN not in (cells := raw.tolist()[0]):
                return {}
            return {self.names[index]: 1 for index in self.worded if cells[index] == UNSEEN}
        if not (is_unseen := np.asarray(raw).T[self.worded] == UNSEEN).any():
            return {}
        counts = zip(self.worded, map(np.count_nonzero, is_unseen), strict=True)
        return {self.names[index]: int(count) for index, count in counts if count}

    def _by_column(self, cells: NDArray[Any]) -> Floats:
        return np.array([meaning.column(column) for meaning, column in zip(self.meanings, cells.T, strict=True)]).T


def _pack(numbers: list[Any]) -> bytes:
    """Unlike numpy, `struct` refuses text that looks like a number. It is quicker, too."""
    layout = f"{len(numbers)}d"
    try:
        return struct.pack(layout, *numbers)
    except struct.error:
        nan = np.nan
        return struct.pack(layout, *[nan if number is None else number for number in numbers])
