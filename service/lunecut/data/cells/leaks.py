"""Columns that give the label away, as a cancellation date does in a table of who left."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Integers, Mask
from lunecut.data.cells.columns import Categories, Column, Texts
from lunecut.data.cells.telling import TEXT_ROWS, spread, words_in

SAMPLE_ROWS = 10_000
FIRST_LOOK_ROWS = 300
FEWEST_ROWS = 20
FEWEST_OF_CLASS = 5
FILLED_IN = "filled in for one class"

# What may be left of the doubt about the label. Some labels are wrong, so even a true leak leaves a little.
LEFT_BY_ABSENCE = 0.3
LEFT_BY_CATEGORY = 0.2
LEFT_BY_FILLING = 0.15
LEFT_BY_MARK = 0.1
LEFT_BY_NUMBER = 0.07
LEAST_FILLED = 0.3  # of a rare class: not all who leave say why


class Leak(NamedTuple):
    column: str
    cause: str
    is_filled_in: bool = False
    """The cells are there for one class alone, so they were written once the label was known."""


def find_leaks(features: Mapping[str, Column], labels: Integers) -> Iterator[Leak]:
    # Shuffled, so that a file sorted by its label does not make tied values look telling.
    rows = np.random.default_rng(0).choice(len(labels), min(len(labels), SAMPLE_ROWS), replace=False)
    classes, sizes = labels[rows], np.bincount(labels)
    if len(rows) < FEWEST_ROWS or len(labels) - sizes.max() < FEWEST_OF_CLASS:
        return
    chance = 1 - float(np.square(np.bincount(classes) / len(rows)).sum())
    for name, column in features.items():
        is_category = isinstance(column, Categories)
        gaps = column.codes < 0 if isinstance(column, Categories) else np.isnan(column)
        values = column.codes[rows] if isinstance(column, Categories) else np.where(gaps[rows], np.inf, column[rows])
        filled = np.bincount(labels[~gaps], minlength=len(sizes)) if gaps.any() else None
        is_filled_in = filled is not None and _is_filled_for_one(filled, sizes)
        if is_filled_in or (filled is not None and _marks_a_class(filled, sizes, LEFT_BY_ABSENCE)):
            yield Leak(name, f"Whether {name[:60]!r} is empty", is_filled_in)
        elif _value_tells(values, classes, chance, is_category) or _one_value_tells(values, classes, is_category):
            yield Leak(name, f"The value of {name[:60]!r}")
        elif isinstance(column, Texts) and _one_word_tells(column, labels):
            yield Leak(name, f"One word in {name[:60]!r}")


def _is_filled_for_one(filled: Integers, sizes: Integers) -> bool:
    """From how many rows of each class have a cell, and how many there are."""
    own, total = int(filled.argmax()), sizes.sum()
    strays, by_chance = filled.sum() - filled[own], filled.sum() * (1 - sizes[own] / total)
    least = LEAST_FILLED if sizes[own] < total / 2 else 1 - LEFT_BY_MARK  # an optional field may just be a good sign
    is_sure = by_chance >= 2 * FEWEST_OF_CLASS and strays <= LEFT_BY_FILLING * by_chance
    return bool(is_sure and filled[own] >= least * sizes[own])


def _marks_a_class(marked: NDArray[Any], sizes: Integers, left: float) -> bool:
    """Whether the rows with some mark, or the others, are nearly one class. `marked` counts them by class."""
    misses = sizes - marked + marked.sum(-1, keepdims=True) - marked
    smaller = np.minimum(sizes, sizes.sum() - sizes)
    return bool(((np.minimum(misses, sizes.sum() - misses) <= left * smaller) & (smaller >= FEWEST_OF_CLASS)).any())


def _one_value_tells(values: NDArray[Any], classes: Integers, is_category: bool) -> bool:
    """As a refund of 0 does, in a table with many other classes."""
    if not is_category and len(np.unique(head := values[:FIRST_LOOK_ROWS])) > 0.95 * len(head):
        return False
    marks = values + 1 if is_category else np.unique(values, return_inverse=True)[1]
    return _one_mark_tells(np.arange(len(values)), marks, classes)


def _one_word_tells(column: Texts, labels: Integers) -> bool:
    rows = spread(np.arange(len(labels)), TEXT_ROWS)
    return _one_mark_tells(*words_in(column[rows]), labels[rows])


def _one_mark_tells(rows: Integers, marks: Integers, classes: Integers) -> bool:
    sizes, is_common = np.bincount(classes), np.bincount(marks) >= FEWEST_ROWS
    sizes = np.where(sizes >= max(FEWEST_ROWS, len(classes) / 50), sizes, 0)  # a tiny class may have a word of its own
    kept = is_common[marks] & (sizes > 0)[classes[rows]]
    pairs = (is_common.cumsum() - 1)[marks[kept]] * len(sizes) + classes[rows[kept]]
    marked = np.bincount(pairs, minlength=int(is_common.sum()) * len(sizes)).reshape(-1, len(sizes))
    return _marks_a_class(marked, sizes, LEFT_BY_MARK)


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
