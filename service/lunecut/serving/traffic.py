"""What a version has been asked, counted so that drift shows."""

from functools import cached_property
from time import monotonic

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.model.drift import Binner, OddCells, Reference
from lunecut.model.walk import Walker
from lunecut.serving.drift import LEAST_WINDOW

FEW_ROWS = 16
PENDING_REQUESTS = 128
# Binning a row costs about as much as walking it, so only this many are binned: well under 1% of a core.
SAMPLED_A_SECOND, SAMPLED_AT_ONCE = 200, 5_000
LEAST_SAMPLE = 64  # fewer rows cost as much as these
BODY_CELLS = 2**15  # rows × classes of its first block, or binning would add a third to a router's time
BODY_SHARE = 1 / 16  # of a body that comes in several blocks


class Traffic:
    def __init__(self, walker: Walker, reference: Reference, labels: int, is_of_one_body: bool = False) -> None:
        self.is_of_one_body = is_of_one_body
        self.walker, self.reference, features = walker, reference, walker.model.features
        self.odd_cells = OddCells(features)
        self.has_texts = any(feature.kind == "text" for feature in features)
        bins = sum(len(histogram.shares) for histogram in reference.histograms)
        ends = np.cumsum([labels, 2 * len(features), bins + 2 * len(features) + 1])
        self.counts = np.zeros(ends[-1], np.int64)
        self.claimed, self.odd, self.binned = np.split(self.counts, ends[:-1])
        self.missing, self.outside = np.split(self.odd, 2)
        self.recent: list[Integers] = []
        """The last few thousand rows of `binned`, in stretches from the latest back."""
        self.pending: list[tuple[Floats, Integers]] = []
        self.sampled_until, self.sampled_share = -np.inf, 0.0

    @cached_property
    def binner(self) -> Binner:
        return Binner(self.walker, self.reference)

    @cached_property
    def reference_json(self) -> str:
        return self.reference.model_dump_json()

    def add(self, raw: Floats, codes: Integers) -> None:
        """`codes` index the version's labels. Small requests are counted together later, which costs each far less."""
        if len(codes) > FEW_ROWS:
            self._count(np.asarray(raw), codes)
            self._sample(raw)
            return
        if self.has_texts:  # each request has its own list of them, so these rows cannot be joined to others
            self._sample(raw)
        self.pending.append((np.array(raw), codes))  # a view would keep the whole request alive
        if len(self.pending) >= PENDING_REQUESTS:
            self.settle()

    def merge(self, counts: Integers) -> None:
        """Add what another process counted for this one."""
        self.counts += counts
        self._remember(counts[len(counts) - len(self.binned) :])

    def settle(self) -> None:
        """Bring the counts up to date."""
        if self.pending:
            raws, codes = zip(*self.pending, strict=True)
            self.pending = []
            self._count(raw := np.concatenate(raws), np.concatenate(codes))
            if not self.has_texts:
                self._sample(raw)

    def _sample(self, raw: Floats) -> None:
        if len(raw):
            (self._sample_body if self.is_of_one_body else self._sample_by_clock)(raw)

    def _sample_by_clock(self, raw: Floats) -> None:
        """Bin as many of the rows as the time since the last ones has earned."""
        now = monotonic()
        room = int(min((now - self.sampled_until) * SAMPLED_A_SECOND, SAMPLED_AT_ONCE))
        if room < LEAST_SAMPLE:
            return
        self.sampled_until = now - max(room - max(len(raw), LEAST_SAMPLE), 0) / SAMPLED_A_SECOND
        self.binned += (counts := self._bins_of(raw, room))
        self._remember(counts)

    def _sample_body(self, raw: Floats) -> None:
        """A file may be sorted, so every block gives the same share. The first gives more until there is a second."""
        share = min(min(SAMPLED_AT_ONCE, BODY_CELLS / len(self.walker.model.classes)) / len(raw), 1)
        if self.sampled_share:
            share = min(self.sampled_share, BODY_SHARE)
            self.binned[:] = (self.binned * (share / self.sampled_share)).round()
        self.binned += self._bins_of(raw, round(share * len(raw)))
        self.sampled_share = share

    def _bins_of(self, raw: Floats, most: int) -> Integers:
        chosen = raw if len(raw) <= most else raw[np.random.default_rng().choice(len(raw), most, replace=False)]
        return self.binner.counts(chosen)

    def _remember(self, counts: Integers) -> None:
        if self.recent and self.recent[0][-1] < LEAST_WINDOW:
            counts = counts + self.recent.pop(0)
        self.recent.insert(0, counts)
        while sum(stretch[-1] for stretch in self.recent[:-1]) >= SAMPLED_AT_ONCE:
            self.recent.pop()

    def _count(self, raw: Floats, codes: Integers) -> None:
        self.claimed += np.bincount(codes, minlength=len(self.claimed))
        self.odd += self.odd_cells.counts(raw)
