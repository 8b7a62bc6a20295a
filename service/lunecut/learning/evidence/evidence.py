"""A labelled table becomes evidence: the one entry point of this package."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from lunecut.core.kernels import Singles, one_blas_thread
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.core.threads import in_threads
from lunecut.data.cells.feature import Feature
from lunecut.data.rows.splits import content_keys
from lunecut.learning.evidence.inputs import inputs_of
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.noise import Noise, noise_rates
from lunecut.learning.evidence.repeats import Repeats
from lunecut.learning.evidence.rows import FoldedRows, as_columns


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
        self.features, self.cases = features, self.rows
        """The cases are the rows, or what they stand for if their weights are counts."""
        if weights is not None and groups is None:
            self.cases = self.rows.counted(features, weights[self.rows.places])
        inputs = inputs_of(features, self.cases.raw, self.cases.codes) if len(self.rows.classes) > 1 else []
        with one_blas_thread():
            self.members = Members(inputs, self.cases, progress) if inputs else None
        """None if there is one class, or no column varies."""

    @cached_property
    def _rates(self) -> Floats:
        assert self.members is not None
        return noise_rates(self.members.held_out, self.members.sample.codes, self.members.row_weights)

    @cached_property
    def judges(self) -> Members | None:
        """The members as editing hears them: blended for the rates of wrong labels that they point to."""
        with one_blas_thread():
            return self.members and self.members.given(self._rates)

    @cached_property
    def noise(self) -> Noise | None:
        """None if the columns say too little of the labels to tell a wrong one."""
        if (judges := self.judges) is None:
            return None
        with one_blas_thread():
            noise = Noise.fitted(judges.held_out, judges.sample.codes, judges.row_weights, self._rates)
        return noise if noise.is_informative else None

    @cached_property
    def noise_rate(self) -> float:
        """The share of the labels that look wrong."""
        if self.judges is None or self.noise is None:
            return 0.0
        codes = self.judges.sample.codes
        right = self.noise.posteriors(self.judges.held_out, codes)[codes, np.arange(len(codes))]
        return float(np.average(1 - right, weights=self.judges.row_weights))

    def probabilities(self, raw: Floats) -> Floats:
        """(classes, rows): the best guess at the labels of fresh rows, some of which may repeat known ones."""
        assert self.members is not None
        fresh = content_keys(as_columns(self.features, raw))
        chances = self.members.blend.probabilities(self.members.scores(raw))
        return Repeats(self.features, self.members).recalled(fresh, chances)

    def held_out(self) -> Iterator[tuple[FoldedRows, Singles]]:
        """Every row, a block at a time, with the (classes, rows) log odds that the rows outside its fold give it."""
        members = self.judges
        assert members is not None
        size, done = len(members.sample), 0
        if self.cases is self.rows:
            yield members.sample, members.held_out
            done = size
        blocks = [self.rows[start : start + size] for start in range(done, len(self.rows), size)]
        yield from in_threads(lambda rows: (rows, members.scores(rows.raw, rows.folds, by_all_trees=False)), blocks)
