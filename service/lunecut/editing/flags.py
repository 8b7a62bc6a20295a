"""Flagged rows, as the passes of a rule or the user's decisions gather them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lunecut.records import Floats, Integers


@dataclass(frozen=True)
class Batch:
    """The rows flagged in one pass. The arrays are those of `Findings`."""

    rows: Integers
    suggested: Integers
    votes: NDArray[np.int32]
    neighbors: Integers


@dataclass
class Flags:
    suspicion: Floats
    likeliest: Integers
    batches: list[Batch] = field(default_factory=list)
    spared: set[int] = field(default_factory=set)
    noise_rate: float | None = None
    max_neighbors: int | None = None
    notes: list[str] = field(default_factory=list)
