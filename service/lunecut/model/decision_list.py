"""The stored form of a model."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from lunecut.features.schema import Feature
from lunecut.features.terms import Term
from lunecut.model.probabilities import Calibration
from lunecut.records import Record


class Outcome(Record):
    label: NonNegativeInt
    """An index into the classes."""
    rows: NonNegativeInt
    """How many training rows ended here."""
    purity: float = Field(ge=0, le=1)
    """The share of those rows that carry the label."""


class Step(Outcome):
    """Claims a row when weights · terms + bias > 0."""

    weights: list[float]
    bias: float


class DecisionList(Record):
    format: Literal[2] = 2
    features: list[Feature] = Field(min_length=1)
    terms: list[Term]
    classes: list[str] = Field(min_length=1)
    steps: list[Step]
    default: Outcome
    calibration: Calibration

    @property
    def outcomes(self) -> list[Outcome]:
        return [*self.steps, self.default]

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("two features have the same name")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("two classes have the same name")
        if not all(_fits(term, self.features) for term in self.terms):
            raise ValueError("a term does not fit its feature")
        if any(len(step.weights) != len(self.terms) for step in self.steps):
            raise ValueError("each step needs one weight for each term")
        if any(outcome.label >= len(self.classes) for outcome in self.outcomes):
            raise ValueError("a step's label is not among the classes")
        self.calibration.check(len(self.steps), len(self.classes))
        return self


def _fits(term: Term, features: list[Feature]) -> bool:
    if term.feature >= len(features):
        return False
    feature = features[term.feature]
    if term.kind == "category":
        return feature.kind == "categorical" and term.category < len(feature.categories)
    ordered = term.low is None or term.high is None or term.low <= term.high
    return term.kind == "missing" or (feature.kind == "numeric" and ordered)
