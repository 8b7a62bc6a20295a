"""An edit made from the user's own list."""

import numpy as np

from lunecut.editing.flags import Batch, Flags
from lunecut.editing.report import MAX_REPORTED_NEIGHBORS, NO_NEIGHBOR, NO_SUGGESTION
from lunecut.errors import InvalidInput
from lunecut.options.editing import RowDecision
from lunecut.records import Integers


def flag_by_decisions(decisions: list[RowDecision], codes: Integers, classes: list[str], keep_classes: bool) -> Flags:
    """The rows that the decisions change."""
    code_of = {None: NO_SUGGESTION} | {label: code for code, label in enumerate(classes)}
    outcome = codes.astype(np.intp)
    for decision in decisions:
        if decision.row >= len(codes):
            raise InvalidInput(f"There is no row {decision.row}. Rows count from 0 to {len(codes) - 1}.")
        if decision.label not in code_of:
            raise InvalidInput(f"Row {decision.row}: {decision.label!r} is not a class. Use a label from the table.")
        outcome[decision.row] = code_of[decision.label]
    spared: set[int] = set()
    # Giving a class its rows back can empty another that lived on them.
    while keep_classes and len(emptied := np.setdiff1d(codes, outcome)):
        spared.update(emptied.tolist())
        outcome = np.where(np.isin(codes, emptied), codes, outcome)
    if (outcome == NO_SUGGESTION).all():
        raise InvalidInput("The decisions remove every row. Leave at least one.")
    rows = np.flatnonzero(outcome != codes)
    votes = np.zeros((len(rows), len(classes)), np.int32)
    batch = Batch(rows, outcome[rows], votes, np.full((len(rows), MAX_REPORTED_NEIGHBORS), NO_NEIGHBOR))
    return Flags((outcome != codes).astype(np.float64), outcome, [batch], spared)
