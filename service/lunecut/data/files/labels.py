"""The label column becomes classes, as they are written."""

import re

import numpy as np

from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import MISSING_ANYWHERE
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.categories import merged, read_categories, spellings
from lunecut.data.files.grid import Grid, ReadContext
from lunecut.data.files.names import quoted
from lunecut.errors import InvalidInput, TooLarge

FEW_CLASSES = 30
NAME_THE_LABEL = "Set label= to the column that holds the classes"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def read_labels(grid: Grid, index: int, context: ReadContext, trusted: bool) -> Categories:
    """An empty label is missing. `trusted` says that the column is already known to hold classes."""
    options, name, limit = context.options, quoted(grid.names[index]), context.limits.max_classes
    markers = {marker.strip() for marker in options.missing}
    if options.missing_labels == "skip":
        markers |= MISSING_ANYWHERE
    codes, distinct = arrays.encoded(grid.columns[index])
    if len(distinct) > 20 * limit + 1000:  # too many to be spellings of few enough classes
        raise _too_many(grid, name, limit, distinct)
    written = read_categories(distinct, markers)
    labels = Categories(arrays.per_row(written.codes, codes, -1), written.values)
    if not labels.values:
        raise InvalidInput(f"The label column {name} is empty.", f"{NAME_THE_LABEL}.", label=grid.names)
    if options.similar_labels == "merge":
        labels = merged(labels, spellings(labels))
    if len(labels.values) > limit:
        raise _too_many(grid, name, limit, distinct)
    if not (trusted or options.label_is_class or index in grid.categorical) and (sort := _other_sort(labels)):
        raise InvalidInput(
            f"The label column {name} looks like {sort}: it has {len(labels.values):,} different values.",
            f"{NAME_THE_LABEL}, or label_is_class=true.",
            label=grid.names,
            label_is_class=(),
        )

    # The doubt may only show that the column was guessed wrongly.
    other_labels = {"label": grid.names} if options.label is None else {}

    def place(label: str) -> str:
        return grid.place(int((labels.codes == labels.values.index(label)).argmax()))

    if options.missing_labels is None and (doubtful := sorted(MISSING_ANYWHERE.intersection(labels.values))):
        raise InvalidInput(
            f"{place(doubtful[0])}: the label {quoted(doubtful[0])} in column {name} may mean missing.",
            "Set missing_labels=skip to leave such rows out, or missing_labels=keep to make it a class.",
            missing_labels=(),
            **other_labels,
        )
    if options.similar_labels is None and (groups := spellings(labels)):
        usual, other = groups[0][:2]
        how = "case" if usual.lower() == other.lower() else "form"
        raise InvalidInput(
            f"{place(other)}: the labels {quoted(other)} and {quoted(usual)} in column {name} differ only in {how}.",
            "Set similar_labels=merge to make them one class, or similar_labels=keep.",
            similar_labels=(),
            **other_labels,
        )
    return labels


def _too_many(grid: Grid, name: str, limit: int, distinct: Cells) -> InvalidInput:
    if arrays.matches(arrays.as_text(distinct[:100]), r"^\s*[-+]?\d*[.,]\d*[1-9]").mean() > 0.5:
        cause = f"The label column {name} looks like a measurement, not like classes."
        return InvalidInput(cause, f"{NAME_THE_LABEL}.", label=grid.names)
    cause = f"The label column {name} has more than {limit:,} classes."
    return TooLarge(cause, f"{NAME_THE_LABEL}, or merge rare ones.", label=grid.names)


def _other_sort(labels: Categories) -> str | None:
    """What the column seems to hold, if not classes."""
    rows, count = int(np.count_nonzero(labels.codes >= 0)), len(labels.values)
    given = [label for label in labels.values if label not in MISSING_ANYWHERE]
    scattered = count > rows / 2 and count > 10
    if not given or not all(map(_NUMBER.fullmatch, given)):
        return "an identifier" if scattered and count > FEW_CLASSES else None
    numbers = np.array([float(label.replace(",", ".")) for label in given])
    if (numbers != np.rint(numbers)).any():
        return "a measurement" if count > 20 or (count > 5 and count > 0.7 * rows) else None
    numbered = numbers.min() in (0, 1) and numbers.max() <= 1.1 * count
    codes = any(re.match(r"0\d", label) for label in given)
    return "a measurement" if scattered or (count > FEW_CLASSES and not numbered and not codes) else None
