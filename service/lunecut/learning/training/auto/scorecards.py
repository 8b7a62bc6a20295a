"""Log odds become whole points, and the points become the stored terms. So what is printed is what is served."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.core.rounding import roundest
from lunecut.data.cells.schema import Feature
from lunecut.learning.training.auto.design import Design, Piece
from lunecut.learning.training.auto.planes import Planes
from lunecut.learning.training.grown import Grown
from lunecut.model.decision_list import POINTS_TO_DOUBLE, TIE
from lunecut.model.terms import Encoder, Term

POINTS = POINTS_TO_DOUBLE / np.log(2)
GRADES = 2.5  # to a standard deviation of a wide input's points: like categories share a line, at 1% of their say
LEAST_GRADE = 5.0  # points, which move the odds by a fifth
MEAN_ROWS = 8192


def in_points(
    features: Sequence[Feature], design: Design, planes: Planes, log_odds: Iterable[list[tuple[Piece, Floats]]]
) -> Grown:
    sample, steps, cutoffs = design.members.sample, [], []
    raw, weights = sample.raw[:MEAN_ROWS], design.members.row_weights[:MEAN_ROWS]
    for plane, pieces in zip(planes.weights, log_odds, strict=True):
        cutoff = POINTS * float(plane @ design.centre - plane[-1])
        weighted: list[tuple[Term, float]] = []
        for piece, own in pieces:
            level, found = _table(piece, POINTS * own, raw)
            cutoff, weighted = cutoff - level, weighted + [(term, points) for term, points in found if points]
        steps.append(dict(weighted))
        cutoffs.append(round(cutoff))
    used = sorted(dict.fromkeys(term for step in steps for term in step), key=lambda t: (t.kind, t.feature, t.centre))
    matrix = np.array([[step.get(term, 0.0) for term in used] for step in steps])
    encoded = Encoder(features, used).encode(raw)
    means = weights @ encoded / weights.sum()
    spreads = np.sqrt(weights @ ((encoded - means) @ matrix.T) ** 2 / weights.sum())
    terms = [term.model_copy(update={"mean": round(mean, 6)}) for term, mean in zip(used, means.tolist(), strict=True)]
    return Grown(terms, matrix, TIE - np.array(cutoffs, np.float64), sample.classes[planes.labels], spreads.round(3))


def _table(piece: Piece, points: Floats, raw: Floats) -> tuple[float, list[tuple[Term, float]]]:
    """The points that every row gets, which move to the cut-off, and the terms with their weights."""
    basis, each = piece.basis, piece.basis.input
    gap = float(points[len(basis) - 1]) if each.has_gaps else 0.0
    missing = Term(feature=each.feature, kind="missing")
    if each.kind == "number":
        knots, heights = _bends(basis.knots, np.append(0, np.cumsum(points[: basis.levels])))
        usual = float(np.interp(each.fill / 2, knots / 2, heights))
        found = list(_ramps(each.feature, knots, heights))
        return 0.0, [*found, (missing, round(usual + gap) - usual if round(gap) else 0.0)]
    if piece.wide is None:
        # Categories that training never saw go with the largest group.
        table, slots = points[: basis.levels].round(6), each.slots(raw)
        values, groups = np.unique(table, return_inverse=True)
        level = float(values[np.bincount(groups[slots[slots < basis.levels]], minlength=1).argmax()])
        table, gap = (table - level).round(), gap - level if each.has_gaps else 0.0
    else:
        table, level = piece.wide @ points[len(basis) :], 0.0
        table[: basis.levels] += points[: basis.levels]
        spread = float((each.sparse(raw) @ table).std()) / GRADES / (3 if each.kind == "text" else 1)  # words add up
        grade = float(np.ceil(roundest(spread, spread / 1.4, spread * 1.4))) if spread > LEAST_GRADE else LEAST_GRADE
        table = (table / grade).round() * grade
    listed = tuple((int(index), float(table[index])) for index in np.flatnonzero(table))
    term = Term(feature=each.feature, kind="points", cycle=each.part, points=listed)
    return level, [(term, float(bool(listed))), (missing, round(gap))]


def _bends(knots: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """The knots at which the curve bends, and its whole points there."""
    kept: list[int] = []
    for index in range(len(knots)):
        ends = [*kept[-1:], *range(index + 1, len(knots))[:1]]  # with only one, the curve is level with it
        if ends and abs(heights[index] - np.interp(knots[index] / 2, knots[ends] / 2, heights[ends])) > 1e-6:
            kept.append(index)
    chosen: Integers = np.array(kept or [0])
    return knots[chosen], heights[chosen].round()


def _ramps(feature: int, knots: Floats, heights: Floats) -> Iterator[tuple[Term, float]]:
    for (low, high), rise in zip(pairwise(knots.tolist()), np.diff(heights).tolist(), strict=True):
        yield Term(feature=feature, kind="value", low=low, high=high, centre=low, scale=high - low), rise
