"""The two options that refine a chosen hyperplane, `objective="count"` and `maximize_margin`. HiGHS solves both."""

from typing import Any

import highspy
import numpy as np

from lunecut.core.records import Floats, Mask
from lunecut.learning.training.strict.cuts import Cut, Points, best_cut, cut_along, largest

MAX_CHOICES = 40
COUNT_ROUNDS, MARGIN_ROUNDS = 6, 50  # times that violated rows may join
MARGIN = 1e-3
# HiGHS's heuristics and strong branching cost time that the node limit does not count.
PLAIN_BRANCHING = {
    "presolve": "off",  # with it, some of these programmes came back "optimal" short of their optimum
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_heuristic_effort": 0.0,
    "mip_pscost_minreliable": 0,
    **{f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost", "feasibility_jump")},
}


def fewest_missed(cut: Cut, points: Points, own: Mask, weights: Floats, work_limit: int) -> Cut:
    """A cut that claims at least as much as the given one, from which branch and bound starts.

    With |w| ≤ 1 and a binary m for each missed row, minimises Σ weight · m subject to h ≥ margin − M·m on the class
    and h ≤ −margin on the others. The 40 rows of the class nearest the cut have an m. Those further in stay claimed,
    and those further out are let go. Other rows join as they are violated.
    """
    present = weights > 0
    if len(cut.claimed) == (own & present).sum():
        return cut
    terms = points.shape[1]
    unit = np.abs(cut.weights).max()
    start = np.append(cut.weights, cut.bias) / unit
    heights = points @ start[:-1] + start[-1]
    members = np.flatnonzero(own & present)
    choices = largest(-np.abs(heights), members, MAX_CHOICES)
    # Each fixed row must stay on its side: +1 for claimed, −1 for another class.
    sides = np.where(own, heights > 0, -1.0) * present
    sides[choices] = 0
    # h is positive at the rows that stay claimed, or else at one of the choices, which bounds how low it can go.
    anchors = points[sides > 0].mean(axis=0, keepdims=True) if (sides > 0).any() else points[choices]
    big = np.abs(points[choices][:, None] - anchors).sum(axis=2).max(axis=1) + 2 * MARGIN

    solver = _new_solver(mip_max_nodes=work_limit, **PLAIN_BRANCHING)
    limits = np.append(np.ones(terms), np.inf)
    solver.addVars(terms + 1, -limits, limits)
    binaries = np.arange(len(choices), dtype=np.int32) + terms + 1
    solver.addVars(len(choices), np.zeros(len(choices)), np.ones(len(choices)))
    solver.changeColsCost(len(binaries), binaries, weights[choices])
    solver.changeColsIntegrality(len(binaries), binaries, np.full(len(binaries), highspy.HighsVarType.kInteger))
    _require(solver, MARGIN, np.column_stack([points[choices], np.ones(len(choices)), np.diag(big)]))
    best, wrong = cut, np.flatnonzero(sides)
    for _ in range(COUNT_ROUNDS):
        entering = largest(-sides * heights, wrong, 4 * terms + 40)
        _require(solver, MARGIN, np.column_stack([points[entering], np.ones(len(entering))]) * sides[entering, None])
        known = np.append(start, ~np.isin(choices, cut.claimed))
        solver.setSolution(len(known), np.arange(len(known), dtype=np.int32), known)
        solver.run()
        if not solver.getSolution().value_valid:
            break
        plane = np.array(solver.getSolution().col_value)[: terms + 1]
        best = best_cut(best, cut_along(plane[:-1], points, own, weights)) or best
        heights = points @ plane[:-1] + plane[-1]
        wrong = np.flatnonzero(sides * heights < 0)
        if not len(wrong):
            break
    return best


def widest_margin(cut: Cut, points: Points, own: Mask, weights: Floats, keep_zeros: bool) -> Cut:
    """Minimises ‖w‖² subject to h ≥ 1 on the claimed rows and h ≤ −1 on the other classes.

    Rows join as they are violated. With `keep_zeros`, a sparse hyperplane stays as sparse.
    """
    used = np.flatnonzero(cut.weights) if keep_zeros else np.arange(points.shape[1])
    sides = np.where(own | (weights == 0), 0.0, -1.0)
    sides[cut.claimed] = 1.0
    heights = points @ cut.weights + cut.bias
    known_margin = heights[cut.claimed].min()

    size = len(used) + 1
    solver = _new_solver(qp_iteration_limit=200 * size)
    solver.addVars(size, np.full(size, -np.inf), np.full(size, np.inf))
    diagonal = np.arange(size, dtype=np.int32)
    solver.passHessian(size, size - 1, highspy.HessianFormat.kTriangular, diagonal, diagonal[:-1], np.ones(size - 1))
    direction = np.zeros(points.shape[1])
    wrong = sides != 0
    for _ in range(MARGIN_ROUNDS):
        entering = np.concatenate(
            [largest(-sides * heights, np.flatnonzero(wrong & (sides == side)), size + 5) for side in (1, -1)]
        )
        rows = np.column_stack([points[entering][:, used], np.ones(len(entering))]) * sides[entering, None]
        # Scaled so that the known hyperplane, of length 1, is feasible.
        _require(solver, known_margin, rows)
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            break
        *direction[used], bias = solver.getSolution().col_value
        heights = points @ direction + bias
        wrong = (sides != 0) & (sides * heights < known_margin * (1 - 1e-4) - 1e-7)
        if not wrong.any():
            wider = cut_along(direction, points, own, weights)
            return wider if wider and wider.size >= cut.size else cut
    return cut


def _new_solver(**options: object) -> Any:
    solver = highspy.Highs()
    for name, value in {"output_flag": False, "parallel": "off", **options}.items():
        solver.setOptionValue(name, value)
    return solver


def _require(solver: Any, least: float, rows: Floats) -> None:
    """Adds the constraints rows @ variables ≥ least."""
    owners, places = np.nonzero(rows)
    starts = owners.searchsorted(np.arange(len(rows))).astype(np.int32)
    bounds = np.full(len(rows), least), np.full(len(rows), np.inf)
    solver.addRows(len(rows), *bounds, len(places), starts, places.astype(np.int32), rows[owners, places])
