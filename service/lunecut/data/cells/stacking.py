"""One column's cells from several tables, end to end."""

from collections.abc import Sequence

import numpy as np

from lunecut.data.cells.columns import Categories, Column, Texts
from lunecut.data.cells.spelling import match_labels


def stacked(columns: Sequence[Column]) -> Column:
    """The columns are of one kind."""
    coded = [column for column in columns if isinstance(column, Categories)]
    return stacked_categories(coded) if coded else np.concatenate(columns)  # type: ignore[arg-type]


def stacked_categories(columns: Sequence[Categories]) -> Categories:
    """A category is spelled as in the first table that has it."""
    places: dict[str, int] = {}
    codes = []
    for column in columns:
        own = match_labels(column, list(places)) if places and not isinstance(column, Texts) else column
        codes.append(np.array([*(places.setdefault(value, len(places)) for value in own.values), -1])[own.codes])
    return type(columns[0])(np.concatenate(codes).astype(np.int32), list(places))
