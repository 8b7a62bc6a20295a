"""The space in which the literal vote builds its skeleton."""

import numpy as np

from lunecut.core.limits import available_bytes
from lunecut.core.records import Floats
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.errors import TooLarge
from lunecut.model.terms import Encoder, standard_terms

BLOCK_CELLS = 2**20
BYTES_PER_CELL = 40  # the points, and the copies that sorting them takes


def refuse_too_large(rows: int, dimensions: int) -> None:
    if (cells := rows * dimensions) > BLOCK_CELLS and cells * BYTES_PER_CELL > available_bytes():
        raise TooLarge(
            f"Editing {rows:,} rows in {dimensions:,} dimensions needs about "
            f"{cells * BYTES_PER_CELL / 1e9:,.1f} GB, more than is free. Use fewer rows or columns."
        )


def editing_points(columns: Columns, scale: bool = True) -> Floats:
    """(rows, dimensions): numbers with gaps filled by the median, categories one-hot, and flags for the gaps."""
    features = learn_features(columns)
    raw = raw_matrix(features, columns)
    terms = standard_terms(features, raw)
    if not terms:
        return np.zeros((len(columns), 1))
    refuse_too_large(len(columns), len(terms))
    if not scale:
        terms = [term.model_copy(update={"centre": 0.0, "scale": 1.0}) for term in terms]
    encoder = Encoder(features, terms)
    points = np.empty((len(columns), len(terms)))
    step = max(1, BLOCK_CELLS // len(terms))
    for start in range(0, len(points), step):
        points[start : start + step] = encoder.encode(raw[start : start + step])
    return points
