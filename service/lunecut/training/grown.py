"""A list as either strategy leaves it, before it is counted and calibrated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lunecut.features.schema import Feature
from lunecut.features.terms import Encoder, Term
from lunecut.records import Floats, Integers

BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class Grown:
    terms: list[Term]
    weights: Floats
    """(steps, terms)"""
    biases: Floats
    labels: Integers
    """One for each step, and then the default's."""
    spreads: Floats | None = None
    """The standard deviation of each step's margin, if the terms are not standardised."""

    def margins(self, features: Sequence[Feature], raw: Floats) -> Iterator[Floats]:
        """(steps, rows) margins, a block of rows at a time."""
        encoder = Encoder(features, self.terms)
        height = BLOCK_CELLS // max(*self.weights.shape, 1) + 64
        for start in range(0, len(raw), height):
            with np.errstate(over="ignore", invalid="ignore"):
                margins = self.weights @ encoder.encode(raw[start : start + height]).T + self.biases[:, None]
            yield margins
