"""JSON values become the raw matrix."""

import re
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lunecut.errors import InvalidInput
from lunecut.features.dates import days_since_epoch
from lunecut.features.schema import CategoryCodes, Feature
from lunecut.records import Floats

UNREADABLE = (TypeError, ValueError, OverflowError, struct.error, re.error)


class CellReader:
    """Reads cells that come row after row in one flat list."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        self.converters = {index: convert for index, feature in enumerate(features) if (convert := _converter(feature))}

    def read(self, cells: list[Any]) -> Floats:
        width = len(self.features)
        numbers = cells.copy() if self.converters else cells
        try:
            for index, convert in self.converters.items():
                numbers[index::width] = map(convert, cells[index::width])
            return np.frombuffer(_pack(numbers)).reshape(-1, width)
        except UNREADABLE:
            raise self._first_fault(cells) from None

    def read_numbers(self, numbers: Floats) -> Floats:
        """The same for cells that are all numbers, with NaN for a missing one."""
        raw = numbers.reshape(-1, len(self.features))
        if self.converters:
            raw = raw.copy()
            for index, convert in self.converters.items():
                distinct, codes = np.unique(raw[:, index], return_inverse=True)
                raw[:, index] = np.array([cell if cell != cell else convert(cell) for cell in distinct.tolist()])[codes]
        return raw

    def _first_fault(self, cells: list[Any]) -> InvalidInput:
        for position, cell in enumerate(cells):
            row, index = divmod(position, len(self.features))
            try:
                _pack([self.converters[index](cell) if index in self.converters else cell])
            except UNREADABLE:
                break
        feature = self.features[index]
        wanted = "a date" if feature.date_format else "a number" if feature.kind == "numeric" else "a category"
        found = {list: "an array", dict: "an object", int: "too large a number"}.get(type(cell)) or repr(cell)[:40]
        return InvalidInput(
            f"Row {row}, column {feature.name!r} holds {found}. Send {wanted}, or null if it is missing."
        )


def _converter(feature: Feature) -> Callable[[Any], Any] | None:
    if feature.kind == "categorical":
        return CategoryCodes(feature).__getitem__
    return partial(_date, feature.date_format) if feature.date_format else None


def _date(date_format: str, cell: Any) -> Any:
    if isinstance(cell, str):
        return days_since_epoch(cell, date_format) if cell else None
    return cell


def _pack(numbers: list[Any]) -> bytes:
    """Unlike numpy, `struct` refuses text that looks like a number. It is quicker, too."""
    layout = f"{len(numbers)}d"
    try:
        return struct.pack(layout, *numbers)
    except struct.error:
        nan = np.nan
        return struct.pack(layout, *[nan if number is None else number for number in numbers])
