"""A labelled table becomes evidence: the one entry point of this package."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from lunecut.core.kernels import Singles, one_blas_thread
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.core.threads import in_threads
from lunecut.data.cells.schema import Feature
from lunecut.learning.evidence.inputs import inputs_of
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.noise import Noise
from lunecut.learning.evidence.rows import FoldedRows

BLOCK_CELLS = 2**22


class Evidence:
    """No seed plays a part, so editing and training find the same in the same table."""

    def __init__(
        self,
        features: Sequence[Feature],
        raw: Floats,
        codes: Integers,
        groups: Integers | None = None,
        weights: Floats | None = None,
        edited: Integers | None = None,
        progress: Progress = lambda share: None,
    ) -> None:
        """`edited` holds each row's class after an edit, or −1 if that removed it."""
        self.rows = FoldedRows.arranged(features, raw, codes, groups, weights, edited)
        inputs = inputs_of(features, self.rows.raw, self.rows.codes) if len(self.rows.classes) > 1 else []
        with one_blas_thread():
            self.members = Members(inputs, self.rows, progress) if inputs else None
        """None if there is one class, or no column varies."""

    @cached_property
    def noise(self) -> Noise | None:
        """None if the columns say too little of the labels to tell a wrong one."""
        if self.members is None:
            return None
        with one_blas_thread():
            noise = Noise.fitted(self.members.held_out, self.members.sample.codes, self.members.row_weights)
        return noise if noise.is_informative else None

    @cached_property
    def noise_rate(self) -> float:
        """The share of the labels that seem wrong."""
        if self.members is None or self.noise is None:
            return 0.0
        codes = self.members.sample.codes
        right = self.noise.posteriors(self.members.held_out, codes)[codes, np.arange(len(codes))]
        return float(np.average(1 - right, weights=self.members.row_weights))

    def held_out(self) -> Iterator[tuple[FoldedRows, Singles]]:
        """Every row, a block at a time, with the (classes, rows) log odds that the rows outside its fold give it."""
        members = self.members
        assert members is not None
        yield members.sample, members.held_out
        size = BLOCK_CELLS // (8 * len(self.rows.classes) + 8 * len(members.inputs))
        blocks = [self.rows[start : start + size] for start in range(len(members.sample), len(self.rows), size)]
        with one_blas_thread():
            yield from in_threads(lambda rows: (rows, members.scores(rows.raw, rows.folds, by_all_trees=False)), blocks)
