"""Columns that all but give the label away, as a cancellation date does in churn data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Integers, Mask
from lunecut.data.cells.columns import Categories, Column
from lunecut.data.files.description import ColumnWarning
from lunecut.data.files.names import quoted

SAMPLE_ROWS = 10_000
FIRST_LOOK_ROWS = 300
FEWEST_ROWS = 20

# What may be left of the doubt about the label. Some labels are wrong, so even a true leak leaves a little.
LEFT_BY_ABSENCE = 0.3
LEFT_BY_CATEGORY = 0.2
LEFT_BY_NUMBER = 0.07


def find_leaks(features: Mapping[str, Column], labels: Categories) -> list[ColumnWarning]:
    # Shuffled, so that a file sorted by its label does not make tied values look telling.
    rows = np.random.default_rng(0).choice(len(labels), min(len(labels), SAMPLE_ROWS), replace=False)
    classes = labels.codes[rows]
    counts = np.bincount(classes)
    if len(rows) < FEWEST_ROWS or len(rows) - counts.max() < 5:
        return []
    chance = 1 - float(np.square(counts / len(rows)).sum())
    warnings = []
    for name, column in features.items():
        is_category = isinstance(column, Categories)
        values = column.codes[rows] if isinstance(column, Categories) else column[rows]
        gaps = values < 0 if is_category else np.isnan(values)
        if gaps.any() and _absence_tells(gaps, classes, counts):
            cause = f"Whether {quoted(name)} is empty"
        elif _value_tells(values if is_category else np.where(gaps, np.inf, values), classes, chance, is_category):
            cause = f"The value of {quoted(name)}"
        else:
            continue
        message = f"{cause} all but gives the label away. Exclude it unless it is known before the label is."
        warnings.append(ColumnWarning(column=name, message=message))
    return warnings


def _absence_tells(gaps: Mask, classes: Integers, counts: Integers) -> bool:
    """Whether the empty cells, or the others, are nearly the rows of one class."""
    empty = np.bincount(classes[gaps], minlength=len(counts))
    misses = counts - empty + gaps.sum() - empty
    smaller = np.minimum(counts, len(classes) - counts)
    return bool(((np.minimum(misses, len(classes) - misses) <= LEFT_BY_ABSENCE * smaller) & (smaller >= 5)).any())


def _value_tells(values: NDArray[Any], classes: Integers, chance: float, is_category: bool) -> bool:
    """Whether rows that are neighbours in this column differ in label far less often than by chance."""
    if len(values) > 2 * FIRST_LOOK_ROWS and not (is_category and values.max() > FIRST_LOOK_ROWS / 4):
        _, differs = _neighbours(values[:FIRST_LOOK_ROWS], classes[:FIRST_LOOK_ROWS])
        if differs.sum() > 0.6 * chance * FIRST_LOOK_ROWS + 5:
            return False
    tied, differs = _neighbours(values, classes)
    if tied.mean() > (0.5 if is_category else 0.9):
        return bool(differs[tied].mean() <= LEFT_BY_CATEGORY * chance and differs.mean() <= chance / 2)
    return not is_category and bool(differs.mean() <= LEFT_BY_NUMBER * chance)


def _neighbours(values: NDArray[Any], classes: Integers) -> tuple[Mask, Mask]:
    """For each row and the next in order of value: whether the values tie, and whether the labels differ."""
    order = values.argsort(kind="stable")
    values, classes = values[order], classes[order]
    return values[1:] == values[:-1], classes[1:] != classes[:-1]
