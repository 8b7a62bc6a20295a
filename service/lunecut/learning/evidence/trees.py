"""The trees member: gradient boosting for each fold, stopped where the held-out rows stop gaining.

It sees a wide input through the linear member's scores for it, which are held out too.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, softmax

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers, Mask
from lunecut.learning.evidence import tree_growth
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.linear import base_scores, for_each_class
from lunecut.learning.evidence.noise import common_rate, log_chances
from lunecut.learning.evidence.rows import FINE_FOLDS, FOLDS, FoldedRows
from lunecut.learning.evidence.tree_growth import BINS, LEAVES, Bytes

NOISE_SHARE = 0.8  # of the errors among the linear member's surest rows are taken for wrong labels, and not learned
BATCH = 10  # trees between two looks at the held-out loss
PATIENCE = 2  # batches without gain, since one may fail by chance
LEAST_GAIN = 0.001  # of the held-out loss in a batch, short of which more trees change no ranking
MAX_BATCHES = 40  # bounds the time where the loss never stops falling
MAX_WORK = 6e7  # trees × rows × classes in a fold: a few seconds in all
SEARCHED_SHARE, MAX_SEARCHED = 0.8, 16_384  # more rows would seldom choose another split
SYMMETRIC_SHARE = 0.6  # the two shapes err differently, and a mix beat either on business tables
COLUMN_SHARE, MAX_TRIED = 0.45, 24  # of the columns, for each tree: quicker, and the trees differ more
FOCUS = 0.8  # a column's chance follows its gains to this power, which keeps idle columns from being fitted
LINEAR_SHARE = 0.1  # of the trees may cut the linear member's scores. If all could, they would copy its faults
MAX_LINES = 4  # orders of a column's categories: one for each of the largest classes
MAX_SCORE_LINES = 16  # of the regression's scores that the trees may split on, for time
PRIOR_ROWS = 10  # a category of this many rows is trusted by half


class Trees:
    def __init__(self, inputs: Sequence[Input], rows: FoldedRows, linear: Singles, parts: list[Singles]) -> None:
        """`linear` and `parts` are the linear member's held-out scores."""
        self.inputs, self.base = inputs, base_scores(rows)
        self.orders = {each: _orders(each, rows) for each in inputs if each.common}
        self.counts = {each: _folds_with(each, rows) for each in inputs if each.wide and each.kind != "text"}
        """How common each category of a wide input is."""
        columns = self._columns(rows.raw, linear, parts)
        self.owners = np.array([owner for owner, _, _ in columns])
        """Each column's input, or len(inputs) for the linear scores."""
        self.edges = [_edges(values) for _, _, values in columns]
        self.gains = np.zeros((FOLDS, len(columns), BINS), np.float32)
        """(folds, columns, BINS): what the cuts above each bin gained. Bin 0 holds the missing cells."""
        self.trees: list[list[tuple[Integers, Singles]]] = []
        noise = NOISE_SHARE * common_rate(log_chances(for_each_class(linear)), rows.codes, rows.weights)
        floor = noise / (len(rows.classes) - 1)
        self.held_out = self._boost(self._binned(columns), np.array([flag for _, flag, _ in columns]), rows, floor)

    def scores(self, raw: Floats, linear: Singles, parts: list[Singles], folds: Integers | None = None) -> Singles:
        """The mean of the folds' models, or with `folds` each row's own."""
        bins, scores = self._binned(self._columns(raw, linear, parts)), np.zeros_like(linear, order="C")
        for fold, batches in enumerate(self.trees):
            rows = slice(None) if folds is None else folds == fold
            own_bins, own = np.ascontiguousarray(bins[:, rows]), np.ascontiguousarray(scores[:, rows])
            for nodes, leaves in batches:
                tree_growth.apply(own_bins, nodes, leaves, own)
            scores[:, rows] = own
        return scores / np.float32(FOLDS if folds is None else 1) + self.base

    def relevance(self) -> Floats:
        """What each input gained, as a multiple of the mean.

        A geometric mean over the folds, so that a column which only fits a few rows' labels by chance gains little.
        """
        by_fold = np.array([np.bincount(self.owners, own, len(self.inputs) + 1)[:-1] for own in self.gains.sum(axis=2)])
        gains = np.exp(np.log(by_fold + 1e-3 * by_fold.mean() + 1e-9).mean(axis=0))
        return np.asarray(gains / gains.mean())

    def cuts(self, index: int) -> tuple[Floats, Singles]:
        """Where the input at this index, a number, could be cut, and what each cut gained."""
        column = int(np.argmax(self.owners == index))
        return self.edges[column], self.gains[:, column, 1 : len(self.edges[column]) + 1].sum(axis=0)

    def commonness(self, each: Input, raw: Floats) -> Floats:
        """The count of each row's category of this wide input, and at least 1."""
        return np.asarray(each.sparse(raw) @ self.counts[each]).clip(1)

    def _columns(self, raw: Floats, linear: Singles, parts: list[Singles]) -> list[tuple[int, bool, Floats]]:
        """For each column: its owner, whether a bin may be cut out alone, and its values."""
        columns, later_parts = [], iter(parts)
        for index, each in enumerate(self.inputs):
            if each.kind == "number":
                columns.append((index, False, each.cells(raw) if each.has_gaps else each.filled(raw)))
            elif each.common:
                slots = each.slots(raw)
                columns += [(index, each.common > 3, order[slots]) for order in self.orders[each]]
            if each in self.counts:
                columns.append((index, False, self.commonness(each, raw)))
            if each.wide:
                gaps = np.where(np.isnan(each.cells(raw)), np.nan, 0.0)
                columns += [(index, False, line + gaps) for line in next(later_parts)[:MAX_SCORE_LINES]]
        linear = log_softmax(linear, axis=0) if len(linear) > 1 else linear
        return columns + [(len(self.inputs), False, line) for line in linear[:MAX_SCORE_LINES]]

    def _binned(self, columns: list[tuple[int, bool, Floats]]) -> Bytes:
        bins = np.empty((len(columns), len(columns[0][2])), np.uint8)
        for line, edges, (_, _, values) in zip(bins, self.edges, columns, strict=True):
            line[:] = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))
        return bins

    def _boost(self, bins: Bytes, is_category: Mask, rows: FoldedRows, floor: float) -> Singles:
        rng, width, count = np.random.default_rng(0), len(self.base), len(rows)
        sizes, is_linear = np.array([len(edges) + 2 for edges in self.edges]), self.owners == len(self.inputs)
        boosters = [_Booster(bins, sizes, is_category, rows, fold, self.base, rng) for fold in range(FOLDS)]
        best, least, kept, failures = self.base.repeat(count, 1), np.inf, 0, 0
        for batch in range(int(np.clip(MAX_WORK / (BATCH * count * width), 2, MAX_BATCHES))):
            held_out = np.empty_like(best)
            for booster in boosters:
                held_out[:, booster.held] = booster.grow(is_linear, floor, rng)
            own = softmax(for_each_class(held_out), axis=0)[rows.codes, np.arange(count)]
            loss = -np.log((own + floor + 1e-9) / (1 + floor + 1e-9)) @ rows.weights
            failures = 0 if loss < least * (1 - LEAST_GAIN) else failures + 1
            if loss < least:
                best, least, kept = held_out, loss, batch + 1
                self.gains = np.array([booster.gains for booster in boosters])
            if failures == PATIENCE:
                break
        self.trees = [booster.batches[:kept] for booster in boosters]
        return best


class _Booster:
    """The trees of one fold. Its rows stand last, and are scored but not learned from."""

    def __init__(
        self,
        bins: Bytes,
        sizes: Integers,
        is_category: Mask,
        rows: FoldedRows,
        fold: int,
        base: Singles,
        rng: np.random.Generator,
    ) -> None:
        seen, self.held = rng.permutation(np.flatnonzero(rows.folds != fold)), np.flatnonzero(rows.folds == fold)
        order = np.append(seen, self.held)
        self.columns = bins.take(order, 1), sizes, is_category
        self.labels = rows.codes[order].astype(np.int32), rows.weights[seen].astype(np.float32)
        self.seen, self.scores = len(seen), base.repeat(len(order), 1)
        self.gains = np.zeros((len(bins), BINS), np.float32)
        self.batches: list[tuple[Integers, Singles]] = []

    def grow(self, is_linear: Mask, floor: float, rng: np.random.Generator) -> Singles:
        """Add a batch of trees, and give the scores of the fold's rows."""
        gains = self.gains.sum(axis=1) * ~is_linear
        pull = (gains + 1e-3 * gains.mean() + 1e-9) ** FOCUS
        chances = np.tile(pull / pull.sum() * min(COLUMN_SHARE * len(pull), MAX_TRIED), (BATCH, 1))
        if not self.batches:  # every column has its chance to show what it knows
            chances[:] = COLUMN_SHARE
        chances[:, is_linear] = rng.random((BATCH, is_linear.sum())) < LINEAR_SHARE
        symmetric, seed = rng.random(BATCH) < SYMMETRIC_SHARE, int(rng.integers(2**31))
        nodes, leaves = np.zeros((BATCH, LEAVES, 3), np.int32), np.zeros((BATCH, len(self.scores), LEAVES), np.float32)
        if self.seen:
            searched = min(int(np.ceil(SEARCHED_SHARE * self.seen)), MAX_SEARCHED)
            problem = *self.columns, *self.labels, searched, floor, self.scores
            tree_growth.grow(*problem, chances.astype(np.float32), symmetric, seed, nodes, leaves, self.gains)
            self.batches.append((nodes, leaves))
        return self.scores[:, self.seen :]


def _orders(each: Input, rows: FoldedRows) -> Floats:
    """(lines, slots): the share of a class in each slot, so that a cut can part the slots that lean one way."""
    classes, slots = len(rows.classes), each.common + 2
    counts = np.bincount(rows.codes * slots + each.slots(rows.raw), rows.weights, classes * slots).reshape(classes, -1)
    shares = (counts + PRIOR_ROWS * rows.class_sizes()[:, None] / len(rows)) / (counts.sum(axis=0) + PRIOR_ROWS)
    lines = 1 if classes == 2 or each.common <= 2 else MAX_LINES
    return np.argsort(np.argsort(shares[:lines], stable=True), stable=True).astype(np.float64)


def _folds_with(each: Input, rows: FoldedRows) -> Floats:
    """In how many fine folds each category occurs. A count of rows would give away a class that was oversampled."""
    places, categories = each.sparse(rows.raw).nonzero()
    pairs = np.unique(categories.astype(np.intp) * FINE_FOLDS + rows.fine_folds[places])
    return np.bincount(pairs // FINE_FOLDS, minlength=each.wide).astype(np.float64)


def _edges(values: Floats) -> Floats:
    """Between bins of about equal size. Bins that ties leave over are spread over the distinct values."""
    ordered = np.sort(values[~np.isnan(values)]).astype(np.float64)
    distinct = ordered[np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))[: len(ordered)]]
    below = np.arange(len(distinct) - 1)
    if len(distinct) >= BINS:
        below = np.unique(np.searchsorted(distinct, ordered[np.arange(1, BINS - 1) * len(ordered) // (BINS - 1)]))
        below = np.union1d(below, np.linspace(0, len(distinct) - 1, BINS - len(below)).astype(np.intp)[1:-1])
        below = below[below < len(distinct) - 1]
    return distinct[below] / 2 + distinct[below + 1] / 2
