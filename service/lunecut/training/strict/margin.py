"""`maximize_margin`: the widest gap between the claimed rows and the other classes, a quadratic programme."""

import highspy
import numpy as np

from lunecut.records import Floats, Mask
from lunecut.training.strict.cuts import Cut, cut_along
from lunecut.training.strict.solver import OPTIMAL, add_columns, add_rows, largest, new_solver

MAX_ROUNDS = 50


def widest_margin(cut: Cut, points: Floats, own: Mask, weights: Floats, keep_zeros: bool) -> Cut:
    """Minimises ‖w‖² subject to h ≥ 1 on the claimed rows and h ≤ −1 on the other classes.

    Rows join as they are violated. With `keep_zeros`, a sparse hyperplane stays as sparse.
    """
    used = np.flatnonzero(cut.weights) if keep_zeros else np.arange(points.shape[1])
    sides = np.where(own | (weights == 0), 0.0, -1.0)
    sides[cut.claimed] = 1.0
    heights = points @ cut.weights + cut.bias
    known_margin = heights[cut.claimed].min()

    size = len(used) + 1
    solver = new_solver(qp_iteration_limit=200 * size)
    add_columns(solver, np.zeros(size), np.full(size, -np.inf), np.full(size, np.inf), np.empty((size, 0)))
    diagonal = np.arange(size, dtype=np.int32)
    solver.passHessian(size, size - 1, highspy.HessianFormat.kTriangular, diagonal, diagonal[:-1], np.ones(size - 1))
    direction = np.zeros(points.shape[1])
    wrong = sides != 0
    for _ in range(MAX_ROUNDS):
        entering = np.concatenate(
            [largest(-sides * heights, np.flatnonzero(wrong & (sides == side)), size + 5) for side in (1, -1)]
        )
        rows = np.column_stack([points[np.ix_(entering, used)], np.ones(len(entering))]) * sides[entering, None]
        # Scaled so that the known hyperplane, of length 1, is feasible.
        add_rows(solver, np.full(len(rows), known_margin), np.full(len(rows), np.inf), rows)
        solver.run()
        if solver.getModelStatus() != OPTIMAL:
            break
        *direction[used], bias = solver.getSolution().col_value
        heights = points @ direction + bias
        wrong = (sides != 0) & (sides * heights < known_margin * (1 - 1e-4) - 1e-7)
        if not wrong.any():
            wider = cut_along(direction, points, own, weights)
            return wider if wider and wider.size >= cut.size else cut
    return cut
