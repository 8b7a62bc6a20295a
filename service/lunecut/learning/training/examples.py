"""The rows that a list is learned from."""

from dataclasses import dataclass, replace
from typing import Self

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Columns


@dataclass(frozen=True)
class Examples:
    columns: Columns
    codes: Integers
    """Each row's label as it was given: an index into `classes`."""
    classes: list[str]
    groups: Integers | None = None
    """Numbers the rows that belong together, and is negative for a row that stands alone."""
    weights: Floats | None = None
    """Above 0."""
    edited: Integers | None = None
    """Each row's label after an edit, or −1 if that removed the row."""
    time: str | None = None
    """The column that says when each row happened."""
    times: Floats | None = None
    """Its cells, also where it is excluded."""

    def __getitem__(self, rows: Integers) -> Self:
        arrays = {name: getattr(self, name) for name in ("columns", "codes", "groups", "weights", "edited", "times")}
        return replace(self, **{name: array[rows] for name, array in arrays.items() if array is not None})
