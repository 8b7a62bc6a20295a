"""Scorecards in the making, and the loss that they are fitted to: that of the lesson, plus a prior. It is in nats."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize
from scipy.sparse import csr_array

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.learning.training.auto.design import Design
from lunecut.learning.training.leads import Reading
from lunecut.learning.training.lesson import Lesson, in_proportion

CURVATURE_ROWS = 2048  # enough for a Hessian that only steers the search and ranks what to drop
USUAL_TABLE = 0.3  # nats of prior, past which a table's penalty grows with its size and not with the square of it
MAX_EVALUATIONS = 300  # five times what a fit usually needs


@dataclass(frozen=True)
class Cards:
    weights: Floats
    """(cards, columns), in log odds."""
    ties: Integers
    """(cards, columns): the first column of those that share each one's slope or points, or −1 where that is 0."""
    reading: Reading

    def __len__(self) -> int:
        return len(self.weights)


class Root(NamedTuple):
    """A card may move its `columns` along these directions, in each of which the loss bends by about 1."""

    columns: Integers
    directions: Floats


class Objective:
    def __init__(self, design: Design, lesson: Lesson) -> None:
        self.design, self.targets, self.label_share = design, lesson.targets, lesson.label_share
        self.points = design.encode(lesson.raw, lesson.folds)
        self.offsets = design.offsets(lesson.raw)
        self.precision = csr_array(design.precision)
        self.sizes: Singles = lesson.targets.sum(axis=0)

    def margins(self, cards: Cards) -> Singles:
        return cards.weights.astype(np.float32) @ self.points + self.offsets

    def loss(self, cards: Cards, softness: float) -> float:
        return cards.reading.loss(self.margins(cards), self.targets, softness)[0] + self._prior(cards.weights)[0]

    def curvatures(self, cards: Cards, softness: float) -> Singles:
        return cards.reading.curvatures(self.margins(cards), self.targets, softness)

    def gram(self, columns: Integers, weights: Singles) -> Floats:
        """Σ weight · x xᵀ over the rows, from a sample of those that weigh most."""
        rows, counts = np.unique(in_proportion(weights + 1e-20, CURVATURE_ROWS), return_counts=True)
        points = self.points.take(rows, axis=1)[columns] * np.sqrt(counts / CURVATURE_ROWS, dtype=np.float32)
        return np.asarray((points @ points.T) * weights.sum(dtype=np.float64), np.float64)

    def roots(self, cards: Cards, curvatures: Singles, prior: float = 1.0) -> list[Root]:
        """Of each card's inverse Hessian within its ties, with the prior's precision multiplied by `prior`."""
        roots, design = [], self.design
        for ties, own, scales in zip(cards.ties, curvatures, prior * self._prior(cards.weights)[2], strict=True):
            columns = np.flatnonzero(ties >= 0)
            # Tied columns are put side by side, and share one weight in proportion to their widths.
            ordered = columns[order := np.argsort(ties[columns], stable=True)]
            _, starts, owners = np.unique(ties[ordered], return_index=True, return_inverse=True)
            shares = design.widths[ordered] / np.add.reduceat(design.widths[ordered], starts)[owners]
            hessian = self.gram(ordered, own) + design.precision[ordered][:, ordered] * scales[ordered]
            if len(starts) < len(columns):
                hessian = np.add.reduceat(np.add.reduceat(hessian * np.outer(shares, shares), starts), starts, axis=1)
            np.fill_diagonal(hessian, (1 + 1e-5) * hessian.diagonal() + 1e-4)  # more than single precision errs
            inverse, back = lapack.dtrtri(cholesky(hessian.T, overwrite_a=True), overwrite_c=True)[0], order.argsort()
            roots.append(Root(columns, inverse[owners[back]] * shares[back, None]))
        return roots

    def fit(
        self, cards: Cards, softness: float, tolerance: float, roots: list[Root] | None = None
    ) -> tuple[Cards, float]:
        """The cards at their best within their ties, to within about `tolerance`, and the loss there."""
        roots = roots or self.roots(cards, self.curvatures(cards, softness))
        ends = np.cumsum([root.directions.shape[1] for root in roots])
        used = np.flatnonzero((cards.ties >= 0).any(axis=0))
        points = self.points[used]

        def moved(moves: Floats) -> Floats:
            weights = cards.weights.copy()
            for own, root, move in zip(weights, roots, np.split(moves, ends[:-1]), strict=True):
                own[root.columns] += root.directions @ move
            return weights

        def cost(moves: Floats) -> tuple[float, Floats]:
            weights = moved(moves)
            margins = weights[:, used].astype(np.float32) @ points + self.offsets
            loss, slopes = cards.reading.loss(margins, self.targets, softness)
            penalty, pulls, _ = self._prior(weights)
            pulls[:, used] += slopes @ points.T
            by_move = [pull[root.columns] @ root.directions for pull, root in zip(pulls, roots, strict=True)]
            return loss + penalty, np.concatenate(by_move)

        search = {"ftol": tolerance / max(self.loss(cards, softness), 1), "gtol": 0, "maxfun": MAX_EVALUATIONS}
        best = minimize(cost, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=search)
        return replace(cards, weights=moved(best.x)), float(best.fun)

    def _prior(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """Its penalty, the slope of that, and how much of the normal prior's precision each weight still feels."""
        design, pulls = self.design, (self.precision @ weights.T).T
        sizes = np.sqrt(1 + np.add.reduceat(pulls * weights, design.starts, axis=1) / USUAL_TABLE)
        scales = (1 / sizes).repeat(np.diff(design.starts, append=design.size), axis=1)
        return USUAL_TABLE * float((sizes - 1).sum()), pulls * scales, scales
