"""What training chose, in plain sentences."""

from lunecut.core.options.training import TrainOptions
from lunecut.data.cells.columns import Columns
from lunecut.errors import listed
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList


def on_size(model: DecisionList, options: TrainOptions) -> str:
    cards = [step.weights for step in model.steps if step.scorecard_of is None]
    weighed = [{term.feature for term, weight in zip(model.terms, card, strict=True) if weight} for card in cards]
    tables, used = sum(map(len, weighed)), len(set[int]().union(*weighed))
    shared = f", on {len(cards):,} scorecards" if len(cards) < len(model.steps) else ""
    size = f"Steps: {len(model.steps):,}{shared}. Tables: {tables:,}. Columns used: {used} of {len(model.features)}."
    for name, count in (("max_steps", len(model.steps)), ("max_tables", tables)):
        if count == getattr(options, name):
            size += f" That is the most that {name} allows."
    return size


def on_columns(columns: Columns, model: DecisionList) -> list[str]:
    """Which columns the list does not learn from, and why."""
    needed = needed_columns(model)
    idle = {name: "" for name in columns.by_name if name not in needed and model.steps}
    by_reason: dict[str, list[str]] = {}
    for name, reason in (idle | columns.left_out).items():
        by_reason.setdefault(reason, []).append(name)
    return [
        f"Not learned from ({reason}): {listed(names, '')}."
        if reason
        else f"Of no use to any step: {listed(names, '')}."
        for reason, names in sorted(by_reason.items(), reverse=True)
    ]
