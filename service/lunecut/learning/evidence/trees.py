"""The trees member: gradient boosting for each fold, stopped where the held-out rows stop gaining.

Of a wide input it sees only the common categories, and how common each is. Scores that were fitted to the labels would
bring the held-out rows' labels in by way of the other rows, and the blend would trust the trees too much.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, softmax

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.rows.splits import FOLDS
from lunecut.learning.evidence import tree_growth
from lunecut.learning.evidence.blend import for_each_class
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.linear import LEAST_GAIN, base_scores
from lunecut.learning.evidence.rows import FINE_FOLDS, LEADING_CLASSES, FoldedRows
from lunecut.learning.evidence.tree_growth import BINS, LEAVES, Bytes

BATCH = 10  # trees between two looks at the held-out loss
MAX_BATCHES = 40  # bounds the time where the loss never stops falling
MAX_WORK = 6e7  # trees × rows × classes in a fold: a few seconds in all
MAX_SEARCHED = 16_384  # more rows would seldom choose another split
MAX_TRIED = 24  # columns at a level of a tree, which bounds the time on a wide table
LINEAR_CHANCE = 0.05  # that a level tries a linear score. If all did, the trees would copy that member's faults


class Trees:
    def __init__(self, inputs: Sequence[Input], rows: FoldedRows, linear: Singles) -> None:
        """`linear` is the linear member's held-out scores without the wide inputs. They allow oblique cuts."""
        self.inputs, self.base = inputs, base_scores(rows)
        self.orders = {each: _orders(each, rows) for each in inputs if each.common}
        self.counts = {each: _folds_with(each, rows) for each in inputs if each.wide and each.kind != "text"}
        """How common each category of a wide input is."""
        columns = self._columns(rows.raw, linear)
        self.owners = np.array([owner for owner, _, _ in columns])
        """Each column's input, or len(inputs) for the linear scores."""
        self.edges = [_edges(values) for _, _, values in columns]
        self.gains = np.zeros((FOLDS, len(columns)), np.float32)
        """What the cuts of each column gained."""
        self.trees: list[tuple[Integers, Singles]] = []
        self.held_out = self._boost(self._binned(columns), np.array([flag for _, flag, _ in columns]), rows)

    def scores(self, raw: Floats, linear: Singles, folds: Integers | None = None) -> Singles:
        """The mean of the folds' models, or with `folds` each row's own."""
        bins, scores = self._binned(self._columns(raw, linear)), np.zeros((len(self.base), len(raw)), np.float32)
        for fold, (nodes, leaves) in enumerate(self.trees):
            rows = slice(None) if folds is None else folds == fold
            own_bins, own = np.ascontiguousarray(bins[:, rows]), np.ascontiguousarray(scores[:, rows])
            tree_growth.apply(own_bins, nodes, leaves, own)
            scores[:, rows] = own
        return scores / np.float32(FOLDS if folds is None else 1) + self.base

    def relevance(self) -> Floats:
        """What each input gained, as a multiple of the mean.

        A geometric mean over the folds, so that a column which only fits a few rows' labels by chance gains little.
        """
        by_fold = np.array([np.bincount(self.owners, own, len(self.inputs) + 1)[:-1] for own in self.gains])
        gains = np.exp(np.log(by_fold + 1e-3 * by_fold.mean() + 1e-9).mean(axis=0))
        return np.asarray(gains / gains.mean())

    def commonness(self, each: Input, raw: Floats) -> Floats:
        """The count of each row's category of this wide input, and at least 1."""
        return np.asarray(each.sparse(raw) @ self.counts[each]).clip(1)

    def _columns(self, raw: Floats, linear: Singles) -> list[tuple[int, bool, Floats]]:
        """For each column: its owner, whether a bin may be cut out alone, and its values."""
        columns = []
        for index, each in enumerate(self.inputs):
            if each.kind == "number":
                columns.append((index, False, each.cells(raw) if each.has_gaps else each.filled(raw)))
            elif each.common:
                slots = each.slots(raw)
                columns += [(index, True, order[slots]) for order in self.orders[each]]
            elif each.has_gaps:
                columns.append((index, False, np.isnan(each.cells(raw)) * 1.0))
            if each in self.counts:
                columns.append((index, False, self.commonness(each, raw)))
        linear = log_softmax(linear, axis=0) if len(linear) > 1 else linear
        return columns + [(len(self.inputs), False, line) for line in linear[:LEADING_CLASSES]]

    def _binned(self, columns: list[tuple[int, bool, Floats]]) -> Bytes:
        """Bin 0 holds the missing cells."""
        bins = np.empty((len(columns), len(columns[0][2])), np.uint8)
        for line, edges, (_, _, values) in zip(bins, self.edges, columns, strict=True):
            line[:] = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))
        return bins

    def _boost(self, bins: Bytes, is_category: Mask, rows: FoldedRows) -> Singles:
        width, count = len(self.base), len(rows)
        if (self.owners == len(self.inputs)).all():  # a table of texts offers nothing to cut
            return self.base.repeat(count, 1)
        sizes = np.array([len(edges) + 2 for edges in self.edges])
        boosters = [_Booster(bins, sizes, is_category, rows, fold, self.base) for fold in range(FOLDS)]
        stages, losses, gains = [], [], []
        for _ in range(int(np.clip(MAX_WORK / (BATCH * count * width), 2, MAX_BATCHES))):
            held_out = np.empty((width, count), np.float32)
            for booster in boosters:
                held_out[:, booster.held] = booster.grow(self.owners == len(self.inputs))
            stages.append(held_out)
            losses.append(-log_softmax(for_each_class(held_out), axis=0)[rows.codes, np.arange(count)] @ rows.weights)
            gains.append([booster.gains.copy() for booster in boosters])
            if min(losses[-2:]) > min(losses[:-2], default=np.inf) - BATCH * LEAST_GAIN * count:
                break
        # Every place to stop counts by the likelihood of the held-out rows there, so that no near tie decides.
        stops = softmax(-np.array(losses)).astype(np.float32)
        shares = stops[::-1].cumsum()[::-1].repeat(BATCH)[:, None, None]
        self.gains = np.tensordot(stops, np.array(gains), 1)
        self.trees = [(np.concatenate(each.nodes), np.concatenate(each.leaves) * shares) for each in boosters]
        return np.asarray(np.tensordot(stops, np.array(stages), 1))


class _Booster:
    """The trees of one fold. Its rows stand last, and are scored but not learned from."""

    def __init__(
        self, bins: Bytes, sizes: Integers, is_category: Mask, rows: FoldedRows, fold: int, base: Singles
    ) -> None:
        seen, self.held = np.flatnonzero(rows.folds != fold), np.flatnonzero(rows.folds == fold)
        order = np.append(seen, self.held)
        self.columns = bins.take(order, 1), sizes, is_category
        self.labels = rows.codes[order].astype(np.int32), rows.weights[seen].astype(np.float32)
        self.fold, self.seen, self.scores = fold, len(seen), base.repeat(len(order), 1)
        self.gains = np.zeros(len(bins), np.float32)
        self.nodes: list[Integers] = []
        self.leaves: list[Singles] = []

    def grow(self, is_linear: Mask) -> Singles:
        """Add a batch of trees, and give the scores of the fold's rows.

        A level tries half of the columns. After the first batch it draws them by their gains, which spares idle ones.
        """
        gains = self.gains * ~is_linear + 1e-9
        tried = min(len(gains) / 2, MAX_TRIED) if self.nodes else len(gains) / 2
        chances, seed = np.float32(tried) * gains / gains.sum(), FOLDS * len(self.nodes) + self.fold
        chances[is_linear] = LINEAR_CHANCE
        self.nodes.append(np.zeros((BATCH, LEAVES, 3), np.int32))
        self.leaves.append(np.zeros((BATCH, len(self.scores), LEAVES), np.float32))
        if self.seen:
            problem = *self.columns, *self.labels, min(self.seen, MAX_SEARCHED), self.scores
            tree_growth.grow(*problem, chances.clip(max=1), seed, self.nodes[-1], self.leaves[-1], self.gains)
        return self.scores[:, self.seen :]


def _orders(each: Input, rows: FoldedRows) -> Floats:
    """(lines, slots): the share of a class in each slot, so that a cut can part the slots that lean one way."""
    classes, slots = len(rows.classes), each.common + 2
    counts = np.bincount(rows.codes * slots + each.slots(rows.raw), rows.weights, classes * slots).reshape(classes, -1)
    shares = (counts + rows.class_sizes()[:, None] / len(rows)) / (counts.sum(axis=0) + 1)
    lines = 1 if classes == 2 or each.common <= 2 else LEADING_CLASSES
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
