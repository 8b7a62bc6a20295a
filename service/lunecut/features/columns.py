"""Typed columns: the one form in which rows reach editing, training and prediction."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from lunecut.records import Floats, Integers


@dataclass(frozen=True)
class Categories:
    """A text column. `codes` index `values`, and -1 is a missing cell. Some values may be unused."""

    codes: Integers
    values: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Integers) -> Self:
        return type(self)(self.codes[rows], self.values)


Column: TypeAlias = Floats | Categories  # in a numeric column, NaN is a missing cell


@dataclass(frozen=True)
class Columns:
    """Named columns of one length, in the table's order."""

    by_name: dict[str, Column]

    def __len__(self) -> int:
        return len(next(iter(self.by_name.values()), ()))

    def __getitem__(self, rows: Integers) -> Self:
        return type(self)({name: column[rows] for name, column in self.by_name.items()})


def category_text(value: object) -> str:
    """The category that a value stands for: 7, 7.0 and "7" are one."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)
