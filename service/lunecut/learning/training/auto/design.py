"""The columns that the steps weigh, in units in which every weight has a standard normal prior."""

from dataclasses import dataclass

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.learning.evidence.basis import Basis, quantile_knots
from lunecut.learning.evidence.members import Members
from lunecut.learning.training.auto.knots import curve_knots
from lunecut.learning.training.auto.lesson import Lesson

MAX_RAMPS, LEAST_RAMPS = 20, 3  # for the most and the least telling number, before idle knots are dropped
USUAL_RAMPS, USUAL_ROWS = 12, 8000  # a shorter table supports fewer bends
MAX_ALL_RAMPS = 400  # bounds a refit's time on a wide table
STRAIGHT, BEND, CATEGORY, WIDE = 1.0, 1.5, 0.7, 2.0  # expected sizes in log odds. The members have done the smoothing
RELEVANCE_POWER = 0.15  # low, since the trees' gains understate a smooth column
LOG_COUNT = 0.1  # log odds for each factor of e in a category's count: how common it is often tells by itself
PRIOR_ROWS = 4096  # enough to measure a spread


@dataclass(frozen=True)
class Piece:
    """One input's columns: its basis, and then the linear member's scores and a category's count if it is wide."""

    basis: Basis
    wide: Singles | None
    """(categories or words, scores): the weights behind those scores."""
    columns: slice
    root: Floats
    """Times a plane's weights in these columns, it gives their log odds."""


class Design:
    def __init__(self, members: Members, lesson: Lesson, time: int | None) -> None:
        """`time` is the feature that says when a row happened."""
        self.members, relevance = members, members.trees.relevance()
        wide_weights, self.pieces, start = iter(members.linear.wide_weights()), [], 0
        is_number = np.array([each.kind == "number" for each in members.inputs])
        ramps = USUAL_RAMPS * np.sqrt(relevance) * min(len(members.sample) / USUAL_ROWS, 1) ** 0.2
        ramps = ramps.clip(LEAST_RAMPS, MAX_RAMPS)
        ramps = (ramps * min(MAX_ALL_RAMPS / max(ramps[is_number].sum(), 1), 1)).clip(1).astype(np.intp)
        for index, each in enumerate(members.inputs):
            knots = np.empty(0)
            if each.kind == "number":
                values = np.sort(each.filled(members.sample.raw))
                # Later rows all lie past the end of the time column, where a bend would keep the last burst alive.
                if each.feature == time:
                    knots = quantile_knots(values, 1)
                else:
                    knots = curve_knots(values, *members.trees.cuts(index), int(ramps[index]))
            basis, wide = Basis(each, knots), next(wide_weights) if each.wide else None
            if wide is not None and each in members.trees.counts:  # with the new row, as a training row counts itself
                wide = np.column_stack([wide, LOG_COUNT * np.log1p(members.trees.counts[each])]).astype(np.float32)
            encoded = np.empty((len(basis), min(len(lesson.raw), PRIOR_ROWS)), np.float32)
            basis.encode(lesson.raw[:PRIOR_ROWS], encoded)
            root = WIDE * np.eye(len(basis) + (0 if wide is None else wide.shape[1]))
            root[: len(basis), : len(basis)] = basis.prior(encoded, STRAIGHT, BEND, CATEGORY)
            root[: len(basis)] *= (relevance[index] + 0.02) ** RELEVANCE_POWER
            self.pieces.append(Piece(basis, wide, slice(start, start + len(root)), root))
            start += len(root)
        self.features: Integers = np.concatenate([np.full(len(p.root), p.basis.input.feature) for p in self.pieces])
        """The feature of each column but the bias."""
        self.centre = np.zeros(start + 1, np.float32)
        self.centre[:-1] = self.points(lesson.raw[:PRIOR_ROWS], lesson.folds[:PRIOR_ROWS])[:, :-1].mean(axis=0)

    def points(self, raw: Floats, folds: Integers) -> Singles:
        """(rows, columns), centred. The last column is 1."""
        points, scores = (
            np.ones((len(self.centre), len(raw)), np.float32),
            iter(self.members.linear.wide_scores(raw, folds)),
        )
        for piece in self.pieces:
            lines = points[piece.columns]
            piece.basis.encode(raw, lines[: len(piece.basis)])
            if piece.wide is not None:
                own = next(scores)
                lines[len(piece.basis) :][: len(own)] = own
            if piece.basis.input in self.members.trees.counts:
                lines[-1] = LOG_COUNT * np.log(self.members.trees.commonness(piece.basis.input, raw))
            lines[:] = piece.root.T.astype(np.float32) @ lines
        return np.subtract(points.T, self.centre, order="C")
