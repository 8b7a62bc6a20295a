"""Which rows of a large table are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories, Columns
from lunecut.learning.plots.description import MAX_ROWS

CLASS_FLOOR = 20


@dataclass(frozen=True)
class Sample:
    rows: Integers
    """(drawn,): sorted."""
    columns: Columns
    labels: Categories
    total_rows: int

    def label_texts(self) -> list[str]:
        return [self.labels.values[code] for code in self.labels.codes]

    def notes(self) -> list[str]:
        if len(self.rows) == self.total_rows:
            return []
        return [f"A sample of {len(self.rows):,} of the {self.total_rows:,} rows is drawn."]


def take_sample(columns: Columns, labels: Categories, wanted: Sequence[int] = (), size: int = MAX_ROWS) -> Sample:
    """The `wanted` rows, then a few of each class so that a rare one shows, then any. The same every time."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels.codes[shuffled], kind="stable")]
    sizes = np.unique(labels.codes, return_counts=True)[1]
    place_in_class = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    floor = np.clip(size // (4 * len(sizes)), 1, CLASS_FLOOR)
    queue = np.concatenate([np.array(wanted, np.intp), by_class[place_in_class < floor], shuffled[:size]])
    rows = np.sort(np.array(list(dict.fromkeys(queue.tolist()))[:size], np.intp))
    return Sample(rows, columns[rows], labels[rows], len(labels))
