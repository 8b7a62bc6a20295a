"""The linear member: a logistic regression on the basis, with a weight for every category and cross.

It starts from what the texts member says of rows that it did not see, and learns what that leaves.

The models of all the folds are fitted side by side. Scores are (width, rows): the log odds of the second class if
there are two, and otherwise one line for each class.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.sparse import csr_array, hstack

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.data.rows.splits import FOLDS
from lunecut.learning.evidence.basis import Basis, quantile_knots
from lunecut.learning.evidence.blend import blend_of, for_each_class
from lunecut.learning.evidence.crosses import Cross, crosses_of
from lunecut.learning.evidence.inputs import MAX_COLUMNS, Input
from lunecut.learning.evidence.rows import LEADING_CLASSES, FoldedRows
from lunecut.learning.evidence.texts import TextModel
from lunecut.learning.evidence.tree_growth import MAX_MOVE

RAMPS = 6  # the trees find sharper turns
EFFECT = 0.45  # the log odds expected of a column. It suits noisy tables: on clean ones the other members lead anyway
ITERATIONS = 6  # of a round, and the most rounds, which only a very wide column needs
LEAST_GAIN = 1e-4  # nats for each row, short of which a fit has converged
BIAS_SIZE = 10.0  # so large that the penalty leaves the bias alone


class Linear:
    def __init__(self, inputs: Sequence[Input], rows: FoldedRows, count: int) -> None:
        """It learns from the first `count` rows. The texts member, which is quicker, takes as many as it can."""
        self.texts = {each: TextModel(each, rows) for each in inputs if each.kind == "text"}
        rows = rows[:count]
        ramps = int(np.clip(MAX_COLUMNS // len(inputs), 1, RAMPS))
        self.bases = [_basis(each, rows.raw, ramps) for each in inputs if not each.wide or each.has_gaps]
        self.roots = [
            basis.prior(basis.encode(rows.raw), EFFECT, EFFECT, EFFECT).T.astype(np.float32) for basis in self.bases
        ]
        dense = self._scaled(rows.raw)
        self.centre = dense.mean(axis=1, keepdims=True)
        self.centre[-1] = 0
        dense -= self.centre
        # Uncorrelated, so that a diagonal preconditioner serves.
        self.axes = np.linalg.eigh((dense @ dense.T).astype(np.float64))[1].astype(np.float32)
        self.dense, self.sparse = self._fitted(inputs, self.axes.T @ dense, rows)
        """The (columns, width, folds) weights of the basis, and those of each wide category and each cross."""

    def scores(self, raw: Floats, folds: Integers | None) -> list[Singles]:
        """Each row's scores in parts: that of the basis, that of any wide categories and crosses, and each text's.

        They are by the model that left the row's fold out, or without `folds` by the mean of the models.
        """
        dense = _scores((self._scaled(raw) - self.centre).T, np.tensordot(self.axes, self.dense, 1), folds)
        sparse = [self.scores_of(each, raw, folds) for each in self.sparse]
        texts = [text.scores(raw, folds) for text in self.texts.values()]
        return [dense, *([reduce(np.add, sparse)] if sparse else []), *texts]

    def scores_of(self, each: Input | Cross, raw: Floats, folds: Integers | None) -> Singles:
        """Of a wide input, text or not, or of a cross."""
        if isinstance(each, Input) and each in self.texts:
            return self.texts[each].scores(raw, folds)
        return _scores(each.sparse(raw), self.sparse[each], folds)

    def weights_of(self, each: Input) -> Singles:
        """(categories or words, width) of a wide input: the mean of the folds' models."""
        return self.texts[each].weights if each in self.texts else self.sparse[each].mean(axis=2)

    def _scaled(self, raw: Floats) -> Singles:
        """In units in which every weight has a standard normal prior. The last line stands for the bias."""
        lines = [root @ basis.encode(raw) for root, basis in zip(self.roots, self.bases, strict=True)]
        return np.vstack([*lines, np.full((1, len(raw)), BIAS_SIZE, np.float32)])

    def _fitted(
        self, inputs: Sequence[Input], dense: Singles, rows: FoldedRows
    ) -> tuple[Singles, dict[Input | Cross, Singles]]:
        """First the columns alone, and then with the crosses that explain what those leave."""
        start, offsets = self._start(rows)
        wide = [each for each in inputs if each.wide and each.kind != "text"]
        if not self.bases and not wide:
            return np.multiply.outer(dense.mean(axis=1) / BIAS_SIZE**2, start).repeat(FOLDS, 2), {}
        problem = _Problem(dense, rows, start, offsets)
        problem.extend([each.sparse(rows.raw) for each in wide], [np.full(each.wide, EFFECT**2) for each in wide])
        if crosses := crosses_of(inputs, rows, *problem.held_out_slopes()):
            variances = [np.full(len(each.keys), each.variance) for each in crosses]
            problem.extend([each.sparse(rows.raw) for each in crosses], variances)
        weights, *sparse = problem.by_block()
        return weights, dict(zip([*wide, *crosses], sparse, strict=True))

    def _start(self, rows: FoldedRows) -> tuple[Singles, Singles]:
        """The (width, 1) biases and the (width, rows) scores of the texts, which this brings to log odds."""
        if not self.texts:
            return base_scores(rows), np.zeros((1, 1), np.float32)
        texts = list(self.texts.values())
        sources = np.array([text.scores(rows.raw, rows.folds) for text in texts])
        whole = np.array([for_each_class(own + text.biases) for own, text in zip(sources, texts, strict=True)])
        weights = blend_of(whole, rows.codes, rows.weights).weights.astype(np.float32)
        for text, weight in zip(texts, weights.tolist(), strict=True):
            text.stretch(weight)
        return reduce(np.add, [text.biases for text in texts]), np.tensordot(weights, sources, 1)


class _Problem:
    """Penalised log loss of all folds at once, by conjugate gradients. Scores are (width, folds, rows)."""

    def __init__(self, dense: Singles, rows: FoldedRows, biases: Singles, offsets: Singles) -> None:
        classes = np.arange(len(rows.classes))
        self.rows, self.targets = rows, (rows.codes == classes[len(classes) == 2 :, None]).astype(np.float32)[:, None]
        self.seen = ((rows.folds != np.arange(FOLDS)[:, None]) * rows.weights).astype(np.float32)
        self.dense, self.sparse = dense, csr_array((len(rows), 0), dtype=np.float32)
        self.variances: list[Floats] = [np.ones(len(dense))]
        """Of the weights: the dense ones, and then each block of sparse ones."""
        self.blocks: list[csr_array] = []
        self.weights = np.zeros((len(dense), len(self.targets), FOLDS), np.float32)
        self.weights[:] = np.multiply.outer(dense.mean(axis=1) / BIAS_SIZE**2, biases)
        self.scores = self._forward(self.weights) + offsets[:, None]

    def extend(self, blocks: list[csr_array], variances: list[Floats]) -> None:
        """Add sparse columns, and fit until neither the weights nor the blocks' variances have more to gain."""
        self.blocks += blocks
        self.variances += variances
        self.sparse = hstack([self.sparse, *blocks], format="csr")
        self.weights = np.pad(self.weights, [(0, sum(map(len, variances))), (0, 0), (0, 0)])
        for _ in range(ITERATIONS):
            gain = self.descend(np.reciprocal(np.concatenate(self.variances), dtype=np.float32)[:, None, None])
            if gain + self._rescale() < LEAST_GAIN * len(self.rows):
                break

    def by_block(self) -> list[Singles]:
        return np.split(self.weights, np.cumsum([len(each) for each in self.variances[:-1]], dtype=np.intp))

    def held_out_slopes(self) -> tuple[Singles, Singles]:
        """(lines, rows): what the largest classes' held-out chances miss by, and the variance of that."""
        chances, weights = self._held_out()[:LEADING_CLASSES], self.rows.weights.astype(np.float32)
        return (self.targets[:LEADING_CLASSES, 0] - chances) * weights, chances * (1 - chances) * weights

    def _held_out(self) -> Singles:
        return _chances(self.scores[:, self.rows.folds, np.arange(len(self.rows))])

    def _rescale(self) -> float:
        """Move each block's variance the way that its held-out scores ask to be stretched, and say what that gains."""
        chances, rows, gain = self._held_out(), self.rows, 0.0
        for variance, counts, own in zip(self.variances[1:], self.blocks, self.by_block()[1:], strict=True):
            part = _scores(counts, own, rows.folds)
            part -= part.mean(axis=1, keepdims=True)
            pull = ((self.targets[:, 0] - chances) * part).sum(axis=0) @ rows.weights
            stretch = np.clip(pull / (_curvature(chances, part) @ rows.weights + 1), -1, 1)
            variance *= np.exp(2 * stretch)
            gain += pull * stretch / 2
        return float(gain)

    def descend(self, penalties: Singles) -> float:
        """Gives the nats that a fold gained in the last iteration."""
        chances = _chances(self.scores)
        steps = 1 / (self._back(chances * (1 - chances) * self.seen, self.dense**2, self.sparse.power(2)) + penalties)
        way, last, last_size = np.zeros_like(self.weights), np.zeros_like(self.weights), np.ones(FOLDS, np.float32)
        for _ in range(ITERATIONS):
            pull = self._back((self.targets - chances) * self.seen, self.dense, self.sparse) - penalties * self.weights
            turned = pull * steps
            size = _dots(pull, turned).clip(1e-20)
            way *= ((size - _dots(pull, last)) / last_size).clip(0)
            way += turned
            last, last_size = turned, size
            moves = self._forward(way)
            curvature = (_curvature(chances, moves) * self.seen).sum(axis=1) + _dots(way * penalties, way)
            most = MAX_MOVE / (np.abs(moves).max(axis=(0, 2)) + np.float32(1e-9))
            length = (_dots(pull, way) / (curvature + np.float32(1e-20))).clip(-most, most)
            self.weights += length * way
            self.scores += length[:, None] * moves
            chances = _chances(self.scores)
        return float(np.mean(length * _dots(pull, way)) / 2)

    def _forward(self, weights: Singles) -> Singles:
        flat = weights.reshape(len(weights), -1)
        scores = flat[: len(self.dense)].T @ self.dense
        if self.sparse.shape[1]:
            scores += (self.sparse @ flat[len(self.dense) :]).T
        return scores.reshape(*weights.shape[1:], -1)

    def _back(self, by_score: Singles, dense: Singles, sparse: csr_array) -> Singles:
        flat = by_score.reshape(-1, by_score.shape[-1]).T
        by_weight = np.vstack([dense @ flat, sparse.T @ flat]) if sparse.shape[1] else dense @ flat
        return np.reshape(by_weight, self.weights.shape)


def base_scores(rows: FoldedRows) -> Singles:
    """(width, 1): what the sizes of the classes alone say."""
    logs = np.log(rows.class_sizes() + 0.5, dtype=np.float32)[:, None]
    return np.asarray(logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean())


def _scores(columns: Singles | csr_array, weights: Singles, folds: Integers | None) -> Singles:
    """(width, rows), from (rows, columns) and the (columns, width, folds) weights."""
    if folds is None:
        return np.asarray(columns @ weights.mean(axis=2)).T
    scores = np.empty((weights.shape[1], len(folds)), np.float32)
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds == fold)
        scores[:, rows] = (columns[rows] @ weights[:, :, fold]).T
    return scores


def _chances(scores: Singles) -> Singles:
    if len(scores) == 1:
        return np.asarray(1 / (1 + np.exp(-scores.clip(-30, 30))))
    chances: Singles = np.exp((scores - scores.max(axis=0)).clip(-30))
    chances /= chances.sum(axis=0)
    return chances


def _curvature(chances: Singles, moves: Singles) -> Singles:
    """Of each row's loss, along a move of its scores."""
    moved = chances * moves
    return np.asarray((moved * moves).sum(axis=0) - moved.sum(axis=0) ** 2).clip(0)


def _dots(first: Singles, second: Singles) -> Singles:
    """One for each fold."""
    return np.ones(first.size // FOLDS, np.float32) @ (first * second).reshape(-1, FOLDS)


def _basis(each: Input, raw: Floats, ramps: int) -> Basis:
    if each.kind == "number":
        return Basis(each, quantile_knots(np.sort(each.filled(raw)), ramps))
    return Basis(replace(each, common=0) if each.wide else each)  # of a wide input, only the flag for its gaps
