"""What a version has been asked, counted so that drift shows."""

from collections.abc import Sequence

import numpy as np

from lunecut.features.schema import Feature
from lunecut.records import Floats, Integers

FEW_ROWS = 16
PENDING_REQUESTS = 128


class Traffic:
    def __init__(self, features: Sequence[Feature], outcomes: int) -> None:
        # An unseen category is coded below 0, so it is out of range like any number.
        self.lows = np.array([feature.low if feature.kind == "numeric" else 0.0 for feature in features])
        self.highs = np.array([feature.high if feature.kind == "numeric" else np.inf for feature in features])
        self.counts = np.zeros(outcomes + 2 * len(features), np.int64)
        self.claimed, self.missing, self.outside = np.split(self.counts, [outcomes, outcomes + len(features)])
        self.pending: list[tuple[Floats, Integers]] = []

    def add(self, raw: Floats, steps: Integers) -> None:
        """Small requests are counted together later, which costs each of them far less."""
        if len(steps) > FEW_ROWS:
            self._count(np.asarray(raw), steps)
            return
        self.pending.append((np.array(raw), steps))  # a view would keep the whole request alive
        if len(self.pending) >= PENDING_REQUESTS:
            self.settle()

    def settle(self) -> None:
        """Bring the counts up to date."""
        if self.pending:
            raws, steps = zip(*self.pending, strict=True)
            self.pending = []
            self._count(np.concatenate(raws), np.concatenate(steps))

    def _count(self, raw: Floats, steps: Integers) -> None:
        self.claimed += np.bincount(steps, minlength=len(self.claimed))
        usual = raw >= self.lows
        usual &= raw <= self.highs
        if not usual.all():
            rows, features = np.divmod(np.flatnonzero(~usual), len(self.lows))
            gaps = np.isnan(raw[rows, features])
            self.missing += np.bincount(features[gaps], minlength=len(self.lows))
            self.outside += np.bincount(features[~gaps], minlength=len(self.lows))
