"""Rows to predict, and the answer."""

from types import GenericAlias
from typing import Any, get_args, get_origin, get_type_hints

from msgspec import Struct
from pydantic import BaseModel, create_model
from typing_extensions import is_typeddict

from lunecut.core.options.exporting import reason_columns
from lunecut.core.options.training import Reason
from lunecut.model.explain import Explanation


class Rows(Struct, forbid_unknown_fields=True, gc=False):
    """Each row is an object keyed by feature name, or an array in the order of `features`. Null is a missing value."""

    rows: list[Any]


class Prediction(BaseModel, use_attribute_docstrings=True):
    model: str
    version: int
    """The version that answered, or the alias's own if its canary answered some of the rows."""
    versions: list[int] | None = None
    """In that case, the version that answered each row."""
    labels: list[str]
    confidence: list[float]
    """The probability of each label."""
    steps: list[int]
    """The step that claimed each row, from 0. The default label counts as the last."""
    unseen: dict[str, int] | None = None
    """If any rows held a category or text that training never saw: how many, for each such feature."""
    classes: list[str] | None = None
    probabilities: list[list[float]] | None = None
    """With `probabilities=true`: for each row, in the order of `classes`."""
    scores: list[float | None] | None = None
    """If the version has a `scale`. Null for a row whose version has none, where a canary differs in that."""
    reasons: list[list[Reason]] | None = None
    """With `reasons=N`: up to that many for each row, the strongest first."""
    explanations: list[Explanation] | None = None
    """With `explain=true`."""


class Keyed(BaseModel):
    """Also reads as the dict that the Python API gives."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def _as_record(shape: Any) -> Any:
    if get_origin(shape) is list:
        return GenericAlias(list, _as_record(*get_args(shape)))
    if not is_typeddict(shape):
        return shape
    fields: dict[str, Any] = {
        name: (_as_record(kind), ... if name in shape.__required_keys__ else None)
        for name, kind in get_type_hints(shape).items()
    }
    return create_model(shape.__name__, __base__=Keyed, **fields)


ExplanationRecord = _as_record(Explanation)
"""For the client. The service makes dicts, which are quicker."""


class PlainPrediction(Prediction):
    reasons: Any = None
    """Left as dicts, for a frame. To make a record of each would take far longer than the service did."""


def reasons_by_column(reasons: list[list[dict[str, Any]]], count: int) -> dict[str, list[str | None]]:
    """As a CSV or a frame holds them."""
    return {
        column: [own[place][field] if place < len(own) else None for own in reasons]
        for place in range(count)
        for column, field in reason_columns(place).items()
    }
