"""Another operating point for a trained version."""

from pydantic import ConfigDict, Field

from lunecut.core.options.training import AboutClass, Decision
from lunecut.core.records import Record
from lunecut.wire.datasets import Identifier


class DecisionRequest(Record):
    decision: Decision | None
    """Null gives each row its likeliest class."""
    dataset_id: Identifier | None = None
    """Choose and score on these labelled rows, in place of those that were held out in training."""


class DecisionQuery(Record):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    label: str | None = Field(None, alias="class", max_length=1000)
    """By default that of the version's decision, or else the rarest."""
    dataset_id: Identifier | None = None


class Threshold(AboutClass):
    threshold: float
    """A row is given the class exactly when its probability is at least this."""


class CurvePoint(Record):
    threshold: float
    share: float
    """Of the rows, those that are flagged. As `top_share`, it asks for this very point."""
    precision: float
    recall: float


class AnsweringPoint(Record):
    threshold: float
    share: float
    """Of the rows, those that are answered."""
    accuracy: float
    """On them. As `min_accuracy`, it asks for this very point."""


class DecisionCurve(AboutClass):
    rows: int
    support: int
    """The rows of the class."""
    points: list[CurvePoint]
    """Up to 200, from the fewest flagged rows to all."""
    answering: list[AnsweringPoint]
    """For a decision with `otherwise`, whatever the class: up to 200, from the fewest answered rows to all."""
    warnings: list[str] = []
    """Why figures on the `dataset_id` may mislead."""


class Derivation(Record):
    """The version whose steps this one shares, and the decision that it was given."""

    version: int
    decision: Decision | None
    dataset_id: str | None
    """Where it was chosen and scored on a dataset."""
    dataset_digest: str | None
