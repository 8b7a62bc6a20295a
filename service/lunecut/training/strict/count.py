"""`objective="count"`: miss as few rows of the class as possible, a mixed-integer programme."""

import highspy
import numpy as np

from lunecut.options.strict import StrictOptions
from lunecut.records import Floats, Mask
from lunecut.training.strict.cuts import Cut, best_cut, cut_along
from lunecut.training.strict.solver import add_columns, add_rows, largest, new_solver

MAX_CHOICES = 40
MAX_ROUNDS = 6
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


def fewest_missed(cut: Cut, points: Floats, own: Mask, weights: Floats, options: StrictOptions) -> Cut:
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
    big = np.abs(points[choices, None] - anchors).sum(axis=2).max(axis=1) + 2 * MARGIN

    solver = new_solver(mip_max_nodes=options.work_limit, **PLAIN_BRANCHING)
    limits = np.append(np.ones(terms), np.inf)
    add_columns(solver, np.zeros(terms + 1), -limits, limits, np.empty((terms + 1, 0)))
    binaries = np.arange(len(choices), dtype=np.int32) + terms + 1
    add_columns(solver, weights[choices], np.zeros(len(choices)), np.ones(len(choices)), np.empty((len(choices), 0)))
    solver.changeColsIntegrality(len(binaries), binaries, np.full(len(binaries), highspy.HighsVarType.kInteger))

    def require(rows: Floats) -> None:
        add_rows(solver, np.full(len(rows), MARGIN), np.full(len(rows), np.inf), rows)

    require(np.column_stack([points[choices], np.ones(len(choices)), np.diag(big)]))
    best, wrong = cut, np.flatnonzero(sides)
    for _ in range(MAX_ROUNDS):
        entering = largest(-sides * heights, wrong, 4 * terms + 40)
        require(np.column_stack([points[entering], np.ones(len(entering))]) * sides[entering, None])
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
