"""What a hyperplane makes of one numeric feature: a curve that is quadratic between the ends of its terms' clips."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lunecut.features.terms import Term
from lunecut.records import Floats, Integers


class Curves:
    """The pieces of each numeric feature's curve, for (steps, terms) weights.

    Within a piece the feature adds a·u² + b·u + c to the margin, where u = (x − centre) / scale.
    """

    def __init__(self, terms: Sequence[Term], weights: Floats) -> None:
        by_feature: dict[int, list[int]] = {}
        for index, term in enumerate(terms):
            if term.kind in ("value", "square"):
                by_feature.setdefault(term.feature, []).append(index)
        pieces, polynomials = [], []
        for feature, indices in sorted(by_feature.items()):
            own = [terms[index] for index in indices]
            knots = sorted({end for term in own for end in (term.low, term.high) if end is not None})
            for low, high in pairwise([-np.inf, *knots, np.inf]):
                pieces.append((feature, low, high, own[0].centre, own[0].scale))
                polynomials.append(weights[:, indices] @ [_polynomial(term, low, high, own[0]) for term in own])
        features, self.lows, self.highs, self.centres, self.scales = np.array(pieces).reshape(-1, 5).T
        self.features: Integers = features.astype(np.intp)
        self.a, self.b, self.c = np.array(polynomials).reshape(len(pieces), len(weights), 3).T

    def crossings(self, steps: Integers, levels: Floats) -> Floats:
        """(2, rows, pieces): where each piece of a row's step reaches its (rows, pieces) level, or NaN."""
        a, b, c = self.a[steps], self.b[steps], self.c[steps] - levels
        with np.errstate(all="ignore"):
            half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2  # the form that also holds for a = 0
            roots = np.stack([c / half, half / a]) * self.scales + self.centres
        return np.where(np.isfinite(roots) & (roots >= self.lows) & (roots <= self.highs), roots, np.nan)


def _polynomial(term: Term, low: float, high: float, unit: Term) -> tuple[float, float, float]:
    """The term's a, b and c between two knots, in the centre and scale of `unit`."""
    if term.low is not None and high <= term.low:
        slope, level = 0.0, (term.low - term.centre) / term.scale
    elif term.high is not None and low >= term.high:
        slope, level = 0.0, (term.high - term.centre) / term.scale
    else:
        slope, level = unit.scale / term.scale, (unit.centre - term.centre) / term.scale
    return (slope * slope, 2 * slope * level, level * level) if term.kind == "square" else (0.0, slope, level)
