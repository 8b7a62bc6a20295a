"""What training chose, in plain sentences."""

import numpy as np

from lunecut.core.options.training import TrainOptions
from lunecut.core.records import Floats
from lunecut.data.cells.columns import Columns
from lunecut.errors import listed
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList
from lunecut.model.outline import Outline
from lunecut.model.scorecards import scorecard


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


def on_lost_lines(outline: Outline, model: DecisionList, raw: Floats) -> list[str]:
    """What the earlier version had points for, and these rows give none."""
    places, lost = {feature.name: index for index, feature in enumerate(model.features)}, []
    for place, (card, step) in enumerate(zip(outline.cards, model.steps, strict=False)):
        tables = {table.feature: table for table in scorecard(model, step)}
        for name, earlier in card.learned.items():
            if name not in tables:
                lost.append(f"{name} in step {place}")
            elif earlier.kind == "numeric":
                cells = np.asarray(raw)[:, places[name]]
                codes = [text for group in earlier.groups for text in group.values if float(text) not in cells]
                lost += [f"{name} = {code} in step {place}" for code in codes]
                lost += [f"{name} by {part} in step {place}" for part in earlier.cycles.keys() - tables[name].cycles]
    return [f"These rows give no points of their own to {listed(lost, '')}."] * bool(lost)


def on_columns(columns: Columns, model: DecisionList, is_shape_kept: bool) -> list[str]:
    """Which columns the list does not learn from, and why."""
    needed = needed_columns(model)
    why_idle = "not in the shape that was kept" if is_shape_kept else ""
    idle = {name: why_idle for name in columns.by_name if name not in needed and model.steps}
    by_reason: dict[str, list[str]] = {}
    for name, reason in (idle | columns.left_out).items():
        by_reason.setdefault(reason, []).append(name)
    return [
        f"Not learned from ({reason}): {listed(names, '')}."
        if reason
        else f"Of no use to any step: {listed(names, '')}."
        for reason, names in sorted(by_reason.items(), reverse=True)
    ]
