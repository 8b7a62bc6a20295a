"""A fair sample of the inputs that a version answered."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from lunecut.features.columns import Categories, Column, Columns
from lunecut.history.reading import Reader
from lunecut.store.log import HOUR, Span
from lunecut.tables import arrays
from lunecut.wire.log import Period

MAX_PARTS = 200  # that are read, however long the period


def sample_inputs(reader: Reader, version: int, period: Period, count: int) -> Iterator[Columns]:
    """Up to about `count` rows, in runs. With no start, the period is the last day in which the version answered."""
    span, rng = reader.span(period), np.random.default_rng(0)
    if not (heads := [head for head in reader.heads(span) if head.version == version]):
        return
    if period.since is None:
        span = Span(max(span.since, min(span.until, max(head.last_at for head in heads)) - 24 * HOUR), span.until)
        heads = [head for head in heads if head.last_at >= span.since]
    sizes = np.array([head.rows for head in heads])
    shares = sizes / sizes.sum()
    if len(heads) > MAX_PARTS:
        shares = np.diff((shares.cumsum() * MAX_PARTS).round(), prepend=0) / MAX_PARTS
    chances = np.minimum(shares * min(count, sizes.sum()) / sizes, 1)
    chosen = np.flatnonzero(chances)
    for place, run in zip(chosen, reader.runs([heads[place] for place in chosen], span, inputs=True), strict=True):
        if (inputs := run.where(rng.random(len(run)) < chances[place]).inputs) is not None and len(inputs):
            yield Columns(dict(zip(inputs.column_names, map(_column, inputs.columns), strict=True)))


def _column(cells: arrays.Cells) -> Column:
    if cells.type != pa.string():
        return arrays.to_floats(cells)
    codes, values = arrays.encoded(cells)
    return Categories(codes, values.to_pylist())
