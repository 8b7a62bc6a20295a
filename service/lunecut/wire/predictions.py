"""Rows to predict, and the answer."""

from typing import Any

from msgspec import Struct
from pydantic import BaseModel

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
    """If any rows held a category that training never saw: how many, for each such feature."""
    classes: list[str] | None = None
    probabilities: list[list[float]] | None = None
    """With `probabilities=true`: for each row, in the order of `classes`."""
    explanations: list[Explanation] | None = None
    """With `explain=true`."""
