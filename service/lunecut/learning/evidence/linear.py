"""The linear member: a logistic regression on the basis, with a weight for every category and word.

The models of all the folds are fitted side by side. Scores are (width, rows): the log odds of the second class if
there are two, and otherwise one line for each class.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, hstack

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.learning.evidence.basis import Basis, encode, quantile_knots
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.rows import FOLDS, FoldedRows

RAMPS = 6  # the trees find sharper turns
MAX_RAMPS = 384  # of all columns together, which bounds an iteration's time
# Expected sizes in log odds. They suit noisy tables: where classes part cleanly, the other members lead anyway.
STRAIGHT, BEND, CATEGORY = 0.4, 0.6, 0.35
FIRST_VARIANCES = {"category": 0.2, "text": 30.0}  # mid-range on public tables; each round can move them fivefold
ROUNDS, ITERATIONS = 5, 6  # the held-out loss is flat after that
MAX_MOVE = 8.0  # log odds in one iteration, since Newton's step overshoots where the loss is flat
BIAS_SIZE = 10.0  # so large that the penalty leaves the bias alone


class Linear:
    def __init__(self, inputs: Sequence[Input], rows: FoldedRows) -> None:
        ramps = int(np.clip(MAX_RAMPS // len(inputs), 1, RAMPS))
        self.bases = [Basis(each, _knots(each, rows.raw, ramps)) for each in inputs if not each.wide]
        self.bases += [Basis(Input(each.feature, "text", has_gaps=True), np.empty(0)) for each in _gapped(inputs)]
        self.wide = [each for each in inputs if each.wide]
        encoded = encode(self.bases, rows.raw)
        self.roots = [
            basis.prior(columns, STRAIGHT, BEND, CATEGORY).T.astype(np.float32)
            for basis, columns in zip(self.bases, encoded, strict=True)
        ]
        dense = self._scaled(encoded, len(rows))
        del encoded
        self.centre = dense.mean(axis=1, keepdims=True)
        self.centre[-1] = 0
        dense -= self.centre
        # Uncorrelated, so that a diagonal preconditioner serves.
        self.axes = np.linalg.eigh((dense @ dense.T).astype(np.float64))[1].astype(np.float32)
        dense = self.axes.T @ dense
        sparse = [each.sparse(rows.raw) for each in self.wide]
        self.ends = np.cumsum([len(dense), *(each.wide for each in self.wide)])
        self.weights = self._fitted(dense, sparse, rows)
        """(columns, width, folds)"""

    def scores(self, raw: Floats, folds: Integers) -> tuple[Singles, list[Singles]]:
        """Each row's scores by the model that left its fold out, and what each wide input adds to them."""
        dense = self._scaled(encode(self.bases, raw), len(raw)) - self.centre
        weights = np.tensordot(self.axes, self.weights[: self.ends[0]], 1)
        scores = np.empty((self.weights.shape[1], len(raw)), np.float32)
        for fold in range(FOLDS):
            scores[:, folds == fold] = weights[:, :, fold].T @ dense[:, folds == fold]
        parts = self.wide_scores(raw, folds)
        return scores + sum(parts), parts

    def wide_scores(self, raw: Floats, folds: Integers) -> list[Singles]:
        return self._parts([each.sparse(raw) for each in self.wide], self.weights, folds)

    def wide_weights(self) -> list[Singles]:
        """(categories or words, width) for each wide input: the mean of the folds' models."""
        return np.split(self.weights.mean(axis=2), self.ends)[1:-1]

    def _scaled(self, encoded: list[Singles], count: int) -> Singles:
        """In units in which every weight has a standard normal prior. The last line stands for the bias."""
        lines = [root @ columns for root, columns in zip(self.roots, encoded, strict=True)]
        return np.vstack([*lines, np.full((1, count), BIAS_SIZE, np.float32)])

    def _parts(self, sparse: list[csr_array], weights: Singles, folds: Integers) -> list[Singles]:
        parts = []
        for counts, own in zip(sparse, np.split(weights, self.ends)[1:-1], strict=True):
            by_fold = csr_array(
                (counts.data, counts.indices + len(own) * np.repeat(folds, np.diff(counts.indptr)), counts.indptr),
                shape=(len(folds), FOLDS * len(own)),
            )
            parts.append((by_fold @ own.transpose(2, 0, 1).reshape(FOLDS * len(own), -1)).T)
        return parts

    def _fitted(self, dense: Singles, sparse: list[csr_array], rows: FoldedRows) -> Singles:
        """Between rounds, each wide input's variance moves the way that its held-out scores ask to be stretched."""
        problem = _Problem(dense, sparse, rows)
        variances = [np.ones(len(dense)), *map(_first_variances, self.wide, sparse)]
        for _ in range(ROUNDS if sparse else 2):
            problem.descend(np.reciprocal(np.concatenate(variances), dtype=np.float32)[:, None, None])
            chances = _chances(problem.scores[:, rows.folds, np.arange(len(rows))])
            for variance, part in zip(variances[1:], self._parts(sparse, problem.weights, rows.folds), strict=True):
                part -= part.mean(axis=1, keepdims=True)
                pull = ((problem.targets[:, 0] - chances) * part).sum(axis=0) @ rows.weights
                stretch = pull / (_curvature(chances, part) @ rows.weights + 1)
                variance *= np.exp(np.clip(2 * stretch, -1.6, 1.4))
        return problem.weights


class _Problem:
    """Penalised log loss of all folds at once, by conjugate gradients. Scores are (width, folds, rows)."""

    def __init__(self, dense: Singles, sparse: list[csr_array], rows: FoldedRows) -> None:
        classes = np.arange(len(rows.classes))
        self.targets = (rows.codes == classes[len(classes) == 2 :, None]).astype(np.float32)[:, None]
        self.seen = ((rows.folds != np.arange(FOLDS)[:, None]) * rows.weights).astype(np.float32)
        self.dense, self.sparse = dense, hstack([csr_array((len(rows), 0), dtype=np.float32), *sparse], format="csr")
        self.weights = np.zeros((len(dense) + self.sparse.shape[1], len(self.targets), FOLDS), np.float32)
        self.weights[: len(dense)] = np.multiply.outer(dense.mean(axis=1) / BIAS_SIZE**2, base_scores(rows))
        self.scores = self._forward(self.weights)

    def descend(self, penalties: Singles) -> None:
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

    def _forward(self, weights: Singles) -> Singles:
        flat = weights.reshape(len(weights), -1)
        scores = flat[: len(self.dense)].T @ self.dense
        if self.sparse.shape[1]:
            scores += (self.sparse @ flat[len(self.dense) :]).T
        return scores.reshape(*weights.shape[1:], -1)

    def _back(self, by_score: Singles, dense: Singles, sparse: csr_array) -> Singles:
        flat = by_score.reshape(-1, by_score.shape[-1]).T
        return np.vstack([dense @ flat, sparse.T @ flat] if sparse.shape[1] else [dense @ flat]).reshape(
            self.weights.shape
        )


def base_scores(rows: FoldedRows) -> Singles:
    """(width, 1): what the sizes of the classes alone say."""
    logs = np.log(rows.class_sizes() + 0.5, dtype=np.float32)[:, None]
    return np.asarray(logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean())


def for_each_class(scores: Singles) -> Singles:
    """(classes, rows)"""
    return np.vstack([-scores / 2, scores / 2]) if len(scores) == 1 else scores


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


def _knots(each: Input, raw: Floats, ramps: int) -> Floats:
    return quantile_knots(np.sort(each.filled(raw)), ramps) if each.kind == "number" else np.empty(0)


def _gapped(inputs: Sequence[Input]) -> list[Input]:
    return [each for each in inputs if each.wide and each.has_gaps]


def _first_variances(each: Input, counts: csr_array) -> Floats:
    """A rare word may weigh more, as under TF-IDF."""
    variances = np.full(each.wide, FIRST_VARIANCES[each.kind])
    if each.kind == "text" and counts.nnz:
        rows = np.bincount(counts.indices, minlength=each.wide)
        rarities = np.log((1 + counts.shape[0]) / (1 + rows)) + 1
        variances *= (rarities / np.average(rarities, weights=rows)) ** 2
    return variances
