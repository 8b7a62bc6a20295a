"""Typed columns: the one form in which rows reach editing, training and prediction."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import Enum
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np

from lunecut.core.records import Floats, Integers, Record
from lunecut.data.cells.dates import Clock

EXACT_INTEGERS = 2**53  # a whole number beyond this may have lost digits as a float

MissingWords: TypeAlias = Literal["none", "usual", "any"]


@dataclass(frozen=True)
class Categories:
    """A text column. `codes` index `values`, and -1 is a missing cell. Some values may be unused."""

    codes: Integers
    values: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Integers) -> Self:
        return type(self)(self.codes[rows], self.values)

    def counts(self) -> Integers:
        """How many rows have each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def texts(self) -> list[str | None]:
        return [None if code < 0 else self.values[code] for code in self.codes.tolist()]

    @classmethod
    def of(cls, names: Sequence[str | None], codes: Integers) -> Self:
        """The rows index `names`. These are sorted, equal ones become one, and None becomes missing."""
        kept = sorted({name for name in names if name is not None})
        ranks: dict[str | None, int] = {name: rank for rank, name in enumerate(kept)}
        return cls(np.array([*(ranks.get(name, -1) for name in names), -1], np.int32).take(codes), kept)

    def compacted(self) -> Self:
        """Only the values that occur, in sorted order."""
        names = [value if count else None for value, count in zip(self.values, self.counts().tolist(), strict=True)]
        return self if None not in names and self.values == sorted(set(self.values)) else self.of(names, self.codes)


class Texts(Categories):
    """Free text: `values` are the distinct texts, as written."""


Column: TypeAlias = Floats | Categories  # in a numeric column, NaN is a missing cell


class Before(Record):
    """Makes a date count as the days by which it precedes another feature's, or a clock as the seconds."""

    column: str
    date_format: str | None = None
    """How the date is written. The feature's own `date_format` is unset, since its value is no date."""


class Notation(NamedTuple):
    """How a column's cells were written. Its `Feature` keeps these fields, and describes them."""

    date_format: str | None = None
    latest_year: int | None = None
    missing: Sequence[str] = ()
    missing_words: MissingWords = "usual"
    local_time: bool = False
    clock: Clock | None = None


@dataclass(frozen=True)
class Columns:
    """Named columns of one length, in the table's order."""

    by_name: dict[str, Column]
    notations: dict[str, Notation] = field(default_factory=dict)
    before: dict[str, str] = field(default_factory=dict)
    """Those that count as time before another, if that one is there."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why columns are not learned from. One that is here all the same is read, and weighs nothing."""

    def __len__(self) -> int:
        return len(next(iter(self.by_name.values()), ()))

    def __getitem__(self, rows: Integers) -> Self:
        return replace(self, by_name={name: column[rows] for name, column in self.by_name.items()})

    def only(self, names: Container[str]) -> Self:
        return replace(self, by_name={name: column for name, column in self.by_name.items() if name in names})

    def notation(self, name: str) -> Notation:
        return self.notations.get(name, Notation())


def gaps(kind: str, rows: int) -> Column:
    """A column in which every cell is missing."""
    if kind == "numeric":
        return np.full(rows, np.nan)
    return (Texts if kind == "text" else Categories)(np.full(rows, -1), [])


def category_text(value: object) -> str:
    """The text that a value stands for as a category: 7, 7.0 and "7" give the same."""
    if type(value) is str:
        return value
    if isinstance(value, Enum):
        return category_text(value.value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return format(value.to_integral_value(), "f")
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    return str(value)


def is_collection(kind: type) -> bool:
    return issubclass(kind, list | tuple | set | frozenset | dict | np.ndarray)


def collection_text(cell: Any) -> str:
    """A list, a set or a dict as JSON, which is how a file holds one."""
    cell = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
    return msgspec.json.encode(cell, enc_hook=lambda part: getattr(part, "tolist", part.__str__)()).decode()
