"""The two earlier methods that the asymmetric classifier's paper compares it with. Both take two classes, 0 and 1."""

import highspy
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

GAP = 1e-7  # by which a row must pass a plane, so that the solver's rounding decides nothing


class MSM:
    """Mangasarian's multisurface method (1968): pairs of parallel planes, with one class alone beyond each.

    A cycle maximises low − high, with w·x ≥ low on class 1 and w·x ≤ high on class 0, and goes on with the rows
    between the planes. The largest |w| is held at 1, which rules out w = 0 and takes two programmes for each column.
    """

    def fit(self, points, labels):
        self.pairs, self.planes, self.default = [], 0, int(labels.mean() > 0.5)
        while labels.min() < labels.max():
            self.default = int(labels.mean() > 0.5)
            # The narrowest pair that has any row beyond it. There is none if the rows that are left coincide.
            for w, low, high in sorted(self._optima(points, labels), key=lambda pair: pair[2] - pair[1]):
                if low > high:
                    self.pairs.append((w, (low + high) / 2, (low + high) / 2))
                    self.planes += 1
                    return self
                between = (points @ w >= low - GAP) & (points @ w <= high + GAP)
                if not between.all():
                    break
            else:
                break
            self.pairs.append((w, low - GAP, high + GAP))
            self.planes += 2
            points, labels = points[between], labels[between]
        return self

    def predict(self, points):
        labels = np.full(len(points), self.default)
        for w, low, high in reversed(self.pairs):
            labels[points @ w < low], labels[points @ w > high] = 0, 1
        return labels

    @staticmethod
    def _optima(points, labels):
        columns, solver = points.shape[1], highspy.Highs()
        solver.setOptionValue("output_flag", False)
        limits = np.r_[np.ones(columns), np.inf, np.inf]
        solver.addVars(columns + 2, -limits, limits)
        solver.changeColsCost(2, np.array([columns, columns + 1], np.int32), np.array([-1.0, 1.0]))
        rows = sparse.csr_array(np.c_[points * (2 * labels[:, None] - 1), -labels, 1 - labels])
        bounds = np.zeros(len(points)), np.full(len(points), np.inf)
        solver.addRows(len(points), *bounds, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
        for column in np.flatnonzero(np.ptp(points, axis=0)).tolist():
            for sign in (1, -1):
                solver.changeColBounds(column, sign, sign)
                solver.run()
                w = np.array(solver.getSolution().col_value[:columns])
                yield w, (points @ w)[labels == 1].min(), (points @ w)[labels == 0].max()
            solver.changeColBounds(column, -1, 1)


class MSMT:
    """Bennett's multisurface tree (1992), unpruned: each split minimises the sum of the classes' mean violations."""

    def fit(self, points, labels):
        self.label, self.planes = int(labels.mean() > 0.5), 0
        if labels.min() < labels.max():
            signs = 2 * labels[:, None] - 1
            violations = sparse.hstack([-signs * np.c_[points, np.ones(len(points))], -sparse.identity(len(points))])
            costs = np.r_[np.zeros(points.shape[1] + 1), 1 / np.bincount(labels)[labels]]
            bounds = [(0 if cost else None, None) for cost in costs]
            self.plane = linprog(costs, violations, -np.ones(len(points)), bounds=bounds).x[: points.shape[1] + 1]
            above = self._is_above(points)
            if above.any() and not above.all():
                self.children = [MSMT().fit(points[side], labels[side]) for side in (above, ~above)]
                self.planes = 1 + sum(child.planes for child in self.children)
        return self

    def predict(self, points):
        labels = np.full(len(points), self.label)
        if self.planes:
            above = self._is_above(points)
            for child, side in zip(self.children, (above, ~above), strict=True):
                labels[side] = child.predict(points[side])
        return labels

    def _is_above(self, points):
        return points @ self.plane[:-1] + self.plane[-1] > 0
