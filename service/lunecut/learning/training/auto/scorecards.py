"""Log odds become whole points, and the points become the stored terms. So what is printed is what is served."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.records import Floats, Integers
from lunecut.core.rounding import roundest
from lunecut.data.cells.feature import Feature
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.training.auto.design import Design, Table
from lunecut.learning.training.auto.objective import Cards
from lunecut.learning.training.grown import Grown
from lunecut.model.decision_list import TIE
from lunecut.model.outline import ramp
from lunecut.model.terms import Encoder, Term

GRADES = 2.5  # to a standard deviation of a wide input's points: like categories share a line, at 1% of their say
LEAST_GRADE = 0.17  # log odds, which move the odds by a fifth
# Words add up, so their grades are finer, and at most a doubling of the odds. At twice that, misspelt tickets lost
# 3 points of accuracy, since each part of a word has few points.
TEXT_GRADES, MOST_TEXT_GRADE = 5.0, 4  # the latter in least grades
MEAN_ROWS, SPREAD_ROWS = 8192, 2048


def in_points(
    features: Sequence[Feature],
    design: Design,
    cards: Cards,
    labels: Integers,
    worth: float,
    given: Sequence[dict[Term, float]] = (),
) -> Grown:
    """A step for each card. `labels` holds their classes in the table, and then the default's.

    A unit of log odds is `worth` points. `given` holds terms that each card has anyway, even at a weight of 0.
    """
    raw, weights = design.members.sample.raw[:MEAN_ROWS], design.members.row_weights[:MEAN_ROWS]
    counts = {table.input: table.input.sparse(raw[:SPREAD_ROWS]) for table in design.tables if table.wide is not None}
    steps, cutoffs, places = [], [], dict[Term, int]()  # a term of many words is slow to look up, so it is done once
    for points, ties, start in zip(worth * cards.weights, cards.ties, given or [{}] * len(cards), strict=True):
        cutoff, weighted = float(points @ design.centre[:, 0] - points[-1]), list(start.items())
        for table in (table for table in design.tables if (ties[table.columns] >= 0).any()):
            if table.input.kind == "number":
                level, found = _curve(
                    table, points[table.columns], ties[table.levels], features[table.input.feature].fill
                )
            else:
                level, found = _groups(table, points[table.columns], raw, counts, round(LEAST_GRADE * worth))
            cutoff, weighted = cutoff - level, weighted + [(term, own) for term, own in found if own]
        steps.append({places.setdefault(term, len(places)): own for term, own in weighted})
        cutoffs.append(round(cutoff))
    met = list(places)
    order = sorted(range(len(met)), key=lambda place: (met[place].kind, met[place].feature, met[place].centre))
    used = [met[place] for place in order]
    matrix = np.array([[step.get(place, 0.0) for place in order] for step in steps])
    encoded = Encoder(features, used).encode(raw)
    means = weights @ encoded / weights.sum()
    spreads = np.sqrt(weights @ ((encoded - means) @ matrix.T) ** 2 / weights.sum())
    terms = [term.model_copy(update={"mean": round(mean, 6)}) for term, mean in zip(used, means.tolist(), strict=True)]
    idle = [[index for index, place in enumerate(order) if step.get(place) == 0] for step in steps]
    return Grown(
        terms, matrix, TIE - np.array(cutoffs, np.float64), labels[:-1], int(labels[-1]), spreads.round(3), idle
    )


def _curve(table: Table, points: Floats, ties: Integers, fill: float) -> tuple[float, list[tuple[Term, float]]]:
    """The points that every row gets, which move to the cut-off, and the terms with their weights.

    `fill` is what the model takes a missing cell for.
    """
    basis, feature = table.basis, table.input.feature
    bends = np.flatnonzero(np.diff(ties, prepend=-1, append=-1)) if (ties >= 0).any() else np.zeros(1, np.intp)
    knots, heights = basis.knots[bends], np.append(0, points[: basis.levels].cumsum())[bends].round()

    def at(value: float) -> float:
        return float(np.interp(value / 2, knots / 2, heights))

    found = [
        (ramp(feature, low, high), rise)
        for (low, high), rise in zip(pairwise(knots.tolist()), np.diff(heights).tolist(), strict=True)
    ]
    usual, flags = at(table.input.fill), points[basis.levels :].tolist()
    gap = flags.pop(0) if table.input.has_gaps else 0.0
    if round(gap) or fill in table.codes:
        found.append((Term(feature=feature, kind="missing"), round(usual + gap) - at(fill)))
    for code, own in zip(table.codes.tolist(), flags, strict=True):
        found.append((Term(feature=feature, kind="code", code=code), round(usual + own) - at(code)))
    return 0.0, found


def _groups(
    table: Table, points: Floats, raw: Floats, counts: dict[Input, csr_array], least_grade: float
) -> tuple[float, list[tuple[Term, float]]]:
    """As `_curve`, for categories, words and the parts of dates. `counts` holds some rows of each wide input."""
    basis, each = table.basis, table.input
    gap, level = float(points[len(basis) - 1]) if each.has_gaps else 0.0, 0.0
    if table.wide is None:
        # Categories that training never saw go with the largest group.
        listed, slots = points[: basis.levels].round(6), each.slots(raw)
        values, groups = np.unique(listed, return_inverse=True)
        level = float(values[np.bincount(groups[slots[slots < basis.levels]], minlength=1).argmax()])
        listed, gap = (listed - level).round(), gap - level if each.has_gaps else 0.0
    else:
        weighed = np.flatnonzero(points[len(basis) :])
        listed = table.wide[:, weighed] @ points[len(basis) :][weighed]
        listed[: basis.levels] += points[: basis.levels]
        spread = float((counts[each] @ listed).std())
        spread = min(spread / TEXT_GRADES, MOST_TEXT_GRADE * least_grade) if each.kind == "text" else spread / GRADES
        grade = float(np.ceil(roundest(spread, spread / 1.4, spread * 1.4))) if spread > least_grade else least_grade
        listed = (listed / grade).round() * grade
    entries = tuple(zip(np.flatnonzero(listed).tolist(), listed[listed != 0].tolist(), strict=True))
    term = Term(feature=each.feature, kind="points", cycle=each.part).model_copy(update={"points": entries})
    return level, [(term, float(bool(entries))), (Term(feature=each.feature, kind="missing"), round(gap))]
