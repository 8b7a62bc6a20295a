"""The coordinates in which the teacher compares rows: each term, stretched by how much it tells."""

from collections.abc import Sequence

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from lunecut.features.schema import Feature
from lunecut.features.terms import Term
from lunecut.records import Floats, Integers
from lunecut.training.auto.basis import encode
from lunecut.training.auto.samples import Samples
from lunecut.training.auto.soft import Singles

TREES = 16
RELEVANCE_POWER = 0.35
TREE_ROWS = 4096
RANK_KNOTS = 17
FAR = 4.0


class Space:
    def __init__(
        self, features: Sequence[Feature], terms: list[Term], raw: Floats, codes: Integers, rng: np.random.Generator
    ) -> None:
        self.features, self.terms = features, terms
        rows = Samples(codes, TREE_ROWS, rng).rows(0)
        points = np.asfortranarray(encode(features, terms, raw[rows]))
        self.relevance = _relevance(points, codes[rows], rng)
        self.stretch = (self.relevance**RELEVANCE_POWER / np.sqrt(points.var(axis=0).clip(0.05))).astype(np.float32)
        self.ranks = {index: _half_ranked(points[:, index]) for index, term in enumerate(terms) if term.kind == "value"}

    def place(self, raw: Floats) -> tuple[Singles, Singles]:
        """(rows, terms) twice: as the values are, and halfway to their ranks, which evens out skewed columns."""
        points = encode(self.features, self.terms, raw)
        ranked = points.copy()
        for index, curve in self.ranks.items():
            ranked[:, index] = np.interp(points[:, index], *curve)
        return points.clip(-FAR, FAR) * self.stretch, ranked * self.stretch


def _relevance(points: Singles, codes: Integers, rng: np.random.Generator) -> Floats:
    """Each column's share of the impurity that a few randomised trees remove. Unlike a correlation, it sees XOR."""
    tree = ExtraTreeClassifier(
        max_features=0.5,
        min_samples_leaf=max(2, len(codes) // 200),
        random_state=np.random.RandomState(rng.integers(2**32)),
    )
    # Short of one class for every second row, at which scikit-learn warns that these may not be classes.
    codes = codes % max(len(codes) // 2, 2)
    with config_context(skip_parameter_validation=True):
        shares = np.mean(
            [tree.fit(points, codes, check_input=False).feature_importances_ for _ in range(TREES)], axis=0
        )
    return np.asarray(shares.clip(0) + 1e-4 / len(shares))


def _half_ranked(column: Singles) -> tuple[Singles, Floats]:
    """The knots of the map from a standardised value to itself plus its standardised rank."""
    values, counts = np.unique(column, return_counts=True)
    ends = np.cumsum(counts)
    ranks = ends - counts / 2 - len(column) / 2
    ranks /= np.sqrt(ranks**2 @ counts / len(column)) + 1e-9
    knots = np.unique(np.searchsorted(ends, np.linspace(0, len(column), RANK_KNOTS)))
    return values[knots], values[knots].clip(-FAR, FAR) + ranks[knots]
