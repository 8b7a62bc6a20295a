"""What a hyperplane makes of one numeric feature: a curve that is quadratic between the ends of its terms' clips."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.model.terms import Term


class Curves:
    """The pieces of each numeric feature's curve, for (steps, terms) weights.

    Within a piece the feature adds a·u² + b·u + c to the margin, where u = (x − centre) / scale.
    """

    def __init__(self, terms: Sequence[Term], weights: Floats) -> None:
        by_feature: dict[int, list[int]] = {}
        for index, term in enumerate(terms):
            if term.kind in ("value", "square") and weights[:, index].any():
                by_feature.setdefault(term.feature, []).append(index)
        pieces, polynomials = [], []
        for feature, indices in sorted(by_feature.items()):
            own = [terms[index] for index in indices]
            own_weights = weights[:, indices]
            for low, high, coefficients in _pieces(own):
                pieces.append((feature, low, high, own[0].centre, own[0].scale))
                polynomials.append(own_weights @ coefficients)
        features, self.lows, self.highs, self.centres, self.scales = np.array(pieces).reshape(-1, 5).T
        self.features: Integers = features.astype(np.intp)
        self.a, self.b, self.c = np.array(polynomials).reshape(len(pieces), len(weights), 3).T

    def heights(self, steps: Integers, cells: Floats) -> Floats:
        """(rows, pieces): what the feature of each piece adds to a row's step, for (rows, features) cells."""
        cells = cells[:, self.features]
        along = (cells - self.centres) / self.scales
        is_within = (cells >= self.lows) & (cells < self.highs)
        heights = np.where(is_within, (self.a[steps] * along + self.b[steps]) * along + self.c[steps], np.nan)
        _, starts, places = np.unique(self.features, return_index=True, return_inverse=True)
        return np.asarray(np.fmax.reduceat(heights, starts, axis=1)[:, places]) if len(starts) else heights

    def crossings(self, steps: Integers, levels: Floats) -> Floats:
        """(2, rows, pieces): where each piece of a row's step reaches its (rows, pieces) level, or NaN."""
        a, b, c = self.a[steps], self.b[steps], self.c[steps] - levels
        with np.errstate(all="ignore"):
            half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2  # the form that also holds for a = 0
            roots = np.stack([c / half, half / a]) * self.scales + self.centres
        return np.where(np.isfinite(roots) & (roots >= self.lows) & (roots <= self.highs), roots, np.nan)


def _pieces(terms: list[Term]) -> Iterator[tuple[float, float, Floats]]:
    """The ends of each piece, and there the (terms, 3) a, b and c, in the first term's centre and scale."""
    lows = np.array([-np.inf if term.low is None else term.low for term in terms])
    highs = np.array([np.inf if term.high is None else term.high for term in terms])
    centres, scales, squared = np.array([(term.centre, term.scale, term.kind == "square") for term in terms]).T
    for low, high in pairwise(np.unique([-np.inf, *lows, *highs, np.inf])):
        below, above = high <= lows, low >= highs
        slopes = np.where(below | above, 0.0, scales[0] / scales)
        levels = (np.where(below, lows, np.where(above, highs, centres[0])) - centres) / scales
        straight = [np.zeros(len(terms)), slopes, levels]
        yield low, high, np.where(squared, [slopes**2, 2 * slopes * levels, levels**2], straight).T
