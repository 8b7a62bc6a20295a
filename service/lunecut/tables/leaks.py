"""Columns that all but give the label away, as a cancellation date does in churn data."""

from collections.abc import Mapping

import numpy as np

from lunecut.features.columns import Categories, Column
from lunecut.records import Floats, Integers, Mask
from lunecut.tables.description import ColumnWarning
from lunecut.tables.names import quoted

SAMPLE_ROWS = 10_000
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
        values = column.codes[rows].astype(np.float64) if isinstance(column, Categories) else column[rows]
        gaps = values < 0 if isinstance(column, Categories) else np.isnan(values)
        if gaps.any() and _absence_tells(gaps, classes, counts):
            cause = f"Whether {quoted(name)} is empty"
        elif _value_tells(np.where(gaps, np.inf, values), classes, chance, isinstance(column, Categories)):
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


def _value_tells(values: Floats, classes: Integers, chance: float, is_category: bool) -> bool:
    """Whether rows that are neighbours in this column differ in label far less often than by chance."""
    if len(values) > 2000 and not is_category and not _value_tells(values[:500], classes[:500], 5 * chance, False):
        return False
    order = np.argsort(values, kind="stable")
    values, differs = values[order], np.diff(classes[order]) != 0
    tied = values[1:] == values[:-1]
    if tied.mean() > (0.5 if is_category else 0.9):
        return bool(differs[tied].mean() <= LEFT_BY_CATEGORY * chance and differs.mean() <= chance / 2)
    return not is_category and bool(differs.mean() <= LEFT_BY_NUMBER * chance)
