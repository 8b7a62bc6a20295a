"""The members together: fitted to the leading rows, and blended on what they say of rows that they did not see."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from lunecut.core.kernels import Singles, one_blas_thread
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.learning.evidence.blend import blend_of, for_each_class
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.linear import Linear
from lunecut.learning.evidence.partition import Partition
from lunecut.learning.evidence.ridges import FEW_ROWS, REGION_ROWS, GaussianRidge, LaplaceRidge, LinearRidge
from lunecut.learning.evidence.rows import LEADING_CLASSES, MAX_ROWS, FoldedRows
from lunecut.learning.evidence.space import Space
from lunecut.learning.evidence.trees import Trees

MAX_CELLS = 2**20  # the sample's rows × classes, which bounds the memory
MAX_WIDE_CELLS = 2**26  # a rare category needs every row that it has, so the linear member takes more of them
KERNEL_GAIN = 0.015  # of the squared error in a trial, short of which a long table is not worth the kernels' time
REMOTE = 2, 6  # times the usual distance to a row's neighbours. A row on the edge of an even spread has the first
KNEE = 0.02  # a ridge's shares are linear below about this, so their logarithm means nothing there


class Members:
    """They learn from the labels as edited. The blend is fitted to those given, so that it holds on unedited rows."""

    def __init__(self, inputs: Sequence[Input], rows: FoldedRows, progress: Progress) -> None:
        classes = len(rows.classes)
        sample = rows[: int(np.clip(MAX_CELLS // classes, 2 * REGION_ROWS, MAX_ROWS))]
        wide_rows = MAX_WIDE_CELLS // (8 * len(inputs) + 40 * classes) if any(each.wide for each in inputs) else 0
        self.inputs, self.sample = inputs, sample
        self.row_weights: Floats = sample.weights * (rows.class_sizes() / sample.class_sizes())[sample.codes]
        """For the sample to stand for the table, in which its rare classes are rarer. They average 1."""
        self.row_weights /= self.row_weights.mean()

        self.linear = Linear(inputs, rows.as_edited(), max(len(sample), wide_rows))
        progress(0.2)
        linear = self.linear.scores(sample.raw, sample.folds)
        self.trees = Trees(inputs, sample.as_edited(), linear[0])
        self.space = Space(inputs, self.trees.relevance(), sample.raw)
        progress(0.7)
        sources = np.array([for_each_class(each) for each in (self.trees.held_out, *linear)])
        self.ridges: Ridges | None = None
        self.blend = blend_of(sources, sample.codes, self.row_weights)
        promise = self._promise_of_ridges(sources) if self.space.dimensions else 0.0
        # Up to two regions of rows they are cheap, and past that they fade out, so that no few rows switch anything.
        if self.space.dimensions and (share := max(promise, min(3 - len(sample) / REGION_ROWS, 1))):
            self.ridges = Ridges(self.space, sample.as_edited(), promise)
            sources = np.concatenate([sources, self.ridges.held_out])
            self.blend = self.blend.towards(blend_of(sources, sample.codes, self.row_weights), share)
        self.sources, self.held_out = sources, self.blend.scores(sources)
        """(classes, sample): the log odds of each row's true class, by members that did not see its fold."""

    def given(self, rates: Floats) -> Self:
        """Blended anew for these rates of wrong labels. A blend that expects too few prefers blurred members."""
        members = copy(self)
        members.blend = blend_of(self.sources, self.sample.codes, self.row_weights, rates)
        members.held_out = members.blend.scores(self.sources)
        if self.ridges and (remote := self.ridges.remoteness()).any():
            # A kernel knows nothing of a row that lies far out, which is where a wrong label is plainest.
            others = self.sources[: -len(self.ridges.held_out)]
            by_others = blend_of(others, self.sample.codes, self.row_weights, rates).scores(others)
            members.held_out += remote * (by_others - members.held_out)
        return members

    def scores(self, raw: Floats, folds: Integers | None = None, by_all_trees: bool = True) -> Singles:
        """(classes, rows) log odds of the true class. With `folds`, categories and words weigh as without a row's."""
        with one_blas_thread():
            linear = self.linear.scores(raw, folds)
            scores = self.trees.scores(raw, linear[0], None if by_all_trees else folds), *linear
            sources = [*map(for_each_class, scores), *(self.ridges.scores(raw) if self.ridges else [])]
            return self.blend.scores(np.array(sources))

    def chances(self) -> Singles:
        """(classes, sample): of the label that each row would be given, by members that did not see its fold."""
        return self.blend.probabilities(self.held_out)

    def _promise_of_ridges(self, sources: Singles) -> float:
        """From 0 to 1, by a trial in the region where the blend of the other sources is most in doubt."""
        sample, chances = self.sample, self.blend.probabilities(self.blend.scores(sources))
        if len(sample) <= REGION_ROWS:
            return 1.0
        targets = np.eye(len(sample.classes), dtype=np.float32)[sample.codes]
        misses, points = targets - chances.T, self.space.place(sample.raw)[1]
        rows = min(
            Partition.of(points, REGION_ROWS // 2).regions(points), key=lambda rows: np.square(chances[:, rows]).mean()
        )
        ridge = LaplaceRidge(
            points[rows], targets[rows], sample.weights[rows].astype(np.float32).clip(1e-3), sample.fine_folds[rows]
        )
        mixed = (2 * misses[rows] + targets[rows] - ridge.held_out) / 3
        gain = 1 - np.square(mixed).sum() / np.square(misses[rows]).sum()
        # With many classes the other members take so long that a smaller gain is worth the time.
        worth = KERNEL_GAIN * min(LEADING_CLASSES / len(chances), 1)
        return float(np.clip(gain / worth - 1, 0, 1))


class Ridges:
    """The three ridges. Each gives two sources: its shares, and about their logarithm, which parts small ones."""

    def __init__(self, space: Space, rows: FoldedRows, promise: float) -> None:
        """They get time in proportion to their `promise`, by the size of the regions."""
        self.space = space
        plain, ranked = space.place(rows.raw)
        self.centre, self.unit = plain.mean(axis=0), 1 / np.sqrt(plain.var(axis=0).sum() + np.float32(1e-12))
        plain = (plain - self.centre) * self.unit
        targets = np.eye(len(rows.classes), dtype=np.float32)[rows.codes]
        known = targets, rows.weights.astype(np.float32).clip(1e-3), rows.fine_folds
        self.laplace = LaplaceRidge(ranked, *known, max(int(REGION_ROWS * np.sqrt(promise)), 2 * FEW_ROWS))
        self.gaussian, self.linear = GaussianRidge(plain, *known), LinearRidge(plain, *known)
        self.held_out = _sources(self.laplace.held_out, self.gaussian.held_out, self.linear.held_out)

    def remoteness(self) -> Singles:
        """Of each row that they were fitted to: from 0, among others, to 1, far from all."""
        points = self.laplace.points
        gaps = np.sum([np.abs(points - points[near]).sum(axis=1) for near in self.laplace.neighbours.T], axis=0)
        return np.asarray(np.interp(gaps / (gaps.mean() + 1e-12), REMOTE, (0, 1)), np.float32)

    def scores(self, raw: Floats) -> list[Singles]:
        plain, ranked = self.space.place(raw)
        plain = (plain - self.centre) * self.unit
        return _sources(self.laplace.scores(ranked), self.gaussian.scores(plain), self.linear.scores(plain))


def _sources(*shares: Singles) -> list[Singles]:
    held = [each.T.clip(-1, 2) for each in shares]
    return [source for each in held for source in (4 * each, np.arcsinh(each / np.float32(KNEE)) / 2)]
