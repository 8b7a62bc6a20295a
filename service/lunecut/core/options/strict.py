"""Options of the papers' method, `strategy="strict"`."""

from typing import Literal

from pydantic import Field

from lunecut.core.records import Record
from lunecut.errors import InvalidInput, listed


class StrictOptions(Record):
    selection: Literal["coverage", "validation", "both"] = "coverage"
    """Strict: how each cycle chooses among the classes' hyperplanes."""
    objective: Literal["distance", "count", "entropy"] = "distance"
    """Strict: what a hyperplane minimises over its class."""
    maximize_margin: bool = False
    """Strict: turn each hyperplane to the widest margin around the rows it claims."""
    l1: float = Field(0.0, ge=0, le=1e6)
    """Strict: the cost of a hyperplane's weights. More gives sparser planes."""
    max_weight: float | None = Field(None, ge=1, le=1e6)
    """Strict: a bound on each weight in the linear programme. The 2012 paper uses 10."""
    basis: Literal["linear", "quadratic"] = "linear"
    """Strict: whether hyperplanes also weigh the square of each numeric feature."""
    target_accuracy: float = Field(1.0, gt=0, le=1)
    """Strict: stop at this training accuracy."""
    work_limit: int = Field(200, ge=1, le=1_000_000)
    """Strict: branch-and-bound nodes for each hyperplane of `objective="count"`."""

    def require_validation_selection(self, strategy: str, option: str) -> None:
        """`option` gives validation rows, which nothing else reads."""
        if (strategy, self.selection) != ("strict", "validation"):
            raise InvalidInput(
                f"Only the strict strategy with selection='validation' reads {option}.",
                f"Set strategy and selection, or leave {option} out.",
                **{option: (), "strategy": (), "selection": ()},
            )

    def refuse_unused(self, strategy: str) -> None:
        """For a new request. It is no validator, since what is stored has to load whatever it holds."""
        fields = StrictOptions.model_fields
        changed = [name for name, field in fields.items() if getattr(self, name) != field.default]
        if changed and strategy != "strict":
            others = [name for name in type(self).model_fields if name not in fields and name != "strategy"]
            raise InvalidInput(
                f"{changed[0]} belongs to the strict strategy. Set strategy to 'strict', or leave {changed[0]} out. "
                f"The other options are {listed(others, '')}."
            )
        if "work_limit" in changed and self.objective != "count":
            raise InvalidInput(
                "The work limit bounds a count.",
                "Set objective to 'count', or leave work_limit out.",
                objective=(),
                work_limit=(),
            )
