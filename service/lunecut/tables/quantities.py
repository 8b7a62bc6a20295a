"""An attempt to read a column as numbers or dates, and what stands against it."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lunecut.features.dates import LATEST_YEAR
from lunecut.records import Floats, Integers
from lunecut.tables import arrays
from lunecut.tables.arrays import Cells
from lunecut.tables.conventions import Conventions, are_dates
from lunecut.tables.dates import is_day_first, read_dates
from lunecut.tables.description import ColumnDescription
from lunecut.tables.numbers import plain_numbers, read_numbers


class Doubt(NamedTuple):
    """A row that can be read in two ways, and the option that settles it."""

    row: int
    fault: str
    remedy: str
    options: dict[str, list[str]]


@dataclass(frozen=True)
class Quantities:
    values: Floats
    strays: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose text is no number or date."""
    doubt: Doubt | None = None
    decimal: str | None = None
    thousands: str | None = None
    unit: str | None = None
    date_format: str | None = None

    @property
    def sort(self) -> str:
        return "date" if self.date_format else "finite number"


def plain_quantities(cells: Cells, conventions: Conventions, known: ColumnDescription | None) -> Quantities | None:
    """The quick way, for a column that needs no interpreting."""
    if conventions.options.missing or (known and (known.date_format or known.thousands == ".")):
        return None
    if cells.type == pa.string() and not conventions.trusts_points and arrays.holds(cells, b"."):
        return None
    values = plain_numbers(cells)
    return None if values is None else Quantities(values)


def read_quantities(
    cells: Cells, conventions: Conventions, known: ColumnDescription | None, latest_year: int | None = None
) -> Quantities:
    """`known` describes the same column in an earlier file, and `latest_year` is that of its feature."""
    text = conventions.given(cells)
    if known.date_format if known else are_dates(text):
        read = _dates(
            text, conventions, known.date_format if known else None, conventions.options.latest_year or latest_year
        )
    else:
        read = _numbers(text, conventions, known, "." if cells.type == pa.float64() else conventions.options.decimal)
    return replace(read, strays=np.flatnonzero(np.isnan(read.values) & arrays.present(text)))


def _numbers(text: Cells, conventions: Conventions, known: ColumnDescription | None, mark: str | None) -> Quantities:
    unit, doubt = known.unit if known else None, None
    numbers = read_numbers(text, mark, unit)
    if known and not unit and numbers.unit == "%":  # 12% may have been 12 or 0.12 in the earlier file
        numbers = read_numbers(text, mark, unit := "")
    if (row := numbers.doubtful) is not None:
        if mark := conventions.decimal_for("," if "," in text[row].as_py() else ".", known):
            numbers = read_numbers(text, mark, unit)
        else:
            fault = "may have a decimal mark or a thousands separator."
            doubt = Doubt(row, fault, "Set decimal=. or decimal=,", {"decimal": []})
    return Quantities(
        numbers.values, doubt=doubt, decimal=numbers.decimal, thousands=numbers.thousands, unit=numbers.unit or None
    )


def _dates(text: Cells, conventions: Conventions, known_format: str | None, latest_year: int | None) -> Quantities:
    options = conventions.options
    dates, doubt = read_dates(text, options.day_first, known_format, latest_year), None
    if dates.swappable is not None:
        if conventions.day_first is None:
            remedy = "Set day_first=true or day_first=false."
            doubt = Doubt(dates.swappable, "may have the day or the month first.", remedy, {"day_first": []})
        else:
            dates = read_dates(text, conventions.day_first, latest_year=latest_year)
    if dates.future is not None and doubt is None:
        years = [str(date.today().year), str(LATEST_YEAR)]
        remedy = f"Set latest_year={years[0]} if it is past, or latest_year={years[1]} if it is to come."
        doubt = Doubt(dates.future, "may lie in this century or the last.", remedy, {"latest_year": years})
    keeps_format = known_format and is_day_first(dates.date_format) is None
    return Quantities(dates.values, doubt=doubt, date_format=known_format if keeps_format else dates.date_format)
